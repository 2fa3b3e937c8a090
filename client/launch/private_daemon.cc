#include "client/launch/private_daemon.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/subprocess.h"
#include "rpc/dial.h"

namespace jobtop {
namespace {

constexpr int kChannelFd = 3;
constexpr double kDaemonTimeoutSeconds = 10;

// A new path for a socket. Other users can connect to it, but the daemon shows them nothing.
std::string TemporarySocket() {
  const std::string name = absl::StrCat("/jobtop-", RandomToken(), ".sock");
  // TMPDIR comes late because it is often on a network file system, which may lack sockets.
  for (const std::string& directory : {Environment("XDG_RUNTIME_DIR"), std::string("/tmp"),
                                       Environment("TMPDIR"), std::string("/dev/shm")}) {
    if (access(directory.c_str(), W_OK | X_OK) == 0 && UnixAddress(directory + name).ok()) {
      return directory + name;
    }
  }
  return "/tmp" + name;
}

// Starts the daemon in a session of its own, so that Ctrl-C and Ctrl-Z reach only the command.
absl::StatusOr<pid_t> SpawnDetached(const std::vector<std::string>& arguments, int channel) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, channel, kChannelFd);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &files, &attributes,
                                 ExecArray(arguments).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    return absl::UnavailableError(absl::StrCat(
        "cannot start jobtopd, the program that does the measuring: ", ErrnoText(error),
        "; it should be installed beside jobtop, so tell whoever installed that"));
  }
  return pid;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(
    const std::optional<std::string>& socket, double interval_seconds, Sources sources) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot start jobtopd, the program that does the measuring");
  }
  // Our end is moved above the standard streams, in case one of those was closed and its number
  // was reused.
  UniqueFd ours(fcntl(UniqueFd(ends[0]).get(), F_DUPFD_CLOEXEC, kChannelFd));
  UniqueFd theirs(ends[1]);
  const std::string path = socket ? *socket : TemporarySocket();
  std::vector<std::string> arguments = {ProgramBesideThisOne("jobtopd"),
                                        "--socket",
                                        path,
                                        "--listen",
                                        "none",
                                        "--interval",
                                        absl::StrCat(interval_seconds),
                                        "--run-channel",
                                        absl::StrCat(kChannelFd)};
  if (!sources.profile) arguments.emplace_back("--no-profile");
  if (!sources.gpus) arguments.emplace_back("--no-gpus");
  ASSIGN_OR_RETURN(const pid_t pid, SpawnDetached(arguments, theirs.get()));
  theirs.Reset();
  auto daemon = std::make_unique<PrivateDaemon>(pid, std::move(ours), path);
  RETURN_IF_ERROR(daemon->AwaitAcknowledgement());
  return daemon;
}

PrivateDaemon::~PrivateDaemon() {
  // The daemon stops when it reads the end of the channel, and its own end closes when it exits.
  shutdown(channel_.get(), SHUT_WR);
  if (!WaitReadable(channel_.get(), kDaemonTimeoutSeconds)) kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

absl::Status PrivateDaemon::Finish(const WaitReport& report) const {
  send(channel_.get(), &report, sizeof report, MSG_NOSIGNAL);
  return AwaitAcknowledgement();
}

absl::Status PrivateDaemon::AwaitAcknowledgement() const {
  char byte = 0;
  if (!WaitReadable(channel_.get(), kDaemonTimeoutSeconds)) {
    return absl::UnavailableError("jobtopd, the program that does the measuring, does not answer");
  }
  if (recv(channel_.get(), &byte, 1, 0) != 1) {
    return absl::UnavailableError("jobtopd, the program that does the measuring, has stopped");
  }
  return absl::OkStatus();
}

}  // namespace jobtop
