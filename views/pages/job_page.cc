#include "views/pages/job_page.h"

#include <array>

#include "model/efficiency.h"
#include "model/job_states.h"
#include "model/outliers.h"
#include "model/process_folds.h"
#include "model/report/event_text.h"
#include "model/report/labels.h"
#include "model/stall.h"
#include "views/ending_text.h"
#include "views/json.h"
#include "views/json_objects.h"
#include "views/pages/heat_map.h"
#include "views/pages/rows.h"
#include "views/several_runs_json.h"
#include "views/stack_json.h"
#include "views/summary_notes.h"
#include "views/summary_rows.h"

namespace jobtop {
namespace {

Json FigureObjects(const v1::Run& run) {
  constexpr size_t kTableWidth = 100;
  Json rows = Json::array();
  for (const SummaryRow& row : FigureRows(run, kTableWidth)) {
    Json& object = rows.emplace_back(
        Json{{"label", row.label}, {"text", row.text}, {"waiting", Rounded(row.waiting)}});
    Put(object, "share", row.share);
    Put(object, "table", PlainText(row.table));
  }
  return rows;
}

Json ShownStackObjects(const v1::Stacks& stacks) {
  Json groups = Json::array();
  for (const v1::StackGroup* group : ChooseStackGroups(stacks, /*all_threads=*/false).groups)
    groups.push_back(StackGroupObject(*group));
  return {{"time", stacks.take_time()},
          {"was_kept", stacks.reason() != v1::STACK_REASON_UNSPECIFIED},
          {"groups", std::move(groups)}};
}

Json JobPageObject(const AssessedRun& shown, std::vector<std::string> notes) {
  constexpr size_t kMostGpus = 256;
  const v1::Run& run = shown.run;
  const v1::Assessment& assessment = shown.assessment;
  Json job = SummaryObject(shown, /*with_nodes=*/false);
  job.erase("kept_stacks");
  if (job.contains("gpus") && job["gpus"].size() > kMostGpus) job.erase("gpus");
  std::ranges::copy(Caveats(run, /*verbose=*/false), std::back_inserter(notes));
  for (const v1::Run& earlier : shown.earlier_attempts) {
    if (std::string note = EarlierAttemptNote(earlier); !note.empty())
      notes.push_back(std::move(note));
  }
  Json page = {{"view", "job"},
               {"job", std::move(job)},
               {"has_ended", HasEnded(run.facts().state())},
               {"notes", notes},
               {"figures", FigureObjects(run)},
               {"heat", HeatMapObject(run)},
               {"advice", Json::array()},
               {"marks", Json::array()},
               {"stacks", Json::array()}};
  if (!assessment.grade().empty()) page["verdict"] = VerdictText(shown);
  if (EndedBadly(run)) {
    Put(page, "cause", CauseOfEnding(run));
    if (!FindStall(run)) Put(page, "last_activity", LastActivity(run));
  }
  for (const v1::Advice& advice : DistinctAdvice(assessment))
    page["advice"].push_back(AdviceObject(advice));
  Put(page, "praise", PraiseText(assessment));
  Put(page, "help_url", assessment.help_url());
  for (const v1::Event& event : run.events())
    page["marks"].push_back({{"time", event.start_time()},
                             {"text", EventHeadline(event, run)},
                             {"is_kill", event.kind() == v1::EVENT_KIND_OOM_KILL}});
  if (const std::optional<Stall> stall = FindStall(run);
      stall && std::ranges::count(run.events(), v1::EVENT_KIND_STALLED, &v1::Event::kind) == 0)
    page["marks"].push_back({{"time", stall->time}, {"text", "last progress"}, {"is_kill", false}});
  for (const v1::Stacks& stacks : run.kept_stacks())
    page["stacks"].push_back(ShownStackObjects(stacks));
  return page;
}

Json FoldObject(const MergedFold& fold) {
  const v1::ProcessFold& totals = fold.totals;
  Json object = {{"count", totals.count()}, {"node_count", fold.node_count}};
  Put(object, "nodes", fold.nodes.empty() ? "" : BriefNodeList(fold.nodes));
  for (const auto& [key, spread] :
       {std::pair("cpu_percent", &totals.cpu_percent()),
        std::pair("rss_bytes", &totals.rss_bytes()),
        std::pair("cpu_seconds", &totals.cpu_seconds()),
        std::pair("read_bytes_per_second", &totals.read_bytes_per_second()),
        std::pair("write_bytes_per_second", &totals.write_bytes_per_second())}) {
    if (spread->count() > 0) object[key] = Rounded(spread->total() / spread->count());
  }
  // A process that sleeps has no samples, and does not wait in this sense.
  if (totals.waiting_percent().count() > 0 && totals.count() > 0)
    object["waiting_percent"] = Rounded(totals.waiting_percent().total() / totals.count());
  for (const JobProcess& member : fold.members)
    PutProcess(object["members"].emplace_back(Json{{"node", member.node}}), member.process);
  return object;
}

// One figure of all the jobs that have it.
struct Measure {
  const char* key;
  std::vector<std::string> ids;
  std::vector<double> values;

