#include "gather/assess_report.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/advice/assess.h"
#include "model/advice/recommend.h"
#include "model/equipment.h"
#include "model/job_kinds.h"
#include "model/report/labels.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

const Scheduler* SchedulerOf(const Cluster& cluster, const v1::Facts& facts) {
  for (const std::unique_ptr<Scheduler>& scheduler : cluster.known_schedulers()) {
    if (scheduler->name() == facts.scheduler()) return scheduler.get();
  }
  return nullptr;
}

void AddDirectives(const Cluster& cluster, const v1::Facts& facts, const v1::Change& all,
                   v1::Advice& advice) {
  const v1::Change* heap_source = &advice.change();
  if (const Scheduler* scheduler = SchedulerOf(cluster, facts)) {
    const std::vector<std::string> lines = scheduler->Directives(facts, advice.change(), all);
    advice.mutable_directives()->Add(lines.begin(), lines.end());
    // Lines that take values from other advice can lower the job's memory, and then need that
    // advice's heap. Which lines do so depends on the scheduler, so they are compared with the
    // lines for this advice alone.
    if (all.has_java_heap_bytes() &&
        lines != scheduler->Directives(facts, advice.change(), advice.change()))
      heap_source = &all;
  }
  // Every JVM reads this variable, and lets its own command line and the user's value prevail.
  if (heap_source->has_java_heap_bytes()) {
    advice.add_directives(absl::StrCat("export JAVA_TOOL_OPTIONS=\"-Xmx",
                                       heap_source->java_heap_bytes() / kMiB,
                                       "m ${JAVA_TOOL_OPTIONS:-}\""));
  }
}

size_t CountKinds(const RunReader& runs) {
  std::set<JobKind> kinds;
  runs.ForEach([&kinds](const v1::Run& run) { kinds.insert(KindOfRun(run)); });
  return kinds.size();
}

// A request has one number of tasks. Runs of one name are the same work, whatever theirs.
bool AreUnlikeWork(const RunReader& runs) {
  std::set<std::string> names;
  std::set<uint32_t> tasks;
  runs.ForEach([&](const v1::Run& run) {
    names.insert(KindOfRun(run).name);
    if (run.facts().request().has_tasks()) tasks.insert(run.facts().request().tasks());
  });
  return names.size() > 1 && tasks.size() > 1;
}

Recommendation RecommendFor(const Cluster& cluster, const JobReport& report, const RunReader& runs,
                            Selection selection) {
  if (!report.missing_tasks.empty()) {
    return NoRecommendation(report.missing_tasks +
                            ". Unless it was cancelled before it started, such a task may have "
                            "needed the most.");
  }
  if (const size_t kinds = selection == Selection::kByTime ? CountKinds(runs) : 1; kinds > 1) {
    return NoRecommendation(absl::StrCat(
        "these jobs are of ", kinds,
        " kinds, with different names, folders or owners. Add '--by name' to get a request for "
        "each kind."));
  }
  if (selection == Selection::kById && absl::StrContains(report.typed_id, ',') &&
      AreUnlikeWork(runs))
    return NoRecommendation("these jobs have different names and different numbers of tasks.");
  Recommendation recommendation = Recommend(
      runs, {.some_wait = report.waiting > 0, .skip_early_failures = selection != Selection::kById},
      cluster.config(), TraitsOf(runs.at(0)->facts()));
  if (recommendation.example) {
    AddDirectives(cluster, runs.at(*recommendation.example)->facts(),
                  recommendation.advice.change(), recommendation.advice);
  }
  return recommendation;
}

}  // namespace

JobKind KindOfRun(const v1::Run& run) {
  return KindOf(run.facts(), OwnerName(run.facts()), TraitsOf(run.facts()));
}

void AssessRun(const Cluster& cluster, AssessedRun& shown) {
  const v1::Equipment& equipment = shown.run.equipment();
  const double grams_of_kwh = cluster.config().energy.co2_grams_per_kwh;
  if (const auto joules = EnergyOf(equipment, equipment.totals()); joules && grams_of_kwh > 0)
    shown.run.mutable_equipment()->set_co2_grams(*joules / kJoulesOfKwh * grams_of_kwh);
  shown.assessment = Assess(shown.run, cluster.config(), TraitsOf(shown.run.facts()));
  v1::Change all;
  for (const v1::Advice& advice : shown.assessment.advice()) all.MergeFrom(advice.change());
  for (v1::Advice& advice : *shown.assessment.mutable_advice())
    AddDirectives(cluster, shown.run.facts(), all, advice);
}

void JudgeTogether(const Cluster& cluster, const RunReader& runs, Selection selection,
                   JobReport& report) {
  size_t comparable = 0;
  for (size_t index = 0; index < runs.size && comparable < 2; ++index) {
    // The components of a heterogeneous job are meant to differ, so each keeps its own summary.
    if (!absl::StrContains(runs.at(index)->facts().display_id(), '+')) ++comparable;
  }
  const bool has_others = !report.missing_tasks.empty() || !report.cancelled_ids.empty();
  if (comparable < 2 && !has_others && selection != Selection::kByKind) return;
  report.recommendation = RecommendFor(cluster, report, runs, selection);
  if (selection == Selection::kById && absl::StrContains(report.typed_id, ',') && runs.size == 2) {
    const std::shared_ptr<const v1::Run> first = runs.at(0);
    const std::shared_ptr<const v1::Run> second = runs.at(1);
    // People often run the same work again in a new folder.
    if (KindOfRun(*first).name == KindOfRun(*second).name)
      report.comparison = CompareRuns(*first, *second);
  }
  report.failed_tasks = FindFailedTasks(runs, report.cancelled_ids);
  for (FailedTasks& array : report.failed_tasks) {
    const std::shared_ptr<const v1::Run> task = runs.at(array.example);
    if (const Scheduler* scheduler = SchedulerOf(cluster, task->facts()))
      array.directives = scheduler->ArrayDirectives(task->facts(), array.tasks);
  }
}

void AssessReport(const Cluster& cluster, JobReport& report) {
  for (AssessedRun& shown : report.runs) AssessRun(cluster, shown);
  JudgeTogether(cluster, PlainRuns(ReaderOf(report.runs)), Selection::kById, report);
}

}  // namespace jobtop
