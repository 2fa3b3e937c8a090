// Keeps a node's store within its limits on size and age.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "daemon/records/bookmark.h"
#include "daemon/records/losses.h"
#include "daemon/records/sqlite.h"

namespace jobtop {

// The write-ahead log is emptied at this size.
int64_t LogBytes(uint64_t max_bytes);

// How much of `max_bytes` the database itself may take, which leaves room for its log.
int64_t DatabaseBytes(uint64_t max_bytes);

struct PruneLimits {
  int64_t database_bytes = 0;
  double oldest_end_time = 0;
  std::optional<Bookmark> pushed;  // What the archive has. It is empty if there is no archive.
};

struct Pruned {
  PartTally for_age;
  PartTally for_room;
  PartTally unpushed;  // Those of for_room that the archive does not have.
  // The facts and the notes of damage that ended before this time went with the parts.
  double swept_time = 0;
  bool has_more = false;  // One transaction deletes only so much.
};

// Deletes parts in the order in which they were stored, which no clock can upset, and which puts
// the pushed ones first. A part that the archive lacks is deleted only to make room, and never for
// its age. Call this in a transaction.
absl::StatusOr<Pruned> Prune(Sqlite& database, const PruneLimits& limits);

// What the store holds.
struct StoreExtent {
  int64_t bytes = 0;
  int64_t first_id = 0;  // Both ids are 0 if there is no part.
  int64_t last_id = 0;
  double first_end_time = 0;
  double last_end_time = 0;
};
absl::StatusOr<StoreExtent> MeasureStore(Sqlite& database);

}  // namespace jobtop
