#pragma once

#include <map>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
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

  // The first returns the calls to the relay that are to be started. The second returns the ids of
  // the calls to the relay that carry nothing any more, and are to be cancelled.
  std::vector<FanOut::Call> TakeNewBatches();
  std::vector<size_t> TakeIdleBatches();

  // Turns the relay's events into those of the calls to nodes. Other events pass unchanged.
  std::vector<FanOut::Event> Unpack(std::vector<FanOut::Event> events);

 private:
  static constexpr size_t kFirstBatchId = SIZE_MAX / 2;

  // The open calls of one batch, by id. The value says whether the call is a stream.
  using Batch = std::map<size_t, bool>;

  void UnpackOne(const FanOut::Event& event, Batch& batch,
                 std::vector<FanOut::Event>& events) const;

  const NodeAddress relay_;
  const double timeout_seconds_;
  absl::Mutex mutex_;
  std::map<size_t, Batch> batches_ ABSL_GUARDED_BY(mutex_);
  std::map<size_t, v1::ForwardRequest> unsent_ ABSL_GUARDED_BY(mutex_);
  size_t unsent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // The size of the last unsent batch.
  bool unsent_are_private_ ABSL_GUARDED_BY(mutex_) = false;
  size_t last_batch_id_ ABSL_GUARDED_BY(mutex_) = kFirstBatchId;
};

}  // namespace jobtop
