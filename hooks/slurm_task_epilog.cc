// Slurm runs a TaskEpilog after every task. This one acts only after the batch script, and writes
// to standard error, which alone reaches the job's output.
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "hooks/launch.h"

namespace jobtop {
namespace {

// Returns whether the task that has just ended is the batch script. SLURM_STEP_ID cannot tell,
// since a job can inherit it from the shell that submitted it.
bool FollowsBatchScript() {
  // A site's own TaskEpilog script may stand between slurmstepd and this program.
  constexpr int kMostAncestors = 4;
  std::string pid = std::to_string(getppid());
  for (int i = 0; i < kMostAncestors; ++i) {
    const std::string title = ReadStart("/proc/" + pid + "/cmdline");
    if (title.starts_with("slurmstepd: [")) return title.find(".batch") != std::string::npos;
    const std::string status = ReadStart("/proc/" + pid + "/status");
    const size_t field = status.find("\nPPid:\t");
    if (field == std::string::npos) break;
    pid = status.substr(field + 7, status.find('\n', field + 1) - field - 7);
  }
  // Where /proc hides other users' processes, the name of the cgroup has to tell.
  return ReadStart("/proc/self/cgroup").find("/step_batch") != std::string::npos;
}

}  // namespace
}  // namespace jobtop

int main() {
  if (jobtop::FollowsBatchScript()) jobtop::LaunchEpilogue(STDERR_FILENO);
  return EXIT_SUCCESS;
}
