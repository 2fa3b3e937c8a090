// The statements that keep parts, checkpoints and facts in the tables that StateFolder makes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/records/live_parts.h"
#include "daemon/records/part_filter.h"
#include "daemon/records/sqlite.h"
#include "jobtop/store/checkpoint.pb.h"
#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

using SharedCheckpoint = std::shared_ptr<const store::Checkpoint>;

// What earlier daemons left.
struct StoredState {
  uint64_t last_sequence = 0;
  std::vector<store::Checkpoint> checkpoints;
  std::vector<v1::Period> periods;  // The oldest first.
};
absl::StatusOr<StoredState> LoadState(Sqlite& database);

struct StoreBatch {
  std::vector<SharedPart> closed;
  std::vector<v1::Facts> facts;
  std::map<uint64_t, SharedCheckpoint> checkpoints;  // By sequence.
  int64_t period_id = 0;                             // Rises from one daemon to the next.
  v1::Period period;
  double oldest_end_time = 0;  // Parts that ended earlier go,
  uint64_t max_bytes = 0;      // and so do the oldest while the files would be larger than this.
};

// Writes all or nothing. Returns the latest end of a part that had to go, or 0.
absl::StatusOr<double> WriteBatch(Sqlite& database, const StoreBatch& batch);

absl::StatusOr<std::vector<SharedPart>> FindParts(Sqlite& database, const PartFilter& filter);

// Adds the next of the parts and facts that were stored after `push.previous_bookmark`, and sets
// the new bookmark. One that this database did not give means its start. True if more are left.
absl::StatusOr<bool> AddStoredSince(Sqlite& database, v1::PushRequest& push);

absl::StatusOr<std::vector<v1::Facts>> FindFacts(Sqlite& database, const std::string& job_id);

}  // namespace jobtop