  void Add(const v1::Run& run, std::optional<double> value) {
    if (!value) return;
    ids.push_back(run.facts().display_id());
    values.push_back(*value);
  }
};

Json SpreadObjects(const AssessedRunReader& runs) {
  constexpr size_t kMostOutliers = 8;
  std::array<Measure, 3> measures = {{{"wall"}, {"peak"}, {"work"}}};
  runs.ForEach([&measures](const AssessedRun& shown) {
    const v1::Run& run = shown.run;
    if (!HasEnded(run.facts().state())) return;
    if (run.has_wall_seconds()) measures[0].Add(run, run.wall_seconds());
    if (run.usage().has_memory_peak_bytes())
      measures[1].Add(run, static_cast<double>(run.usage().memory_peak_bytes()));
    measures[2].Add(run, WorkingShare(CpuEfficiency(run), run.usage()));
  });
  Json spreads = Json::object();
  for (const Measure& measure : measures) {
    if (measure.values.empty()) continue;
    const Outliers found = FindOutliers(measure.values);
    Json& spread = spreads[measure.key] = {{"median", found.median},
                                           {"outlier_count", found.indices.size()},
                                           {"outliers", Json::array()}};
    for (size_t i = 0; i < found.indices.size() && i < kMostOutliers; ++i)
      spread["outliers"].push_back(
          {{"id", measure.ids[found.indices[i]]}, {"value", measure.values[found.indices[i]]}});
  }
  return spreads;
}

}  // namespace

void WriteSummaryPage(const JobReport& report, const AssessedRunReader& runs, size_t runs_in_detail,
                      const TextSink& out) {
  std::vector<std::string> notes = PageNotes(report.warnings, report.shortfalls);
  if (runs.size == 1 && report.waiting == 0 && report.missing_tasks.empty())
    return out(Dump(JobPageObject(*runs.at(0), std::move(notes)), -1));
  if (!report.missing_tasks.empty() &&
      std::ranges::count(report.warnings, report.missing_tasks) == 0)
    notes.push_back(PageNotes({report.missing_tasks})[0]);
  Json page = {
      {"view", "runs"},          {"id", report.typed_id},   {"waiting", report.waiting},
      {"notes", notes},          {"failed", Json::array()}, {"spreads", SpreadObjects(runs)},
      {"details", Json::array()}};
  if (report.recommendation) page["recommendation"] = RecommendationObject(*report.recommendation);
  if (report.comparison) page["comparison"] = ComparisonObject(*report.comparison);
  for (const FailedTasks& array : report.failed_tasks)
    page["failed"].push_back(FailedTasksObject(array));
  for (size_t index = 0; index < runs.size && index < runs_in_detail; ++index)
    page["details"].push_back(JobPageObject(*runs.at(index), {}));
  const auto row = [&runs](size_t index) {
    const std::shared_ptr<const AssessedRun> shown = runs.at(index);
    return AssessedJobRow(shown->run, shown->assessment);
  };
  WriteWithRows(page, runs.size, row, out);
}

std::string LiveJobPage(const LiveSnapshot& snapshot) {
  const AssessedRun& shown = snapshot.report.runs.front();
  if (!shown.run.facts().has_start_time())
    return Dump({{"view", "pending"}, {"job", JobObject(shown.run)}}, -1);
  Json page = JobPageObject(shown, {});
  Json& live = page["live"] = {{"time", snapshot.time},
                               {"warnings", ExplainedWarnings(snapshot.warnings)},
                               {"folds", Json::array()}};
  for (const MergedFold& fold : snapshot.folds) live["folds"].push_back(FoldObject(fold));
  return Dump(page, -1);
}

std::string StacksPage(const StackReport& report) {
  Json page = {{"stacks", Json::array()}, {"notes", PageNotes(report.warnings)}};
  for (const JobStacks& entry : report.entries)
    page["stacks"].push_back(ShownStackObjects(entry.stacks));
  return Dump(page, -1);
}

}  // namespace jobtop
