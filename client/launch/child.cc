#include "client/launch/child.h"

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

// Blocks signals, so that Next() can receive them in turn. Restore() brings back the earlier
// settings.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigfillset(&blocked_);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTIN, SIGTTOU})
      sigdelset(&blocked_, own);
    pthread_sigmask(SIG_BLOCK, &blocked_, &old_mask_);
    // While SIGCHLD is ignored, the kernel reaps children itself and their status is lost. See the
    // notes in wait(2).
    const struct sigaction by_default {};
    sigaction(SIGCHLD, &by_default, &old_child_action_);
  }

  siginfo_t Next() const {
    siginfo_t info{};
    TEMP_FAILURE_RETRY(sigwaitinfo(&blocked_, &info));
    return info;
  }

  void Restore() const {
    sigaction(SIGCHLD, &old_child_action_, nullptr);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t blocked_{};
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
};

// Returns the child's pid, or -1 with errno set if the fork or the exec failed.
pid_t StartChild(const std::vector<std::string>& arguments, const BlockedSignals& signals) {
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

// Reaps every child that has ended, and returns whether the command was among them.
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

void ForwardSignal(const siginfo_t& signal, pid_t command, ChildOutcome& outcome) {
  // A terminal sends its signals to the whole foreground process group, so the command has those
  // already. The exception is a hang-up, which only the session's leader is sent.
  const bool from_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGALRM &&
                             (signal.si_signo != SIGHUP || getsid(0) != getpid());
  if (!from_terminal && signal.si_pid != command) kill(command, signal.si_signo);
  if (from_terminal && signal.si_signo == SIGINT) outcome.interrupted_at_terminal = true;
  if (signal.si_signo == SIGTSTP) kill(getpid(), SIGSTOP);
}

}  // namespace

ChildOutcome RunChild(const std::vector<std::string>& arguments, pid_t unrelated) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The signals stay blocked afterwards, so that a second Ctrl-C or SIGTERM does not prevent the
  // summary.
  const BlockedSignals signals;
  ChildOutcome outcome;
  const double start = Uptime();
  const pid_t command = StartChild(arguments, signals);
  if (command < 0) return {.start_error = errno};
  while (true) {
    const siginfo_t signal = signals.Next();
    if (signal.si_signo != SIGCHLD) {
      ForwardSignal(signal, command, outcome);
    } else if (ReapChildren(command, unrelated, outcome)) {
      outcome.wall_seconds = Uptime() - start;
      return outcome;
    }
  }
}

}  // namespace jobtop
