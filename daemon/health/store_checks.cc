#include "daemon/health/store_checks.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "daemon/records/store_log.h"
#include "schedulers/diagnosis.h"
#include "schedulers/queries.h"

namespace jobtop {
namespace {

constexpr double kHourSeconds = 3600;
constexpr double kDaySeconds = 24 * kHourSeconds;

// The span is coarse, so that the doctor can show many nodes in one line.
std::string DaysOrHours(double seconds) {
  if (seconds < kHourSeconds) return "less than an hour";
  const bool is_days = seconds >= kDaySeconds;
  return FormatCount(
      WholeNumber<uint64_t>(std::round(seconds / (is_days ? kDaySeconds : kHourSeconds))),
      is_days ? "day" : "hour");
}

v1::Diagnosis CheckRetention(const StoreStatus& store) {
  const std::string keeps = "the store keeps finished jobs ";
  const std::string size = FormatSize(static_cast<double>(store.max_bytes));
  const double age = store.max_age.seconds.value_or(INFINITY);
  const double room = store.room_seconds.value_or(INFINITY);
  if (room < age) {
    const std::string found =
        absl::StrCat(keeps, "for ", DaysOrHours(room), ", which is what fits in ", size);
    // With an archive, the store has only to bridge an outage.
    if (room >= kDaySeconds && (store.feeds_archive || std::isinf(age)))
      return AllWell("state", found);
    return WarningOf("state",
                     {found,
                      store.feeds_archive ? "Jobs in reports, if the archive is down for longer."
                                          : "Summaries of the jobs that ended before that.",
                      "Raise store.max_size, or lower store.max_age to match."});
  }
  if (std::isinf(age)) return AllWell("state", absl::StrCat(keeps, "until they fill ", size));
  std::string found = absl::StrCat(keeps, "for ", DaysOrHours(age), ", in at most ", size);
  if (store.lag_seconds >= kDaySeconds) {
    absl::StrAppend(&found, ", and for now up to ", DaysOrHours(store.lag_seconds),
                    " longer, because the clock has jumped or jobtopd was stopped");
  }
  return AllWell("state", found);
}

void CheckDamage(const StoreStatus& store, std::vector<v1::Diagnosis>& found) {
  if (!store.writing.ok()) {
    found.push_back(ErrorOf(
        "state",
        {absl::StrCat("jobtopd's database of jobs cannot be written: ", store.writing.message()),
         "Finished jobs, when jobtopd stops.",
         absl::IsInternal(store.writing) ? "Move jobtop.db away, and restart jobtopd."
                                         : "Free some space, or repair the disk."}));
  }
  if (!store.reading.ok()) {
    found.push_back(ErrorOf(
        "state",
        {absl::StrCat("jobtopd's database of jobs cannot be searched: ", store.reading.message()),
         "Summaries of the finished jobs that no archive has.",
         "Move jobtop.db away, and restart jobtopd."}));
  }
  if (store.damaged_records > 0) {
    found.push_back(WarningOf(
        "state", {"jobtopd has found " + FormatCount(store.damaged_records, "damaged record"),
                  "This node's figures for those jobs, unless the archive has them.",
                  "Check the node's disk. The records go when they are old, like any others."}));
  }
  if (!store.set_aside_path.empty() && Exists(store.set_aside_path)) {
    found.push_back(WarningOf(
        "state",
        {"jobtopd has set a damaged database aside as " + store.set_aside_path,
         "The jobs in it that no archive has.", "Check the node's disk, and remove that file."}));
  }
}

}  // namespace

void CheckStore(const StoreStatus& store, std::vector<v1::Diagnosis>& found) {
  if (store.has_folder) found.push_back(CheckRetention(store));
  if (!store.max_age.slip.empty()) {
    found.push_back(WarningOf(
        "config", {absl::StrCat("store.max_age ", store.max_age.slip, ", and is taken for a slip"),
                   "Nothing: no job is deleted for its age.",
                   R"(Write the age in days, as in "30d", and reload jobtopd.)"}));
  }
  CheckDamage(store, found);
  if (store.recently_lost.parts > 0) {
    found.push_back(WarningOf(
        "archive",
        {absl::StrCat("jobtopd has lost ", FormatCount(store.recently_lost.parts, "record"),
                      " of jobs ", DescribeEndTimes(store.recently_lost),
                      ", before the archive had them"),
         "Those jobs in reports, which say that they are short.",
         "Keep the archive running, or give the store more room with store.max_size. This warning "
         "ends a week after the loss."}));
  }
}

}  // namespace jobtop
