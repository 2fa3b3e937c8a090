#include "daemon/archive/unsettled_runs.h"

#include <algorithm>
#include <cmath>

#include "model/job_states.h"

namespace jobtop {
namespace {

// This many jobs take about 200 MB. Any further jobs are noted when the archive next starts.
constexpr size_t kMostUnsettledJobs = 300'000;
constexpr int kMostTries = 12;

}  // namespace

void UnsettledRuns::Note(const std::string& job_id, const std::vector<v1::Run>& runs) {
  std::vector<v1::Facts> unsettled;
  for (const v1::Run& run : runs) {
    const v1::Facts& facts = run.facts();
    if ((!run.facts_inferred() && HasKnownEnding(facts.state())) ||
        facts.end_time() < clock_.Now().wall - kLongestAgeSeconds)
      continue;
    v1::Facts& outline = unsettled.emplace_back();
    outline.set_scheduler(facts.scheduler());
    outline.set_job_id(facts.job_id());
    outline.set_start_time(facts.start_time());
    outline.set_end_time(facts.end_time());
    if (facts.has_uid()) outline.set_uid(facts.uid());
  }
  if (unsettled.empty()) {
    entries_.erase(job_id);
  } else if (entries_.size() < kMostUnsettledJobs || entries_.contains(job_id)) {
    const auto [entry, is_new] =
        entries_.try_emplace(job_id, Entry{.last_uptime = clock_.Uptime()});
    entry->second.runs = std::move(unsettled);
  }
}

std::vector<v1::Facts> UnsettledRuns::PickDue(size_t most, double interval_seconds) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.tries == kMostTries; });
  const double now = clock_.Uptime();
  std::vector<Entry*> due;
  for (auto& [job_id, entry] : entries_) {
    // A job's first node is given a moment to send the facts itself.
    const double wait = entry.tries == 0 ? std::min(interval_seconds, 5.0)
                                         : std::ldexp(interval_seconds, entry.tries - 1);
    if (now >= entry.last_uptime + wait) due.push_back(&entry);
  }
  // Jobs that the scheduler does not know must not crowd out new ones.
  std::ranges::stable_sort(due, {}, &Entry::tries);
  due.resize(std::min(due.size(), most));
  std::vector<v1::Facts> runs;
  for (Entry* entry : due) {
    ++entry->tries;
    entry->last_uptime = now;
    runs.insert(runs.end(), entry->runs.begin(), entry->runs.end());
  }
  return runs;
}

}  // namespace jobtop
