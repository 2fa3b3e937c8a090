// The partitions of a PostgreSQL table. Each holds a month in UTC, and is named like runs_2026_12.
// Times outside this century, which only a wrong clock gives, go to runs_early and runs_late.
#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "common/status.h"
#include "daemon/archive/engines/postgres.h"

namespace jobtop {
namespace {

constexpr absl::CivilMonth kEarlyMonths(1999, 12);
constexpr absl::CivilMonth kLateMonths(2100, 1);

int64_t StartOf(absl::CivilMonth month) {
  return absl::ToUnixSeconds(absl::FromCivil(month, absl::UTCTimeZone()));
}

absl::CivilMonth MonthOf(double time) {
  const double within = std::clamp<double>(time, static_cast<double>(StartOf(kEarlyMonths)),
                                           static_cast<double>(StartOf(kLateMonths)));
  return absl::ToCivilMonth(absl::FromUnixSeconds(static_cast<int64_t>(within)),
                            absl::UTCTimeZone());
}

std::string PartitionName(const std::string& table, absl::CivilMonth month) {
  if (month == kEarlyMonths) return table + "_early";
  if (month == kLateMonths) return table + "_late";
  return absl::StrFormat("%s_%d_%02d", table, month.year(), month.month());
}

absl::StatusOr<std::set<std::string>> PartitionsOf(Database& database, const std::string& table) {
  std::set<std::string> names;
  RETURN_IF_ERROR(database.Run(
      absl::StrCat("SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE "
                   "inhparent = '",
                   table, "'::regclass"),
      {}, [&names](const Database::Row& row) { names.insert(row.Text(0)); }));
  return names;
}

}  // namespace

absl::Status Postgres::AddMonths(const std::string& table, double units_per_second,
                                 const std::vector<double>& keys) {
  if (keys.empty()) return absl::OkStatus();
  std::set<absl::CivilMonth> months;
  for (const double key : keys) months.insert(MonthOf(key / units_per_second));
  ASSIGN_OR_RETURN(const std::set<std::string> present, PartitionsOf(*this, table));
  const auto bound = [units_per_second](absl::CivilMonth month) {
    return absl::StrCat(StartOf(month) * static_cast<int64_t>(units_per_second));
  };
  for (const absl::CivilMonth month : months) {
    const std::string name = PartitionName(table, month);
    if (present.contains(name)) continue;
    // Attaching a table does not wait for running reports, as creating a partition would.
    RETURN_IF_ERROR(RunScript(absl::StrCat(
        "CREATE TABLE ", name, " (LIKE ", table, "); ALTER TABLE ", table, " ATTACH PARTITION ",
        name, " FOR VALUES FROM (", month == kEarlyMonths ? "MINVALUE" : bound(month), ") TO (",
        month == kLateMonths ? "MAXVALUE" : bound(month + 1), ")")));
  }
  return absl::OkStatus();
}

absl::Status Postgres::DropEmptyMonths(const std::string& table, double time) {
  ASSIGN_OR_RETURN(const std::set<std::string> present, PartitionsOf(*this, table));
  for (absl::CivilMonth month = kEarlyMonths; month < MonthOf(time); ++month) {
    const std::string name = PartitionName(table, month);
    if (!present.contains(name)) continue;
    // Dropping must wait for running reports, and new ones then wait for it. So it gives up soon,
    // and is left for the next time.
    RETURN_IF_ERROR(RunScript(
        absl::StrCat("SET LOCAL lock_timeout = '500ms'; DO $$ BEGIN IF NOT EXISTS (SELECT FROM ",
                     name, ") THEN DROP TABLE ", name,
                     "; END IF; EXCEPTION WHEN lock_not_available THEN NULL; END $$")));
  }
  return absl::OkStatus();
}

}  // namespace jobtop
