// The SQL that keeps parts, checkpoints and facts in the tables of NodeSchema().
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/records/age_clock.h"
#include "daemon/records/live_parts.h"
#include "daemon/records/part_filter.h"
#include "daemon/records/sqlite.h"
#include "jobtop/store/checkpoint.pb.h"
#include "jobtop/store/node_state.pb.h"
#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

using SharedCheckpoint = std::shared_ptr<const store::Checkpoint>;

// A row whose record cannot be read. Readers skip it, and add it to a list of these.
struct DamagedRow {
  enum class Kind { kPart = 1, kFacts = 2, kCheckpoint = 3, kState = 4 };  // These are stored.
  using Key = std::pair<Kind, int64_t>;

  Key key;  // The number is the row's id.
  double end_time = 0;
};
using DamagedRows = std::vector<DamagedRow>;

// What earlier daemons left in the database.
struct StoredState {
  uint64_t last_sequence = 0;
  std::vector<store::Checkpoint> checkpoints;
  std::vector<v1::Period> periods;  // The periods with no part missing, the oldest first.
  store::NodeState node;
  DamagedRows known_damage;
};

// This also reads a database of format 2, which is not upgraded while its disk is full.
absl::StatusOr<StoredState> LoadState(Sqlite& database, DamagedRows& damaged);

// The records that one transaction writes.
struct StoreBatch {
  std::vector<SharedPart> closed;
  std::vector<v1::Facts> facts;
  std::map<uint64_t, SharedCheckpoint> checkpoints;  // By sequence number.
  DamagedRows damaged;
  v1::Period period;  // This daemon's complete period.
};

// Call these four in a transaction, and in this order. A period's id rises from one daemon to the
// next, and no period keeps any time before `forgotten_time`.
absl::Status AdvanceClock(Sqlite& database, Instant now, AgeClock& clock);
absl::Status WriteRecords(Sqlite& database, const StoreBatch& batch);
absl::Status WritePeriod(Sqlite& database, int64_t id, const v1::Period& period,
                         double forgotten_time);
absl::Status WriteNodeState(Sqlite& database, const store::NodeState& state);

// Leaves out all the parts of a job that has a damaged one, so that the rest do not pass for the
// whole.
absl::StatusOr<std::vector<SharedPart>> FindParts(Sqlite& database, const PartFilter& filter,
                                                  DamagedRows& damaged);

// Adds the next of the parts and facts that were stored after `push.previous_bookmark`, and sets
// the new bookmark. A bookmark that this database did not give means its start. Returns whether
// more are left.
absl::StatusOr<bool> AddStoredSince(Sqlite& database, v1::PushRequest& push, DamagedRows& damaged);

absl::StatusOr<std::vector<v1::Facts>> FindFacts(Sqlite& database, const std::string& job_id,
                                                 DamagedRows& damaged);

}  // namespace jobtop
