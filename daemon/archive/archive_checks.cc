#include "daemon/archive/archive_checks.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/archive/tables/shortfalls.h"
#include "schedulers/diagnosis.h"

namespace jobtop {
namespace {

constexpr const char* kArchiveCheck = "archive";

}  // namespace

absl::Status CheckArchiveAddresses(const Config::Archive& config) {
  if (config.addresses.size() <= 1 || !config.database.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "archive.address lists several daemons, and they cannot share an SQLite file; set "
      "archive.database, or list only one");
}

v1::Diagnosis DiagnoseHealth(const absl::Status& health, const std::string& database_name) {
  if (health.ok()) return AllWell(kArchiveCheck, "answers, and stores jobs in " + database_name);
  return ErrorOf(
      kArchiveCheck,
      {absl::StrCat("the archive ", health.message()),
       "New jobs in reports. Nodes keep them meanwhile, until their own stores are full.",
       "Remove that cause, such as a full disk, a database server that is down, or a mistake in "
       "archive.database. Nodes then send what is missing by themselves."});
}

v1::Diagnosis DiagnoseAge(const MaxAge& max_age, double lag_seconds) {
  constexpr double kDaySeconds = 86400;
  constexpr double kLongLagSeconds = 30 * kDaySeconds;
  if (!max_age.slip.empty()) {
    return WarningOf(kArchiveCheck,
                     {absl::StrCat("archive.max_age ", max_age.slip, ", so no job is deleted"),
                      "Only room on the archive's disk.",
                      R"(Write an age in days, such as "730d", and reload jobtop-archive.)"});
  }
  if (!max_age.seconds) return AllWell(kArchiveCheck, "keeps every job");
  const std::string age = absl::StrFormat("keeps jobs for %g days", *max_age.seconds / kDaySeconds);
  if (lag_seconds < kLongLagSeconds) return AllWell(kArchiveCheck, age);
  return WarningOf(
      kArchiveCheck,
      {absl::StrFormat("the archive %s, and at present for %.0f more, because its clock has jumped "
                       "ahead or it was not running",
                       age, lag_seconds / kDaySeconds),
       "Only room on the archive's disk.",
       "Check that host's clock. If it is right, deletion catches up by itself."});
}

v1::Diagnosis DiagnoseDesertedCluster(const std::string& cluster) {
  return WarningOf(
      kArchiveCheck,
      {absl::StrCat("no node sends jobs under the cluster's name '", cluster, "' any more"),
       "Its earlier jobs, in every report that does not ask for them with --cluster.",
       "If the name was changed by mistake, set archive.cluster to the old one."});
}

void DiagnoseShortfalls(const std::vector<v1::Shortfall>& shortfalls,
                        std::vector<v1::Diagnosis>& found) {
  for (const v1::Shortfall& each : shortfalls) {
    if (each.id() == kDamagedId) {
      found.push_back(WarningOf(
          kArchiveCheck, {each.text(), "Some figures of those jobs, which the archive's log names.",
                          "Check the database's disk, and consider restoring a backup."}));
    } else if (each.id() == kNotIndexedId) {
      found.push_back(WarningOf(kArchiveCheck, {each.text(), "Those jobs in reports, for now.",
                                                "If the number does not fall, give the archive a "
                                                "faster disk or processor."}));
    }
  }
}

}  // namespace jobtop
