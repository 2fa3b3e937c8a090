// What a call of a fan-out needs before it starts, and the words for one that fails.
#pragma once

#include <grpcpp/channel.h>

#include <atomic>

#include "rpc/dial.h"
#include "rpc/fan_out.h"

namespace jobtop {

// What a TCP call needs before it can be dialled. Getting it can block, so a worker does.
struct Preparation {
  FanOut::Call call;
  std::atomic<bool> resolved = false;
  std::atomic<bool> done = false;  // The fields below are the worker's until then.
  absl::Status status;
  ResolvedAddress address;
  CallSeal::Sealed sealed;

  absl::Status Run(const CallSeal& seal);
};

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const Preparation& preparation);

absl::Status ExplainFailure(const grpc::Status& failure, const NodeAddress& node);

}  // namespace jobtop
