#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/token_bucket.h"
#include "daemon/records/live_parts.h"
#include "daemon/stacks/take_stacks.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Takes stacks for callers, within limits, since each taking costs a process and up to a few
// seconds. Callers who ask about one part at about the same time share a taking. Thread-safe.
class StackQueries {
 public:
  // How many takings run at once. Each user gets only one of these places.
  static constexpr size_t kMaxTakings = 4;
  // Stacks are passed to later callers for this long after they were taken.
  static constexpr double kFreshSeconds = 1;
  // One call covers at most this many parts, and starts no taking later than this.
  static constexpr size_t kMaxPartsOfCall = 64;
  static constexpr double kLatestStartSeconds = kMaxStackSeconds;
  // The takings that one user starts may last this long in a row, and then this share of the time.
  static constexpr double kBurstSecondsOfUser = 30;
  static constexpr double kShareOfUser = 0.25;

  using Taker = std::function<absl::StatusOr<TakenStacks>(const PartRecord&)>;

  // `live_parts` and `clock` must outlive this object.
  explicit StackQueries(LiveParts& live_parts, Taker take = TakeStacks,
                        Clock& clock = Clock::Real())
      : live_parts_(live_parts), take_(std::move(take)), clock_(clock) {}

  // Gives each open part in `report` its stacks or its stacks_problem. The caller must be allowed
  // to see the parts. If `step` is not empty, only that step's processes count.
  void AddStacksTo(v1::NodeReport& report, uid_t caller, const std::string& step)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // A part's sequence number, and a step.
  using Subject = std::pair<uint64_t, std::string>;

  // mutex_ guards a taking until it has an end. From then on it never changes.
  struct Taking {
    std::optional<double> end_uptime;
    absl::StatusOr<v1::Stacks> stacks;
  };

  absl::StatusOr<v1::Stacks> StacksOf(const Subject& subject, uid_t caller, double latest_uptime)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status AwaitTurn(const Subject& subject, uid_t caller, double latest_uptime)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetOld() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::Stacks> Take(const Subject& subject) const;

  // Returns the part's latest record, once that has its processes and their ranks, or else after a
  // short wait. Returns null if the part has closed.
  SharedPart SettledRecord(uint64_t sequence) const;

  LiveParts& live_parts_;
  const Taker take_;
  Clock& clock_;
  absl::Mutex mutex_;
  std::map<Subject, std::shared_ptr<Taking>> takings_ ABSL_GUARDED_BY(mutex_);
  std::set<uid_t> busy_users_ ABSL_GUARDED_BY(mutex_);  // Each has started a taking that runs.
  std::map<uid_t, TokenBucket> seconds_of_user_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
