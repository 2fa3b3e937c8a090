#include "hooks/launch.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

namespace jobtop {
namespace {

constexpr timespec kPatience = {.tv_sec = 2, .tv_nsec = 900'000'000};

// Hooks are in PREFIX/libexec/jobtop.
std::string ClientPath() {
  std::array<char, PATH_MAX> self{};
  const ssize_t size = readlink("/proc/self/exe", self.data(), self.size());
  const std::string path(self.data(), size > 0 ? size : 0);
  return path.substr(0, path.rfind('/')) + "/../../bin/jobtop";
}

std::vector<char*> CleanEnvironment() {
  std::vector<char*> variables;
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

void LaunchEpilogue(int fd) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  pthread_sigmask(SIG_SETMASK, &child_ended, nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::string path = ClientPath();
    std::string command = "epilogue";
    std::array<char*, 3> arguments = {path.data(), command.data(), nullptr};
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    execve(path.c_str(), arguments.data(), CleanEnvironment().data());
    _exit(0);
  }
  if (child < 0) return;
  if (sigtimedwait(&child_ended, nullptr, &kPatience) < 0) kill(child, SIGKILL);
  waitpid(child, nullptr, WNOHANG);
}

}  // namespace jobtop
