#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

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
//
// An archive can have several daemons, which share its database. A node's name decides which of
// them it prefers. If that one fails, the node tries the others at once, and returns to it later.
class Pusher {
 public:
  // The way to one of the archive's daemons.
  struct Destination {
    std::string name;  // For the log.
    // Makes one call, and blocks. Returns Cancelled soon after `stop` has been raised.
    std::function<absl::StatusOr<v1::PushResponse>(const v1::PushRequest&, const Wakeup& stop)>
        send;
  };

  // The archive at `address`, called over TLS. One that is too old for TLS is called in clear, and
  // gets only what KeepOnlyPublicText leaves.
  static Destination RemoteArchive(const NodeAddress& address, const CallSeal& seal);

  // `archives` must not be empty. `live_parts`, `history` and `clock` must outlive the pusher.
  Pusher(const Config& config, std::vector<Destination> archives, const LiveParts& live_parts,
         History& history, Clock& clock);
  ~Pusher();
  Pusher(const Pusher&) = delete;
  Pusher& operator=(const Pusher&) = delete;

  // Whether a pusher made with `config` would behave as this one does.
  bool Fits(const Config& config) const;

  // Has the next push made soon, since an open part has a new event.
  void Wake() ABSL_LOCKS_EXCLUDED(mutex_);

  // The outcome of the last push, or OK before the first. It is OK if any daemon took the push.
  absl::Status status() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What has been pushed of the records that no bookmark covers, because they are not in the store.
  struct Sent {
    std::set<uint64_t> parts;                        // Sequence numbers of closed parts.
    std::set<std::pair<std::string, double>> facts;  // Job ids and start times.
    std::map<uint64_t, double> checkpoint_times;     // By the sequence number of an open part.
    std::map<uint64_t, double> news_times;           // The same for NewsTimeOf the part.
    std::string losses;                              // The last list of losses, serialized.
  };

  void KeepPushing() ABSL_LOCKS_EXCLUDED(mutex_);

  // These three return whether more is left to push.
  absl::StatusOr<bool> PushToAny() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<bool> PushSome(const Destination& archive) ABSL_LOCKS_EXCLUDED(mutex_);
  bool AddUnstored(v1::PushRequest& push, Sent& sent) const;

  // Ends the push's complete periods where the first of the `open` parts begins that the archive
  // has not heard of.
  void EndPeriodsBeforeUnsent(const std::vector<SharedPart>& open, v1::PushRequest& push) const;

  const Config config_;
  const std::vector<Destination> archives_;  // The preferred one is the first.
  const LiveParts& live_parts_;
  History& history_;
  Clock& clock_;
  const Wakeup stop_;  // Ends a call that is in progress.

  // Only the pusher's thread uses these.
  std::optional<std::string> bookmark_;  // Empty until the archive has given it.
  Sent sent_;
  absl::Status store_status_;  // Whether the last push could read the store.
  size_t current_ = 0;         // The position in archives_ of the one that took the last push.
  double return_uptime_ = 0;   // When to try the preferred one again.
  std::vector<bool> is_failing_ = std::vector<bool>(archives_.size());

  mutable absl::Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool has_new_records_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
