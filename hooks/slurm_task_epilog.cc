// Slurm runs a TaskEpilog after every task. This one acts only after the batch script, and writes
// to standard error, which alone reaches the job's output.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "hooks/launch.h"

namespace jobtop {
namespace {

std::string ReadStart(const std::string& path) {
  std::array<char, 4096> buffer{};
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return "";
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

// SLURM_STEP_ID is no guide, since a job can inherit it from the shell that submitted it.
bool FollowsBatchScript() {
  // A site's own TaskEpilog may stand between slurmstepd and this.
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
  // Where /proc hides other users' processes.
  return ReadStart("/proc/self/cgroup").find("/step_batch") != std::string::npos;
}

}  // namespace
}  // namespace jobtop

int main() {
  if (jobtop::FollowsBatchScript()) jobtop::LaunchEpilogue(STDERR_FILENO);
  return EXIT_SUCCESS;
}
