#include "hooks/launch.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "hooks/memory_room.h"

namespace jobtop {
namespace {

constexpr timespec kTimeLimit = {.tv_sec = 2, .tv_nsec = 900'000'000};

// Hooks are in PREFIX/libexec/jobtop, unless a scheduler wants a copy in its own folder.
std::string ClientPath() {
  std::array<char, PATH_MAX> self{};
  const ssize_t size = readlink("/proc/self/exe", self.data(), self.size());
  const std::string path(self.data(), size > 0 ? size : 0);
  const std::string folder = path.substr(0, path.rfind('/'));
  if (folder.ends_with("/jobtop")) return folder + "/../../bin/jobtop";
  return access("/usr/local/bin/jobtop", X_OK) == 0 ? "/usr/local/bin/jobtop" : "/usr/bin/jobtop";
}

std::vector<char*> CleanEnvironment(std::vector<std::string>& first) {
  std::vector<char*> variables;
  variables.reserve(first.size());
  for (std::string& variable : first) variables.push_back(variable.data());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto is = [variable](std::string_view prefix) { return variable.starts_with(prefix); };
    if (!is("LD_") && !is("GLIBC_") && !is("MALLOC_") && !is("GRPC_") && !is("OPENSSL_"))
      variables.push_back(*entry);
  }
  variables.push_back(nullptr);
  return variables;
}

}  // namespace

std::string ReadStart(const std::string& path) {
  std::array<char, 4096> buffer{};
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return "";
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

std::string HookVariable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  return value == nullptr ? "" : value;
}

void LaunchEpilogue(int fd, const std::vector<std::string>& more_variables) {
  if (!HasRoomForSummary()) {
    constexpr std::string_view kNoRoom =
        "jobtop: The job ended at its memory limit, which leaves no room to print its summary "
        "here.\nRun 'jobtop summary' with the job's id to see it.\n";
    if (HookVariable("JOBTOP_SUMMARY") != "off")
      std::ignore = write(fd, kNoRoom.data(), kNoRoom.size());
    return;
  }
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigprocmask(SIG_SETMASK, &child_ended, nullptr);  // NOLINT(*-mt-unsafe): there is one thread.
  const pid_t child = fork();
  if (child == 0) {
    std::string path = ClientPath();
    std::string command = "epilogue";
    std::array<char*, 3> arguments = {path.data(), command.data(), nullptr};
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    std::vector<std::string> variables = more_variables;
    execve(path.c_str(), arguments.data(), CleanEnvironment(variables).data());
    _exit(0);
  }
  if (child < 0) return;
  if (sigtimedwait(&child_ended, nullptr, &kTimeLimit) < 0) kill(child, SIGKILL);
  waitpid(child, nullptr, WNOHANG);
}

}  // namespace jobtop
