#include "client/web/command_pages.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "client/cli/output.h"
#include "client/web/portals.h"
#include "client/web/routes.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::Status ServeRunningCommand(const PageListener& listener, int channel, const Config& config,
                                 const RunAmender& amend) {
  // Signals from the terminal are meant for the command.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::array<char, PATH_MAX> message{};
  const ssize_t size = read(channel, message.data(), message.size());
  if (size <= 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster,
                   Cluster::AtSocket(std::string(message.data(), size), config));
  RETURN_IF_ERROR(StartHttpServer(
      listener.fd(),
      PagesHandler(listener.GateForOwner(false), RunningCommandPortal(cluster, amend))));
  while (read(channel, message.data(), message.size()) > 0) {
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<CommandPages>> CommandPages::Start(const Config& config,
                                                                  const RunAmender& amend) {
  ASSIGN_OR_RETURN(PageListener listener, PageListener::Open(""));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot start the web server");
  UniqueFd own_end(ends[0]);
  const UniqueFd childs_end(ends[1]);
  const pid_t child = fork();
  if (child < 0) return SystemError("cannot start the web server");
  if (child == 0) {
    own_end.Reset();
    const absl::Status status = ServeRunningCommand(listener, childs_end.get(), config, amend);
    if (!status.ok()) PrintError(status.message());
    _exit(0);
  }
  WriteAll(STDERR_FILENO, listener.url() + "\n" + listener.Directions(), "").IgnoreError();
  return std::make_unique<CommandPages>(std::move(listener), child, std::move(own_end));
}

void CommandPages::ShowDaemon(const std::string& socket) const {
  send(channel_.get(), socket.data(), socket.size(), MSG_NOSIGNAL);
}

absl::Status CommandPages::ShowSummary(const JobReport& report) {
  channel_.Reset();
  waitpid(child_, nullptr, 0);
  RETURN_IF_ERROR(StartHttpServer(
      listener_.fd(), PagesHandler(listener_.GateForOwner(false), EndedCommandPortal(report))));
  WriteAll(STDERR_FILENO, "\nThe page stays until you press Ctrl-C: " + listener_.url() + "\n", "")
      .IgnoreError();
  AwaitStopSignal();
  return absl::OkStatus();
}

}  // namespace jobtop
