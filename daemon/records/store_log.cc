#include "daemon/records/store_log.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr double kSummingSeconds = 600;

void LogSum(StoreLog::Event event, const PartTally& tally) {
  const std::string records =
      absl::StrCat(FormatCount(tally.parts, "record"), " of jobs ", DescribeEndTimes(tally));
  switch (event) {
    case StoreLog::Event::kDeletedForAge:
      return spdlog::info("deleted {}, for being older than store.max_age", records);
    case StoreLog::Event::kDeletedForRoom:
      return spdlog::info("deleted {}, to keep within store.max_size", records);
    case StoreLog::Event::kDroppedFromMemory:
      return spdlog::info("dropped {} from memory, with no store to write them to", records);
    case StoreLog::Event::kDamaged:
      return spdlog::error("found damage in {}; the store's other records are still used", records);
    case StoreLog::Event::kLostUnpushed:
      return spdlog::error("lost {}, which the archive had not confirmed", records);
  }
}

}  // namespace

std::string DescribeEndTimes(const PartTally& records) {
  const std::string first = FormatLocalTime(records.first_end_time);
  const std::string last = FormatLocalTime(records.last_end_time);
  return first == last ? "that ended at " + first
                       : absl::StrCat("that ended between ", first, " and ", last);
}

StoreLog::~StoreLog() { Flush(INFINITY); }

void StoreLog::Add(Event event, const PartTally& records) {
  const absl::MutexLock lock(&mutex_);
  sums_[static_cast<size_t>(event)].records.Add(records);
}

double StoreLog::Flush(double uptime) {
  std::vector<std::pair<Event, PartTally>> due;
  double next_uptime = INFINITY;
  {
    const absl::MutexLock lock(&mutex_);
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (sums_[i].records.parts == 0) continue;
      if (uptime < sums_[i].due_uptime) {
        next_uptime = std::min(next_uptime, sums_[i].due_uptime);
        continue;
      }
      due.emplace_back(static_cast<Event>(i), sums_[i].records);
      sums_[i] = {.due_uptime = uptime + kSummingSeconds};
    }
  }
  for (const auto& [event, records] : due) LogSum(event, records);
  return next_uptime;
}

}  // namespace jobtop
