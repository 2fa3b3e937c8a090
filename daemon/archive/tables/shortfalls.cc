#include "daemon/archive/tables/shortfalls.h"

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

// Jobs that have only just ended are no reason for a warning.
constexpr double kUsualIndexingSeconds = 60;

constexpr const char* kInCluster = " WHERE (?1 IS NULL OR cluster = ?1)";

v1::Shortfall ShortfallOf(const char* id, std::optional<uint64_t> count, const std::string& text) {
  v1::Shortfall shortfall;
  shortfall.set_id(id);
  if (count) shortfall.set_count(*count);
  shortfall.set_text(text);
  return shortfall;
}

absl::Status AddDropped(Database& database, const AnswerScope& scope,
                        std::vector<v1::Shortfall>& found) {
  const auto describe = [&found](const Database::Row& row) {
    if (row.Integer(0) == 0) return;
    found.push_back(ShortfallOf(
        "dropped", row.Integer(0),
        absl::StrCat(FormatCount(row.Integer(1), "node"), " had to drop ",
                     FormatCount(row.Integer(0), "record"),
                     " that had not reached the archive, of jobs that ended between ",
                     FormatLocalTime(row.Real(2)), " and ", FormatLocalTime(row.Real(3)))));
  };
  return database.Run(absl::StrCat("SELECT CAST(sum(parts) AS bigint), count(DISTINCT node), "
                                   "min(start_time), max(end_time) FROM losses",
                                   kInCluster, " AND end_time >= ?2 AND start_time < ?3"),
                      {scope.cluster, scope.since_time, scope.until_time}, describe);
}

}  // namespace

absl::StatusOr<std::vector<v1::Shortfall>> ReadShortfalls(Database& database,
                                                          const AnswerScope& scope, double now) {
  std::vector<v1::Shortfall> found;
  RETURN_IF_ERROR(AddDropped(database, scope, found));
  ASSIGN_OR_RETURN(const int64_t damaged,
                   database.Number(absl::StrCat("SELECT count(*) FROM damaged", kInCluster,
                                                " AND end_time >= ?2 AND end_time < ?3"),
                                   {scope.cluster, scope.since_time, scope.until_time}));
  if (damaged > 0) found.push_back(DamageShortfall(damaged));
  ASSIGN_OR_RETURN(const int64_t waiting,
                   database.Number(absl::StrCat("SELECT count(*) FROM changed", kInCluster,
                                                " AND since_time < ?2"),
                                   {scope.cluster, now - kUsualIndexingSeconds}));
  if (waiting > 0) {
    found.push_back(ShortfallOf(kNotIndexedId, waiting,
                                absl::StrCat("the archive is still working through the records of ",
                                             FormatCount(waiting, "job"))));
  }
  return found;
}

v1::Shortfall DamageShortfall(uint64_t jobs) {
  return ShortfallOf(
      kDamagedId, jobs,
      absl::StrCat("the archive has skipped damaged records of ", FormatCount(jobs, "job")));
}

v1::Shortfall NotStoringShortfall() {
  return ShortfallOf("not-storing", std::nullopt,
                     "the archive has had trouble storing records in the last two minutes, so "
                     "recent jobs may be missing");
}

v1::Shortfall NotCopiedShortfall() {
  return ShortfallOf(
      "not-copied", std::nullopt,
      "the archive has moved to a new database, into which its earlier jobs have not been copied");
}

}  // namespace jobtop
