#include "collectors/exits/netlink_socket.h"

#include <libmnl/libmnl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

// This is only a limit: the kernel allocates as messages come. The default holds 90 exit records.
constexpr int kReceiveBufferBytes = 32 << 20;

constexpr size_t kBatch = 32;
constexpr int kMaxBatches = 4096;

struct Batch {
  Batch() {  // NOLINT(*-member-init): the kernel fills the buffers.
    for (size_t i = 0; i < kBatch; ++i) {
      vectors[i] = {.iov_base = buffers[i].data(), .iov_len = buffers[i].size()};
      headers[i] = {.msg_hdr = {.msg_name = &senders[i],
                                .msg_namelen = sizeof(sockaddr_nl),
                                .msg_iov = &vectors[i],
                                .msg_iovlen = 1}};
    }
  }

  alignas(nlmsghdr) std::array<std::array<char, 4096>, kBatch> buffers;
  std::array<sockaddr_nl, kBatch> senders;
  std::array<iovec, kBatch> vectors;
  std::array<mmsghdr, kBatch> headers;
};

}  // namespace

absl::StatusOr<NetlinkSocket> NetlinkSocket::Open(int protocol, unsigned groups,
                                                  std::span<sock_filter> filter) {
  mnl_socket* opened = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (opened == nullptr) return SystemError("netlink");
  NetlinkSocket result;
  result.socket_.reset(opened, mnl_socket_close);
  const sock_fprog program{.len = static_cast<uint16_t>(filter.size()), .filter = filter.data()};
  if (setsockopt(result.fd(), SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes,
                 sizeof kReceiveBufferBytes) != 0 ||
      (!filter.empty() &&
       setsockopt(result.fd(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0) ||
      mnl_socket_bind(opened, groups, MNL_SOCKET_AUTOPID) != 0) {
    return SystemError("netlink");
  }
  return result;
}

int NetlinkSocket::fd() const { return mnl_socket_get_fd(socket_.get()); }

absl::Status NetlinkSocket::SetMember(unsigned group, bool is_member) const {
  const int option = is_member ? NETLINK_ADD_MEMBERSHIP : NETLINK_DROP_MEMBERSHIP;
  if (mnl_socket_setsockopt(socket_.get(), option, &group, sizeof group) != 0)
    return SystemError("netlink");
  return absl::OkStatus();
}

absl::Status NetlinkSocket::Send(const nlmsghdr& message) const {
  if (mnl_socket_sendto(socket_.get(), &message, message.nlmsg_len) < 0) {
    return SystemError("netlink");
  }
  return absl::OkStatus();
}

absl::Status NetlinkSocket::Call(nlmsghdr& request, const Handler& handle) const {
  request.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
  RETURN_IF_ERROR(Send(request));
  // The kernel has answered by the time that the request is sent.
  int error = ENOMSG;
  Drain([&](const nlmsghdr& reply) {
    if (reply.nlmsg_type != NLMSG_ERROR) return handle(reply);
    error = -static_cast<const nlmsgerr*>(mnl_nlmsg_get_payload(&reply))->error;
  });
  errno = error;
  return error == 0 ? absl::OkStatus() : SystemError("netlink");
}

bool NetlinkSocket::Drain(const Handler& handle) const {
  Batch batch;
  bool whole = true;
  for (int round = 0; round < kMaxBatches; ++round) {
    const int count = recvmmsg(fd(), batch.headers.data(), kBatch, MSG_DONTWAIT, nullptr);
    if (count < 0 && errno != ENOBUFS && errno != EINTR) return whole;
    whole = whole && (count >= 0 || errno == EINTR);
    for (int i = 0; i < count; ++i) {
      if (batch.senders[i].nl_pid != 0) continue;
      auto left = static_cast<int>(batch.headers[i].msg_len);
      for (const auto* message = reinterpret_cast<const nlmsghdr*>(batch.buffers[i].data());
           mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left)) {
        handle(*message);
      }
    }
  }
  return false;
}

}  // namespace jobtop
