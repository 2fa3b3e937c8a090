#include "views/pages/usage_pages.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/local_time.h"
#include "common/whole_number.h"
#include "model/efficiency.h"
#include "model/report/labels.h"
#include "views/pages/rows.h"
#include "views/usage.h"

namespace jobtop {
namespace {

constexpr double kHourSeconds = 3600;

// A run's CPU time, and the time for which its CPUs were idle, as a report counts them.
struct CoreUse {
  double start_time = 0;
  double end_time = 0;
  double used_seconds = 0;
  double idle_seconds = 0;
};

std::optional<CoreUse> CoreUseOf(const v1::Run& run) {
  const std::optional<uint32_t> cpus = MeasuredCpus(run);
  const v1::Facts& facts = run.facts();
  if (!cpus || !run.usage().has_cpu_seconds() || !(facts.start_time() > 0)) return std::nullopt;
  const double used = run.usage().cpu_seconds();
  return CoreUse{facts.start_time(), std::max(facts.end_time(), facts.start_time() + 1), used,
                 std::max(*cpus * run.wall_seconds() - used, 0.0)};
}

// Spreads each run evenly over the hours, days or weeks in which it ran.
Json UseOverTime(const std::vector<CoreUse>& uses) {
  constexpr double kMostBars = 130;
  const double first = std::ranges::min(uses, {}, &CoreUse::start_time).start_time;
  const double last = std::ranges::max(uses, {}, &CoreUse::end_time).end_time;
  const auto midnight = static_cast<double>(
      UnixSecondsOfLocal(absl::CivilDay(LocalOfUnixSeconds(WholeNumber(first)))));
  double width = last - first <= 72 * kHourSeconds ? kHourSeconds : 24 * kHourSeconds;
  if (last - first > kMostBars * width)
    width *= 7 * std::ceil((last - first) / (7 * kMostBars * width));
  const double origin = midnight + width * std::floor((first - midnight) / width);
  const auto count = static_cast<size_t>(std::ceil((last - origin) / width));
  std::vector<double> used(count);
  std::vector<double> idle(count);
  for (const CoreUse& use : uses) {
    for (auto bar = static_cast<size_t>((use.start_time - origin) / width); bar < count; ++bar) {
      const double from = origin + width * static_cast<double>(bar);
      const double share = (std::min(use.end_time, from + width) - std::max(use.start_time, from)) /
                           (use.end_time - use.start_time);
      if (share <= 0) break;
      used[bar] += share * use.used_seconds;
      idle[bar] += share * use.idle_seconds;
    }
  }
  return {{"start", origin}, {"seconds", width}, {"used", used}, {"idle", idle}};
}

}  // namespace

void WriteReportPage(const ShownUsage& usage, const std::vector<std::string>& warnings,
                     const TextSink& out) {
  Json page = {{"view", "report"},
               {"heading", UsageHeading(usage)},
               {"warnings", PageNotes(warnings, usage.shortfalls)},
               {"notes", UsageNotes(usage)},
               {"faults", Json::object()}};
  for (const v1::UsageRow& row : usage.report.rows())
    page["faults"][row.commonest_fault()] = FaultWords(row.commonest_fault());
  WriteWithKey(
      page, "usage", [&] { WriteUsageJson(usage, out); }, out);
}

std::string SavingsPage(const JobReport& report, const AssessedRunReader& runs,
                        const std::vector<Saving>& savings) {
  constexpr size_t kMostSavings = 5;
  std::vector<CoreUse> uses;
  std::map<std::string, size_t> grades;
  runs.ForEach([&](const AssessedRun& shown) {
    if (const std::optional<CoreUse> use = CoreUseOf(shown.run)) uses.push_back(*use);
    if (!shown.assessment.grade().empty()) ++grades[shown.assessment.grade()];
  });
  Json page = {{"jobs", runs.size},
               {"notes", PageNotes(report.warnings, report.shortfalls)},
               {"grades", grades},
               {"savings", Json::array()}};
  if (!uses.empty()) page["over_time"] = UseOverTime(uses);
  for (size_t i = 0; i < savings.size() && i < kMostSavings; ++i) {
    const Saving& saving = savings[i];
    page["savings"].push_back({{"name", saving.kind.name},
                               {"user", saving.kind.user},
                               {"jobs", saving.jobs},
                               {"core_seconds", Rounded(saving.core_seconds)},
                               {"worst_job_id", saving.worst_job_id},
                               {"advice", AdviceObject(saving.advice)}});
  }
  return Dump(page, -1);
}

}  // namespace jobtop
