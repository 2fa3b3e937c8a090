#pragma once

#include <linux/filter.h>

#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"

struct mnl_socket;
struct nlmsghdr;

namespace jobtop {

// A netlink socket that never blocks, with room for tens of thousands of messages.
class NetlinkSocket {
 public:
  using Handler = std::function<void(const nlmsghdr&)>;

  // The kernel drops the messages that `filter` refuses, if there is one.
  static absl::StatusOr<NetlinkSocket> Open(int protocol, unsigned groups,
                                            std::span<sock_filter> filter = {});

  int fd() const;

  // Joins or leaves a multicast group.
  absl::Status SetMember(unsigned group, bool is_member) const;

  absl::Status Send(const nlmsghdr& message) const;

  // Sends a request, passes its replies to `handle`, and returns the kernel's status.
  absl::Status Call(nlmsghdr& request, const Handler& handle) const;

  // Passes the kernel's waiting messages to `handle`, and ignores anybody else's. Returns false if
  // some were lost, or if there were too many for one call.
  bool Drain(const Handler& handle) const;

 private:
  std::shared_ptr<mnl_socket> socket_;
};

}  // namespace jobtop
