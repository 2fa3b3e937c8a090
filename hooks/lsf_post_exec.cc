// LSF's post-exec command. LSF runs it as the job's owner and discards its output, so it opens the
// job's output file itself.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "hooks/launch.h"

namespace jobtop {
namespace {

std::string OutputPath() {
  std::string path = HookVariable("LSB_OUTPUTFILE");
  if (path.empty()) return path;
  if (path.ends_with('/')) path += "%J.out";
  for (const auto& [pattern, name] :
       {std::pair("%J", "LSB_JOBID"), std::pair("%I", "LSB_JOBINDEX")}) {
    const std::string value = HookVariable(name);
    for (size_t at = path.find(pattern); at != std::string::npos;
         at = path.find(pattern, at + value.size()))
      path.replace(at, 2, value);
  }
  if (path.starts_with('/')) return path;
  const std::string folder = HookVariable("LS_EXECCWD");
  return (folder.empty() ? HookVariable("LS_SUBCWD") : folder) + "/" + path;
}

}  // namespace
}  // namespace jobtop

int main() {
  // The user chose the path of the output file, so root must not open it.
  if (geteuid() == 0) return EXIT_SUCCESS;
  static_cast<void>(std::signal(SIGALRM, [](int /*signal*/) { std::_Exit(EXIT_SUCCESS); }));
  alarm(3);
  const int fd = open(jobtop::OutputPath().c_str(),
                      O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0666);
  struct stat file {};
  if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) jobtop::LaunchEpilogue(fd);
  return EXIT_SUCCESS;
}
