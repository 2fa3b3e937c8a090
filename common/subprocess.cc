#include "common/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxOutputBytes = 256 * kMiB;

struct Pipe {
  UniqueFd reader;
  UniqueFd writer;
};

absl::StatusOr<Pipe> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  return Pipe{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::vector<std::string> EnvironmentFor(const Command& command) {
  std::vector<std::string> unset = command.unset_prefixes;
  for (const std::string& set : command.variables)
    unset.push_back(set.substr(0, set.find('=') + 1));
  std::vector<std::string> variables = command.variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto unsets = [entry](const std::string& prefix) {
      return absl::StartsWith(*entry, prefix);
    };
    if (std::none_of(unset.begin(), unset.end(), unsets)) variables.emplace_back(*entry);
  }
  return variables;
}

// With a file in memory in place of a pipe, a program that never reads cannot block its parent, and
// one whose parent dies still gets all of its input.
absl::StatusOr<UniqueFd> FileHolding(const std::string& text) {
  UniqueFd file(text.empty() ? open("/dev/null", O_RDONLY | O_CLOEXEC)
                             : memfd_create("input", MFD_CLOEXEC));
  if (!file.valid()) return SystemError("cannot make a program's input");
  RETURN_IF_ERROR(WriteAll(file.get(), text, "a program's input"));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// The child leads a process group, so that the children of a wrapper script can be killed with it.
absl::StatusOr<pid_t> SpawnGroup(const Command& command, int output, int errors) {
  ASSIGN_OR_RETURN(const UniqueFd input, FileHolding(command.input));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const std::vector<std::string> variables = EnvironmentFor(command);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command.arguments[0].c_str(), &actions, &attributes,
                                 ExecArray(command.arguments).data(), ExecArray(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return SystemError(absl::StrCat("cannot run ", command.arguments[0]));
  return pid;
}

// Reads both pipes to their end. Returns false if the deadline or the limit on size comes first.
bool Drain(int output, int errors, const Command& command, double& deadline,
           CommandResult& result) {
  std::array<pollfd, 2> pipes = {pollfd{output, POLLIN}, pollfd{errors, POLLIN}};
  const std::array<std::string*, 2> texts = {&result.output, &result.errors};
  std::vector<char> buffer(64 * kKiB);
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    const double left = deadline - Uptime();
    if (left <= 0 || result.output.size() + result.errors.size() > kMaxOutputBytes) return false;
    if (poll(pipes.data(), pipes.size(), PollMilliseconds(left)) <= 0) continue;
    for (size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      const ssize_t count = TEMP_FAILURE_RETRY(read(pipes[i].fd, buffer.data(), buffer.size()));
      if (count > 0) {
        texts[i]->append(buffer.data(), count);
      } else {
        pipes[i].fd = -1;
      }
    }
    if (!command.consume) continue;
    const double began = Uptime();
    command.consume(result.output);
    deadline += Uptime() - began;
  }
  return true;
}

// Where SIGCHLD is ignored, as a parent can leave it, the kernel discards children's exit statuses.
void KeepExitStatuses() {
  struct sigaction action {};
  if (sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
}

// Whether the child exited with status 0, unless the deadline comes first. A program that has
// closed its output is nearly always about to exit, so the first pauses are short.
std::optional<bool> AwaitSuccess(pid_t pid, double deadline) {
  for (useconds_t pause = 50;; pause = std::min<useconds_t>(pause * 2, 20'000)) {
    int status = 0;
    if (const pid_t ended = waitpid(pid, &status, WNOHANG); ended != 0)
      return ended == pid && status == 0;
    if (Uptime() >= deadline) return std::nullopt;
    usleep(pause);
  }
}

}  // namespace

// A process that is stuck in a file system does not die at once, so a thread is left to wait for
// it.
void KillGroupAndReap(pid_t pid) {
  kill(-pid, SIGKILL);
  if (AwaitSuccess(pid, Uptime() + 0.1).has_value()) return;
  std::thread([pid] { TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0)); }).detach();
}

absl::StatusOr<CommandResult> RunCommand(const Command& command) {
  KeepExitStatuses();
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  ASSIGN_OR_RETURN(Pipe errors, MakePipe());
  ASSIGN_OR_RETURN(const pid_t pid, SpawnGroup(command, output.writer.get(), errors.writer.get()));
  output.writer.Reset();
  errors.writer.Reset();

  double deadline = Uptime() + command.timeout_seconds;
  CommandResult result;
  if (Drain(output.reader.get(), errors.reader.get(), command, deadline, result)) {
    if (const std::optional<bool> succeeded = AwaitSuccess(pid, deadline); succeeded.has_value()) {
      result.succeeded = *succeeded;
      return result;
    }
  }
  KillGroupAndReap(pid);
  if (result.output.size() + result.errors.size() > kMaxOutputBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(command.arguments[0], " printed more than ", FormatSize(kMaxOutputBytes)));
  }
  result.timed_out = true;
  return result;
}

std::optional<std::string> FindProgram(const std::string& name) {
  const std::string path = Environment("PATH");
  for (const absl::string_view folder : absl::StrSplit(path, ':', absl::SkipEmpty())) {
    std::string candidate = absl::StrCat(folder, "/", name);
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

std::string ProgramBesideThisOne(const std::string& name) {
  std::error_code ignored;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
  return access(beside.c_str(), X_OK) == 0 ? beside.string() : name;
}

std::vector<char*> ExecArray(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

}  // namespace jobtop
