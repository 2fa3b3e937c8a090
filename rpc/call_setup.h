// The steps of FanOut before a call starts, and the messages for a call that fails.
#pragma once

#include <grpcpp/channel.h>

#include <atomic>

#include "rpc/dial.h"
#include "rpc/fan_out.h"

namespace jobtop {

// The address and the credential that a TCP call needs before it can be dialled. Getting them can
// block, so a worker thread does it.
//
// A private call over TCP is prepared and dialled twice. The first time, it only asks in clear for
// the daemon's certificate. So its request is sent only to a daemon that has proved who it is.
struct Preparation {
  FanOut::Call call;
  std::string certificate;  // Set the second time, together with the address.
  std::atomic<bool> resolved = false;
  std::atomic<bool> done = false;  // Until this is set, only the worker may use the fields below.
  absl::Status status;
  ResolvedAddress address;
  CallSeal::Sealed sealed;

  absl::Status Run(const CallSeal& seal);

  bool asks_for_certificate() const {
    return call.is_private && call.node.socket.empty() && certificate.empty();
  }

  // What is sent this time.
  std::string method() const;
  std::string request() const;
  std::optional<uid_t> on_behalf_of() const;
};

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const Preparation& preparation);

// Turns gRPC's status into a message for the user: the cause, and what to do.
absl::Status ExplainFailure(const grpc::Status& failure, const Preparation& preparation);

}  // namespace jobtop
