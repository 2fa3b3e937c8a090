#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/posix.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"
#include "rpc/fan_out.h"

namespace jobtop {

// Sends a node's records to the archive, each at least once, on a thread of its own. Thread-safe.
//
// The archive keeps the bookmark that says how far into the node's store it has got. So if either
// side loses its database, or is restored from a backup, the right records are sent again.
class Pusher {
 public:
  // The way to the archive.
  struct Destination {
    std::string name;  // For the log.
    // Makes one call, and blocks. Returns Cancelled soon after `stop` has been raised.
    std::function<absl::StatusOr<v1::PushResponse>(const v1::PushRequest&, const Wakeup& stop)>
        send;
  };

  // The archive at `address`, called over gRPC.
  static Destination RemoteArchive(const NodeAddress& address, const CallSeal& seal);

  // `live_parts`, `history` and `clock` must outlive the pusher.
  Pusher(const Config& config, Destination archive, const LiveParts& live_parts, History& history,
         Clock& clock);
  ~Pusher();
  Pusher(const Pusher&) = delete;
  Pusher& operator=(const Pusher&) = delete;

  // Whether a pusher made with `config` would behave as this one does.
  bool Fits(const Config& config) const;

  // The outcome of the last push, or OK before the first.
  absl::Status status() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What has been pushed of the records that no bookmark covers, because they are not in the store.
  struct Sent {
    std::set<uint64_t> parts;                        // Sequence numbers of closed parts.
    std::set<std::pair<std::string, double>> facts;  // Job ids and start times.
    std::map<uint64_t, double> checkpoint_times;     // By the sequence number of an open part.
  };

  void KeepPushing() ABSL_LOCKS_EXCLUDED(mutex_);

  // Both return whether more is left to push.
  absl::StatusOr<bool> PushSome() ABSL_LOCKS_EXCLUDED(mutex_);
  bool AddUnstored(v1::PushRequest& push, Sent& sent) const;

  const Config config_;
  const Destination archive_;
  const LiveParts& live_parts_;
  History& history_;
  Clock& clock_;
  const Wakeup stop_;  // Ends a call that is in progress.

  // Only the pusher's thread uses these two.
  std::optional<std::string> bookmark_;  // Empty until the archive has given it.
  Sent sent_;

  mutable absl::Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool has_new_records_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
