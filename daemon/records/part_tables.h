// The SQL that keeps parts, checkpoints and facts in the tables of NodeSchema().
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

// What earlier daemons left in the database.
struct StoredState {
  uint64_t last_sequence = 0;
  std::vector<store::Checkpoint> checkpoints;
  std::vector<v1::Period> periods;  // The periods with no part missing, the oldest first.
};
absl::StatusOr<StoredState> LoadState(Sqlite& database);

// The records that one transaction writes, and the limits that it enforces.
struct StoreBatch {
  std::vector<SharedPart> closed;
  std::vector<v1::Facts> facts;
  std::map<uint64_t, SharedCheckpoint> checkpoints;  // By sequence number.
  int64_t period_id = 0;                             // The id rises from one daemon to the next.
  v1::Period period;
  double oldest_end_time = 0;  // Parts that ended earlier are removed.
  uint64_t max_bytes = 0;      // The oldest parts are removed to keep the files within this size.
};

// Writes the batch in one transaction. Returns the latest end time of the parts that were removed
// to make room or for their age, or 0 if none was.
absl::StatusOr<double> WriteBatch(Sqlite& database, const StoreBatch& batch);

absl::StatusOr<std::vector<SharedPart>> FindParts(Sqlite& database, const PartFilter& filter);

// Adds the next of the parts and facts that were stored after `push.previous_bookmark`, and sets
// the new bookmark. A bookmark that this database did not give means its start. Returns whether
// more are left.
absl::StatusOr<bool> AddStoredSince(Sqlite& database, v1::PushRequest& push);

absl::StatusOr<std::vector<v1::Facts>> FindFacts(Sqlite& database, const std::string& job_id);

}  // namespace jobtop
