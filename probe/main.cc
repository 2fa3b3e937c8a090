// jobtop-probe does for jobtopd what takes more privilege than a daemon that listens should have.
// It answers one request on the socket that is its standard input, and exits.
#include <linux/capability.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "collectors/perf/clock_event.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/version.h"
#include "jobtop/probe/probe.pb.h"
#include "probe/snapshot/credentials.h"
#include "probe/stack_stages.h"

namespace jobtop {
namespace {

constexpr int kChannel = STDIN_FILENO;

// Clocks and stacks show other users' memory. So the probe serves only a caller who could read that
// anyway, which the archive, though root, cannot.
absl::Status CheckCaller(pid_t caller) {
  const auto may_read_memory = [](pid_t pid) -> std::optional<bool> {
    const std::optional<Credentials> credentials = ReadCredentials(pid);
    if (!credentials) return std::nullopt;
    return (credentials->capabilities >> CAP_SYS_PTRACE & 1) != 0;
  };
  if (may_read_memory(caller).value_or(false) || !may_read_memory(getpid()).value_or(true))
    return absl::OkStatus();
  return absl::PermissionDeniedError("jobtop-probe serves only callers that have CAP_SYS_PTRACE");
}

absl::Status SendClock(int cpu) {
  ASSIGN_OR_RETURN(const UniqueFd event, OpenCpuClock(cpu));
  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  const msghdr message{.msg_iov = &data,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int fd = event.get();
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  return sendmsg(kChannel, &message, 0) == 1 ? absl::OkStatus()
                                             : SystemError("cannot send a clock");
}

absl::Status Serve(pid_t caller) {
  probe::Request request;
  if (!request.ParseFromFileDescriptor(kChannel))
    return absl::InternalError("jobtop-probe does not understand the request");
  RETURN_IF_ERROR(CheckCaller(caller));
  for (const int cpu : request.clock_cpus()) RETURN_IF_ERROR(SendClock(cpu));
  if (request.pids().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string reply, TakeJobStacks(request));
  return WriteAll(kChannel, reply, "the reply");
}

// The daemon blocks signals, and a program inherits that.
void ResetSignals() {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGALRM, SIGCHLD}) static_cast<void>(std::signal(number, SIG_DFL));
}

}  // namespace
}  // namespace jobtop

int main(int argc, char** argv) {
  using jobtop::kChannel;
  if (argc == 2 && absl::string_view(argv[1]) == "--version") {
    std::cout << "jobtop-probe " << jobtop::Version() << '\n';
    return jobtop::kExitDone;
  }
  ucred caller{};
  socklen_t length = sizeof caller;
  if (argc > 1 || getsockopt(kChannel, SOL_SOCKET, SO_PEERCRED, &caller, &length) != 0) {
    std::cerr << "jobtop-probe: only jobtopd uses this program; see man jobtop-probe\n";
    return jobtop::kExitBadUsage;
  }
  jobtop::ResetSignals();
  jobtop::RaiseOpenFileLimit();
  if (const absl::Status status = jobtop::Serve(caller.pid); !status.ok()) {
    jobtop::probe::Reply reply;
    reply.set_error(std::string(status.message()));
    reply.SerializeToFileDescriptor(kChannel);
  }
  return jobtop::kExitDone;
}
