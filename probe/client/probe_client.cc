#include "probe/client/probe_client.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/subprocess.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxReplyBytes = 64 * kMiB;
constexpr double kClockSeconds = 5;

// Returns an invalid descriptor if nothing listens there for this account.
UniqueFd ConnectToService() {
  constexpr absl::string_view kPath = "/run/jobtop-probe.sock";
  sockaddr_un address{.sun_family = AF_UNIX};
  kPath.copy(address.sun_path, kPath.size());
  UniqueFd channel(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(channel.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return {};
  return channel;
}

// Starts the probe as systemd would, with a socket for its input, and sets `pid`.
absl::StatusOr<UniqueFd> SpawnProbe(pid_t& pid) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot start jobtop-probe");
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::vector<std::string> arguments = {ProgramBesideThisOne("jobtop-probe")};
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &files, &attributes,
                                 ExecArray(arguments).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return ours;
  pid = 0;
  return absl::UnavailableError(absl::StrCat("cannot start jobtop-probe: ", ErrnoText(error)));
}

struct ProbeAnswer {
  probe::Reply reply;
  std::vector<UniqueFd> events;
};

// Appends what has arrived to `bytes` or, if a descriptor came with it, to `events`. Returns false
// at the end of the stream. The kernel never joins bytes to those that came with a descriptor.
bool ReceiveSome(int channel, std::string& bytes, std::vector<UniqueFd>& events) {
  std::string buffer(64 * kKiB, '\0');
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC));
  if (count <= 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    events.emplace_back(fd);
  } else {
    bytes.append(buffer, 0, count);
  }
  return true;
}

absl::StatusOr<ProbeAnswer> Exchange(int channel, const probe::Request& request, double seconds) {
  const double deadline = Uptime() + seconds;
  // A request is far smaller than the socket's buffer. If it is not sent, no reply comes.
  const std::string sent = request.SerializeAsString();
  send(channel, sent.data(), sent.size(), MSG_NOSIGNAL);
  shutdown(channel, SHUT_WR);
  ProbeAnswer answer;
  std::string bytes;
  do {
    if (!WaitReadable(channel, deadline - Uptime()))
      return absl::UnavailableError("jobtop-probe did not answer in time");
  } while (ReceiveSome(channel, bytes, answer.events) && bytes.size() <= kMaxReplyBytes);
  const bool is_parsed = answer.reply.ParseFromString(bytes);
  if (is_parsed && !answer.reply.error().empty())
    return absl::UnavailableError(answer.reply.error());
  if (!is_parsed || answer.reply.processes_size() != request.pids_size() ||
      std::ssize(answer.events) != request.clock_cpus_size())
    return absl::UnavailableError("jobtop-probe ended without an answer");
  return answer;
}

absl::StatusOr<ProbeAnswer> AskProbe(const probe::Request& request, double seconds) {
  if (const UniqueFd service = ConnectToService(); service.valid())
    return Exchange(service.get(), request, seconds);
  pid_t pid = 0;
  ASSIGN_OR_RETURN(const UniqueFd channel, SpawnProbe(pid));
  const absl::Cleanup end_probe = [pid] { KillGroupAndReap(pid); };
  absl::StatusOr<ProbeAnswer> answer = Exchange(channel.get(), request, seconds);
  if (answer.ok() || Environment("NOTIFY_SOCKET").empty()) return answer;
  return absl::UnavailableError(
      absl::StrCat("jobtop-probe.socket is not running, and so: ", answer.status().message()));
}

}  // namespace

absl::StatusOr<std::vector<UniqueFd>> AskProbeForClocks(const std::vector<int>& cpus) {
  probe::Request request;
  request.mutable_clock_cpus()->Add(cpus.begin(), cpus.end());
  ASSIGN_OR_RETURN(ProbeAnswer answer, AskProbe(request, kClockSeconds));
  return std::move(answer.events);
}

absl::StatusOr<probe::Reply> AskProbeForStacks(uid_t owner, const std::vector<pid_t>& pids,
                                               double seconds) {
  probe::Request request;
  request.set_owner(owner);
  request.mutable_pids()->Add(pids.begin(), pids.end());
  ASSIGN_OR_RETURN(ProbeAnswer answer, AskProbe(request, seconds));
  return std::move(answer.reply);
}

}  // namespace jobtop
