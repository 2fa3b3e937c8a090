#include "daemon/archive/tables/expiry.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/archive/tables/schema.h"

namespace jobtop {
namespace {

constexpr int kRowsOfStep = 1000;

// Runs are deleted first, and their records a day later, so that no run is left with only some of
// its records.
constexpr double kRecordsMarginSeconds = 86400;

struct ExpiringTable {
  const char* name;
  double margin_seconds;
  const char* condition;  // What must also hold for a row to be deleted.
};

// A part can end long before its run, as when one node leaves the job early.
constexpr std::array kLargeTables = {
    ExpiringTable{"runs", 0, ""},
    ExpiringTable{"parts", kRecordsMarginSeconds,
                  " AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.job_id = parts.job_id AND "
                  "+runs.cluster = parts.cluster AND runs.start_time <= parts.end_time)"},
    ExpiringTable{"facts", kRecordsMarginSeconds, ""},
};

absl::Status ExpireSmallTables(Database& database, double time) {
  for (const char* table : {"awaited", "damaged", "losses"})
    RETURN_IF_ERROR(
        database.Run(absl::StrCat("DELETE FROM ", table, " WHERE end_time < ?1"), {time}));
  const double margin = time - kRecordsMarginSeconds;
  RETURN_IF_ERROR(database.Run("DELETE FROM nodes WHERE push_time < ?1", {margin}));
  return database.Run("DELETE FROM periods WHERE end_time < ?1", {margin});
}

}  // namespace

absl::StatusOr<bool> Expiry::Step(Database& database) {
  if (table_ == kLargeTables.size()) {
    RETURN_IF_ERROR(ExpireSmallTables(database, time_));
    return false;
  }
  const ExpiringTable& table = kLargeTables[table_];
  const double last_time = time_ - table.margin_seconds;
  const std::string rows =
      absl::StrCat(" FROM ", table.name, " WHERE end_time >= ?1 AND end_time < ?2");
  double until_time = last_time;
  RETURN_IF_ERROR(
      database.Run(absl::StrCat("SELECT end_time", rows, " ORDER BY end_time LIMIT 1 OFFSET ?3"),
                   {from_time_, last_time, kRowsOfStep}, [&until_time](const Database::Row& row) {
                     until_time = std::nextafter(row.Real(0), INFINITY);
                   }));
  RETURN_IF_ERROR(
      database.Run(absl::StrCat("DELETE", rows, table.condition), {from_time_, until_time}));
  (table_ == 0 ? runs_ : records_) += database.ChangedRows();
  from_time_ = until_time;
  if (until_time >= last_time) {
    ++table_;
    from_time_ = -INFINITY;
  }
  return true;
}

absl::Status DropExpiredMonths(Database& database, double time) {
  for (const MonthlyTable& table : kMonthlyTables)
    RETURN_IF_ERROR(database.DropEmptyMonths(table.name, time));
  return absl::OkStatus();
}

}  // namespace jobtop
