#include "probe/workers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <map>
#include <utility>

#include "absl/base/config.h"
#include "absl/time/time.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kWorkersAtOnce = 16;
// A worker that has taken this long may be stuck, and no longer keeps another from starting.
constexpr double kSlowWorkerSeconds = 0.4;
constexpr rlim_t kMaxResultBytes = 64 * kMiB;

using ResultLength = uint32_t;

// A worker's file holds its results in turn, each after its length. The last may be cut short.
std::string LastResultIn(int file) {
  struct stat attributes {};
  fstat(file, &attributes);
  std::string bytes(std::min<rlim_t>(attributes.st_size, kMaxResultBytes), '\0');
  absl::string_view rest(bytes.data(),
                         std::max<ssize_t>(pread(file, bytes.data(), bytes.size(), 0), 0));
  absl::string_view last;
  for (ResultLength length = 0; rest.size() >= sizeof length; rest.remove_prefix(length)) {
    std::memcpy(&length, rest.data(), sizeof length);
    rest.remove_prefix(sizeof length);
    if (length > rest.size()) break;
    last = rest.substr(0, length);
  }
  return std::string(last);
}

// The worker ends itself, since the probe has no right to signal other users' processes.
void LimitThisWorker(double deadline_uptime) {
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit both{.rlim_cur = most, .rlim_max = most};
    setrlimit(resource, &both);
  };
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_FSIZE, kMaxResultBytes);
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
  constexpr rlim_t kMaxWorkerBytes = kGiB;  // Sanitizers map far more than this.
  limit(RLIMIT_DATA, kMaxWorkerBytes);
#endif
  const itimerval timer{
      .it_value = absl::ToTimeval(absl::Seconds(std::max(deadline_uptime - Uptime(), 0.001)))};
  setitimer(ITIMER_REAL, &timer, nullptr);
  // Neither the daemon's socket nor its log is open to a worker.
  const UniqueFd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
}

struct RunningWorker {
  size_t index = 0;
  double start_uptime = 0;
  UniqueFd file;
};

WorkerOutcome::End EndOfWorker(int wait_status) {
  if (wait_status == 0) return WorkerOutcome::End::kFinished;
  return WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGALRM
             ? WorkerOutcome::End::kTimedOut
             : WorkerOutcome::End::kCrashed;
}

}  // namespace

std::vector<WorkerOutcome> RunWorkers(
    size_t count, double deadline_uptime,
    const std::function<void(size_t, const PublishResult&)>& work) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child_ended, nullptr);

  std::vector<WorkerOutcome> outcomes(count);
  std::map<pid_t, RunningWorker> running;
  const auto is_young = [](const auto& entry) {
    return Uptime() - entry.second.start_uptime < kSlowWorkerSeconds;
  };
  for (size_t next = 0; (next < count || !running.empty()) && Uptime() < deadline_uptime;) {
    int status = 0;
    if (const auto ended = running.extract(waitpid(-1, &status, WNOHANG))) {
      outcomes[ended.mapped().index] = {LastResultIn(ended.mapped().file.get()),
                                        EndOfWorker(status)};
    } else if (next < count &&
               std::cmp_less(std::ranges::count_if(running, is_young), kWorkersAtOnce)) {
      RunningWorker worker{next++, Uptime(), UniqueFd(memfd_create("result", MFD_CLOEXEC))};
      const pid_t pid = fork();
      if (pid == 0) {
        running.clear();
        LimitThisWorker(deadline_uptime);
        work(worker.index, [file = worker.file.get()](const std::string& result) {
          const auto length = static_cast<ResultLength>(result.size());
          WriteAll(file,
                   std::string(reinterpret_cast<const char*>(&length), sizeof length) + result,
                   "a result")
              .IgnoreError();
        });
        _exit(0);
      }
      if (pid > 0) running.emplace(pid, std::move(worker));
    } else {
      const timespec pause = absl::ToTimespec(absl::Milliseconds(20));
      sigtimedwait(&child_ended, nullptr, &pause);
    }
  }
  for (const auto& [pid, worker] : running)
    outcomes[worker.index].result = LastResultIn(worker.file.get());
  return outcomes;
}

}  // namespace jobtop
