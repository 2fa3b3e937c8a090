#include "gather/assess_report.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/advice/assess.h"
#include "model/advice/recommend.h"
#include "model/equipment.h"

namespace jobtop {
namespace {

void AddDirectives(const Cluster& cluster, const v1::Facts& facts, const v1::Change& all,
                   v1::Advice& advice) {
  for (const std::unique_ptr<Scheduler>& scheduler : cluster.known_schedulers()) {
    if (scheduler->name() != facts.scheduler()) continue;
    for (std::string& line : scheduler->Directives(facts, advice.change(), all))
      advice.add_directives(std::move(line));
  }
  // Every JVM reads this variable, and lets its own command line and the user's value prevail.
  if (advice.change().has_java_heap_bytes()) {
    advice.add_directives(absl::StrCat("export JAVA_TOOL_OPTIONS=\"-Xmx",
                                       advice.change().java_heap_bytes() / kMiB,
                                       "m ${JAVA_TOOL_OPTIONS:-}\""));
  }
}

void AssessRun(const Cluster& cluster, ShownRun& shown) {
  const v1::Equipment& equipment = shown.run.equipment();
  const double grams_of_kwh = cluster.config().energy.co2_grams_per_kwh;
  if (const auto joules = EnergyOf(equipment, equipment.totals()); joules && grams_of_kwh > 0)
    shown.run.mutable_equipment()->set_co2_grams(*joules / kJoulesOfKwh * grams_of_kwh);
  shown.assessment = Assess(shown.run, cluster.config());
  v1::Change all;
  for (const v1::Advice& advice : shown.assessment.advice()) all.MergeFrom(advice.change());
  for (v1::Advice& advice : *shown.assessment.mutable_advice())
    AddDirectives(cluster, shown.run.facts(), all, advice);
}

}  // namespace

void AssessReport(const Cluster& cluster, JobReport& report, bool recommend) {
  std::vector<const v1::Run*> alike;
  for (ShownRun& shown : report.runs) {
    AssessRun(cluster, shown);
    // The components of a heterogeneous job are meant to differ.
    if (!absl::StrContains(shown.run.facts().display_id(), '+')) alike.push_back(&shown.run);
  }
  if (!report.missing_tasks.empty()) {
    v1::Advice& advice = report.recommendation.emplace();
    advice.set_id("fit-all");
    advice.set_text(absl::StrCat(
        "No request is suggested, since ", report.missing_tasks,
        ". Unless it was cancelled before it started, such a task may have needed the most."));
    return;
  }
  if (alike.size() < (recommend ? 1 : 2)) return;
  Recommendation recommendation = Recommend(alike, report.waiting > 0, cluster.config());
  AddDirectives(cluster, *recommendation.form, recommendation.advice.change(),
                recommendation.advice);
  report.recommendation = std::move(recommendation.advice);
  report.recommended = recommendation.ask;
}

}  // namespace jobtop
