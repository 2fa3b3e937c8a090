#include "client/commands/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "common/clock.h"
#include "common/posix.h"
#include "common/subprocess.h"
#include "common/units.h"

namespace jobtop {
namespace {

// Holds back signals for sigwaitinfo, and can put things back as they were.
class HeldSignals {
 public:
  HeldSignals() {
    sigfillset(&held_);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTIN, SIGTTOU})
      sigdelset(&held_, own);
    pthread_sigmask(SIG_BLOCK, &held_, &old_mask_);
    // If it is ignored, children vanish without a status.
    const struct sigaction by_default {};
    sigaction(SIGCHLD, &by_default, &old_child_action_);
  }

  siginfo_t Next() const {
    siginfo_t info{};
    TEMP_FAILURE_RETRY(sigwaitinfo(&held_, &info));
    return info;
  }

  void Restore() const {
    sigaction(SIGCHLD, &old_child_action_, nullptr);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t held_{};
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
};

// The pid, or -1 with errno set.
pid_t StartChild(const std::vector<std::string>& arguments, const HeldSignals& signals) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return -1;
  const UniqueFd failure_in(ends[0]);
  UniqueFd failure_out(ends[1]);
  const std::vector<char*> argv = ExecArray(arguments);
  const pid_t pid = fork();
  if (pid == 0) {
    signals.Restore();
    execvp(argv[0], argv.data());
    const int error = errno;
    _exit(write(failure_out.get(), &error, sizeof error) > 0 ? 127 : 126);
  }
  if (pid < 0) return -1;
  failure_out.Reset();
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(failure_in.get(), &error, sizeof error)) <= 0) return pid;
  waitpid(pid, nullptr, 0);
  errno = error;
  return -1;
}

void AddUsage(const rusage& usage, WaitReport& report) {
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
  };
  report.user_seconds += seconds(usage.ru_utime);
  report.system_seconds += seconds(usage.ru_stime);
  report.largest_rss_bytes = std::max<uint64_t>(report.largest_rss_bytes, usage.ru_maxrss * kKiB);
}

// True if the command is among the children that have ended.
bool ReapChildren(pid_t command, pid_t unrelated, ChildOutcome& outcome) {
  bool ended = false;
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    if (pid != unrelated) AddUsage(usage, outcome.usage);
    if (pid == command) {
      outcome.wait_status = status;
      ended = true;
    }
  }
  return ended;
}

void PassOn(const siginfo_t& signal, pid_t command, ChildOutcome& outcome) {
  // A terminal signals the whole process group, but tells only a session's leader of a hang-up.
  const bool from_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGALRM &&
                             (signal.si_signo != SIGHUP || getsid(0) != getpid());
  if (!from_terminal && signal.si_pid != command) kill(command, signal.si_signo);
  if (from_terminal && signal.si_signo == SIGINT) outcome.interrupted_at_terminal = true;
  if (signal.si_signo == SIGTSTP) kill(getpid(), SIGSTOP);
}

}  // namespace

ChildOutcome RunChild(const std::vector<std::string>& arguments, pid_t unrelated) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // They stay held afterwards, so that a second Ctrl-C or SIGTERM does not cost the summary.
  const HeldSignals signals;
  ChildOutcome outcome;
  const double start = Uptime();
  const pid_t command = StartChild(arguments, signals);
  if (command < 0) return {.start_error = errno};
  while (true) {
    const siginfo_t signal = signals.Next();
    if (signal.si_signo != SIGCHLD) {
      PassOn(signal, command, outcome);
    } else if (ReapChildren(command, unrelated, outcome)) {
      outcome.wall_seconds = Uptime() - start;
      return outcome;
    }
  }
}

}  // namespace jobtop
