#include "daemon/records/pruning.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr uint64_t kMostDeletions = 500;

struct StoredPart {
  int64_t id = 0;  // 0 if there is no part.
  double end_time = 0;
};

absl::StatusOr<StoredPart> FirstPartBy(Sqlite& database, const char* order) {
  StoredPart first;
  RETURN_IF_ERROR(
      database.Run(absl::StrCat("SELECT id, end_time FROM parts ORDER BY ", order, " LIMIT 1"), {},
                   [&first](const Sqlite::Row& row) {
                     first = {row.Integer(0), row.Real(1)};
                   }));
  return first;
}

absl::StatusOr<int64_t> BytesInUse(Sqlite& database) {
  ASSIGN_OR_RETURN(const int64_t pages, database.Number("PRAGMA page_count"));
  ASSIGN_OR_RETURN(const int64_t free_pages, database.Number("PRAGMA freelist_count"));
  ASSIGN_OR_RETURN(const int64_t page_bytes, database.Number("PRAGMA page_size"));
  return (pages - free_pages) * page_bytes;
}

// Deletes a part, and the facts of the jobs that ended before it. Those after `last_facts_id` stay.
absl::Status DeletePart(Sqlite& database, const StoredPart& part, int64_t last_facts_id,
                        Pruned& pruned) {
  RETURN_IF_ERROR(database.Run("DELETE FROM parts WHERE id = ?", {part.id}));
  // A part that ended under a wrong clock must not take the facts of the other parts with it.
  ASSIGN_OR_RETURN(const StoredPart earliest, FirstPartBy(database, "end_time"));
  const double time = earliest.id == 0 ? part.end_time : std::min(part.end_time, earliest.end_time);
  pruned.swept_time = std::max(pruned.swept_time, time);
  RETURN_IF_ERROR(
      database.Run("DELETE FROM facts WHERE end_time < ? AND +rowid <= ?", {time, last_facts_id}));
  return database.Run("DELETE FROM damaged WHERE end_time <= ?", {time});
}

}  // namespace

int64_t LogBytes(uint64_t max_bytes) {
  return static_cast<int64_t>(std::min(max_bytes / 8, 2 * kMiB));
}

int64_t DatabaseBytes(uint64_t max_bytes) {
  return static_cast<int64_t>(max_bytes) - 2 * LogBytes(max_bytes);
}

absl::StatusOr<Pruned> Prune(Sqlite& database, const PruneLimits& limits) {
  Bookmark pushed{.part = {.id = INT64_MAX}, .facts = {.id = INT64_MAX}};
  if (limits.pushed) {
    ASSIGN_OR_RETURN(pushed, limits.pushed->Within(database));
  }
  Pruned pruned;
  while (pruned.for_age.parts + pruned.for_room.parts < kMostDeletions) {
    ASSIGN_OR_RETURN(const StoredPart part, FirstPartBy(database, "id"));
    ASSIGN_OR_RETURN(const int64_t bytes, BytesInUse(database));
    const bool is_pushed = part.id <= pushed.part.id;
    const bool is_old = is_pushed && part.end_time < limits.oldest_end_time;
    if (part.id == 0 || (bytes <= limits.database_bytes && !is_old)) return pruned;
    RETURN_IF_ERROR(DeletePart(database, part, is_pushed ? pushed.facts.id : INT64_MAX, pruned));
    (is_old ? pruned.for_age : pruned.for_room).Add(PartTally::Of(part.end_time));
    if (!is_pushed) pruned.unpushed.Add(PartTally::Of(part.end_time));
  }
  pruned.has_more = true;
  return pruned;
}

absl::StatusOr<StoreExtent> MeasureStore(Sqlite& database) {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesInUse(database));
  ASSIGN_OR_RETURN(const StoredPart first, FirstPartBy(database, "id"));
  ASSIGN_OR_RETURN(const StoredPart last, FirstPartBy(database, "id DESC"));
  return StoreExtent{bytes, first.id, last.id, first.end_time, last.end_time};
}

}  // namespace jobtop
