#include "gather/savings.h"

#include <algorithm>
#include <map>

#include "gather/assess_report.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/waste.h"

namespace jobtop {
namespace {

struct KindWaste {
  std::vector<size_t> runs;
  double core_seconds = 0;
  double worst_seconds = 0;
  size_t worst_run = 0;
};

// A run that failed or was cancelled gets no advice to ask for less, however idle it was.
bool WasIdleUntilItStopped(const v1::Run& run) {
  const v1::JobState state = run.facts().state();
  const std::optional<double> use = HasGpus(run) ? GpuEfficiency(run) : CpuEfficiency(run);
  return (state == v1::JOB_STATE_FAILED || state == v1::JOB_STATE_CANCELLED) && IsComplete(run) &&
         use.value_or(1) < 0.5;
}

// Any other run that got no advice, or a good grade, has left unused only what it could not have
// done without.
double AvoidableWaste(const AssessedRun& shown) {
  const std::string& grade = shown.assessment.grade();
  const bool is_advised = !shown.assessment.advice().empty() && (grade.empty() || grade > "B");
  return is_advised || WasIdleUntilItStopped(shown.run) ? WastedCoreSeconds(shown.run) : 0;
}

v1::Advice AdviceForStoppedRun(const v1::Run& run) {
  v1::Advice advice;
  advice.set_text("Job " + run.facts().display_id() + " left most of its " +
                  (HasGpus(run) ? "GPUs" : "CPUs") +
                  " idle until it failed or was cancelled. Try a short run first, and watch it "
                  "with jobtop to see that it uses what it asks for.");
  return advice;
}

// One request that fits all the runs is the safest advice. But it says nothing of GPUs, nor of what
// a program does wrong, which the advice for the worst run does.
v1::Advice AdviceForKind(const Cluster& cluster, const AssessedRunReader& runs,
                         const KindWaste& kind) {
  const AssessedRunReader members{kind.runs.size(),
                                  [&](size_t member) { return runs.at(kind.runs[member]); }};
  JobReport report;
  JudgeTogether(cluster, PlainRuns(members), Selection::kByKind, report);
  const std::shared_ptr<const AssessedRun> worst = runs.at(kind.worst_run);
  const bool has_request =
      report.recommendation && !report.recommendation->advice.directives().empty();
  if (has_request && GpuEfficiency(worst->run).value_or(1) >= kLowGpuShare)
    return report.recommendation->advice;
  if (worst->assessment.advice().empty()) return AdviceForStoppedRun(worst->run);
  v1::Advice advice = worst->assessment.advice(0);
  if (kind.runs.size() == 1) return advice;
  // What fits one of the runs could kill another.
  if (!advice.change().has_gpus_per_node() && !advice.directives().empty() && report.recommendation)
    return report.recommendation->advice;
  advice.mutable_text()->insert(0, "Job " + worst->run.facts().display_id() + " wasted the most. ");
  return advice;
}

}  // namespace

std::vector<Saving> FindSavings(const Cluster& cluster, const AssessedRunReader& runs) {
  std::map<JobKind, KindWaste> kinds;
  for (size_t index = 0; index < runs.size; ++index) {
    const std::shared_ptr<const AssessedRun> shown = runs.at(index);
    KindWaste& kind = kinds[KindOfRun(shown->run)];
    const double seconds = AvoidableWaste(*shown);
    kind.runs.push_back(index);
    kind.core_seconds += seconds;
    if (seconds > kind.worst_seconds) kind.worst_run = index;
    kind.worst_seconds = std::max(kind.worst_seconds, seconds);
  }
  std::vector<Saving> savings;
  for (const auto& [name, kind] : kinds) {
    if (!(kind.core_seconds > 0)) continue;
    savings.push_back({.kind = name,
                       .jobs = kind.runs.size(),
                       .core_seconds = kind.core_seconds,
                       .worst_job_id = runs.at(kind.worst_run)->run.facts().display_id(),
                       .advice = AdviceForKind(cluster, runs, kind)});
  }
  std::ranges::stable_sort(savings, std::greater(), &Saving::core_seconds);
  return savings;
}

}  // namespace jobtop
