#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "jobtop/v1/relay_service.pb.h"
#include "rpc/fan_out.h"

namespace jobtop {

inline constexpr const char* kForwardMethod = "/jobtop.v1.RelayService/Forward";
inline constexpr int kMaxForwardedCalls = 4096;

// Packs calls to nodes into a few calls to a relay, and unpacks the replies. Thread-safe.
class RelayedCalls {
 public:
  RelayedCalls(NodeAddress relay, double timeout_seconds)
      : relay_(std::move(relay)), timeout_seconds_(timeout_seconds) {}

  void Add(const FanOut::Call& call);
  void Cancel(size_t id);

  // The calls to start, and the ids of those that no longer carry anything.
  std::vector<FanOut::Call> TakeNewBatches();
  std::vector<size_t> TakeIdleBatches();

  // Events of other calls pass unchanged.
  std::vector<FanOut::Event> Unpack(std::vector<FanOut::Event> events);

 private:
  static constexpr size_t kFirstBatchId = SIZE_MAX / 2;

  // Whether each call that is open is a stream.
  using Batch = std::map<size_t, bool>;

  void UnpackOne(const FanOut::Event& event, Batch& batch,
                 std::vector<FanOut::Event>& events) const;

  const NodeAddress relay_;
  const double timeout_seconds_;
  std::mutex mutex_;
  std::map<size_t, Batch> batches_;
  std::map<size_t, v1::ForwardRequest> unsent_;
  size_t unsent_bytes_ = 0;  // In the last of them.
  size_t last_batch_id_ = kFirstBatchId;
};

}  // namespace jobtop
