#include "views/json.h"

#include <cmath>

#include "model/efficiency.h"
#include "model/progress.h"
#include "model/report/labels.h"
#include "model/timeline.h"
#include "views/ending_text.h"
#include "views/equipment.h"
#include "views/json_objects.h"
#include "views/oom_processes.h"
#include "views/phases.h"
#include "views/several_runs_json.h"
#include "views/shortfalls.h"
#include "views/whereabouts_text.h"

namespace jobtop {
namespace {

Json NodeObject(const v1::Run& run, const v1::RunNode& node) {
  Json object = {{"name", node.name()}, {"status", NodeStatusName(node.status())}};
  Put(object, "problem", node.problem());
  if (node.has_interrupted_time()) object["interrupted_time"] = Rounded(node.interrupted_time());
  PutAllocation(object, node.allocation());
  PutNumbers(object, node.usage());
  Put(object, "cpu_efficiency", CpuEfficiency(run, node));
  Put(object, "memory_efficiency", MemoryEfficiency(node));
  PutNumbers(object, node.activity());
  PutNumbers(object, node.untracked(), "untracked_");
  PutEquipment(object, node.equipment(), run.wall_seconds());
  if (node.has_first_oom_kill()) {
    PutNumbers(object["first_oom_kill"], node.first_oom_kill());
    Put(object["first_oom_kill"], "command", node.first_oom_kill().command());
    PutOomProcesses(object["first_oom_kill"], node.first_oom_kill());
  }
  return object;
}

void PutProvenance(Json& object, const v1::Run& run) {
  const v1::Provenance& provenance = run.provenance();
  Json& sources = object["sources"] = Json::object();
  for (const auto& [key, source] :
       {std::pair("cpu", provenance.cpu()), std::pair("memory", provenance.memory()),
        std::pair("io", provenance.io()), std::pair("commands", provenance.commands())}) {
    if (source != v1::SOURCE_UNSPECIFIED) sources[key] = SourceName(source);
  }
  for (const v1::Unanswered& each : run.unanswered())
    object["unanswered"].push_back({{"missing", each.missing()}, {"problem", each.problem()}});
  object["facts_inferred"] = run.facts_inferred();
}

void PutEnding(Json& object, const v1::Run& run) {
  object["outcome"] = Outcome(run);
  Put(object, "cancelled_by", run.facts().cancelled_by());
  Put(object, "output_path", run.facts().output_path());
  Put(object, "error_path", run.facts().error_path());
  Put(object, "last_cpu_time", CpuPattern(run).value_or(ActivityPattern()).last_time);
  Put(object, "last_write_time", WritePattern(run).value_or(ActivityPattern()).last_time);
}

Json CommandObject(const v1::Command& command) {
  Json object = {{"name", CommandName(command)}};
  if (!command.has_name()) object["unnamed"] = true;
  PutNumbers(object, command);
  object["cpu_seconds"] = Rounded(command.cpu_seconds());  // PutNumbers would leave out a 0.
  return object;
}

Json RankWorkObject(const v1::RankWork& group) {
  const auto rank = [](const v1::RankTime& time) -> Json {
    return {{"rank", time.number()},
            {"node", time.node()},
            {"work_seconds", Rounded(time.work_seconds())},
            {"mpi_seconds", Rounded(time.mpi_seconds())}};
  };
  return {{"group", group.group()},
          {"ranks", group.ranks()},
          {"work_seconds", Rounded(group.work_seconds())},
          {"mpi_seconds", Rounded(group.mpi_seconds())},
          {"busiest", rank(group.busiest())},
          {"idlest", rank(group.idlest())}};
}

Json TimelinePoints(const v1::Timeline& timeline) {
  struct Keys {
    v1::Quantity quantity;
    const char* level;
    const char* peak;
  };
  Json points = Json::array();
  for (const Keys& keys :
       {Keys{v1::QUANTITY_CPU, "cpus_busy", "cpus_busy_peak"},
        Keys{v1::QUANTITY_WAITING, "cpus_waiting", nullptr},
        Keys{v1::QUANTITY_MEMORY, "memory_used_bytes", "memory_peak_bytes"},
        Keys{v1::QUANTITY_READ, "read_bytes_per_second", "read_peak_bytes_per_second"},
        Keys{v1::QUANTITY_WRITE, "write_bytes_per_second", "write_peak_bytes_per_second"},
        Keys{v1::QUANTITY_GPU, "gpus_busy", nullptr}, Keys{v1::QUANTITY_POWER, "watts", nullptr},
        Keys{v1::QUANTITY_NETWORK, "network_bytes_per_second", nullptr},
        Keys{v1::QUANTITY_LUSTRE, "lustre_bytes_per_second", nullptr}}) {
    const auto number = [&keys](double value) {
      return keys.quantity == v1::QUANTITY_CPU || keys.quantity == v1::QUANTITY_WAITING ||
                     keys.quantity == v1::QUANTITY_GPU
                 ? Json(Rounded(value))
                 : Json(std::llround(value));
    };
    size_t index = 0;
    for (const TimelinePoint& point : PointsOf(timeline, keys.quantity)) {
      Json& object = points[index++];
      object["start_time"] = Rounded(point.time);
      object["seconds"] = Rounded(point.seconds);
      object[keys.level] = number(point.mean);
      if (keys.peak != nullptr) object[keys.peak] = number(point.peak);
    }
  }
  return points;
}

Json RunObject(const v1::Run& run, bool with_nodes) {
  Json object = JobObject(run);
  PutEnding(object, run);
  PutWhereabouts(object, run);
  PutProvenance(object, run);
  Json& nodes = object["nodes"] = Json::array();
  for (int i = 0; with_nodes && i < run.nodes_size(); ++i) {
    const v1::RunNode& node = run.nodes(i);
    nodes.push_back(run.from_accounting() ? Json{{"name", node.name()}} : NodeObject(run, node));
  }
  Json& steps = object["steps"] = Json::array();
  for (const v1::Step& step : run.steps()) {
    steps.push_back({{"name", step.name()}});
    PutNumbers(steps.back(), step);
  }
  Json& commands = object["commands"] = Json::array();
  for (const v1::Command& command : run.commands()) commands.push_back(CommandObject(command));
  for (const v1::Command& command : run.untracked().commands())
    object["untracked_commands"].push_back(CommandObject(command));
  for (const v1::RankWork& group : run.rank_work())
    object["rank_work"].push_back(RankWorkObject(group));
  PutPhases(object, run);
  for (const v1::Event& event : run.events()) object["events"].push_back(EventObject(event, run));
  object["timeline"] = TimelinePoints(run.timeline());
  for (const std::string& alias : run.aliases()) object["aliases"].push_back(alias);
  return object;
}

void PutProcesses(Json& object, const JobReport& report) {
  Json& processes = object["processes"] = Json::array();
  for (const JobProcess& shown : report.processes)
    PutProcess(processes.emplace_back(Json{{"job_id", shown.job_id}, {"node", shown.node}}),
               shown.process);
  PutMissingNodes(object, report);
}

Json ListedJobObject(const AssessedRun& shown) {
  Json object = JobObject(shown.run);
  Put(object, "grade", shown.assessment.grade());
  return object;
}

}  // namespace

Json SummaryObject(const AssessedRun& shown, bool with_nodes) {
  Json object = RunObject(shown.run, with_nodes);
  Put(object, "grade", shown.assessment.grade());
  PutNumbers(object, shown.assessment);
  if (shown.run.from_accounting() || shown.assessment.is_estimate())
    object["grade_is_estimate"] = true;
  Put(object, "verdict", shown.assessment.verdict());
  Put(object, "grade_reason", shown.assessment.reason());
  Put(object, "page_url", shown.assessment.page_url());
  Json& advice = object["advice"] = Json::array();
  for (const v1::Advice& each : shown.assessment.advice()) advice.push_back(AdviceObject(each));
  Json& earlier = object["earlier_attempts"] = Json::array();
  for (const v1::Run& run : shown.earlier_attempts) earlier.push_back(RunObject(run, with_nodes));
  return object;
}

std::string ProcessesJson(const JobReport& report) {
  Json object;
  PutProcesses(object, report);
  return Dump(object);
}

void WriteJobsJson(const JobReport& report, const AssessedRunReader& runs, const TextSink& out) {
  Json object = {{"jobs", nullptr}};
  PutShortfalls(object, report.shortfalls);
  WriteJson(object,
            {{"jobs", runs.size, [&runs](size_t i) { return ListedJobObject(*runs.at(i)); }}}, out);
}

void WriteSummaryJson(const JobReport& report, const AssessedRunReader& runs, const TextSink& out) {
  if (runs.size == 1 && report.waiting == 0 && report.missing_tasks.empty()) {
    Json object = SummaryObject(*runs.at(0));
    PutShortfalls(object, report.shortfalls);
    return out(Dump(object));
  }
  Json object = {{"job_id", report.typed_id}, {"runs", nullptr}};
  Put(object, "missing_tasks", report.missing_tasks);
  if (report.recommendation)
    object["recommendation"] = RecommendationObject(*report.recommendation);
  if (report.comparison) object["comparison"] = ComparisonObject(*report.comparison);
  if (!report.failed_tasks.empty()) object["failed_tasks"] = nullptr;
  PutShortfalls(object, report.shortfalls);
  const auto run = [&runs](size_t i) { return SummaryObject(*runs.at(i)); };
  const auto array = [&report](size_t i) { return FailedTasksObject(report.failed_tasks[i]); };
  WriteJson(object, {{"runs", runs.size, run}, {"failed_tasks", report.failed_tasks.size(), array}},
            out);
}

std::string FrameJson(const LiveSnapshot& snapshot) {
  Json object = {{"time", Rounded(snapshot.time)}};
  Json& jobs = object["jobs"] = Json::array();
  for (const AssessedRun& shown : snapshot.report.runs) jobs.push_back(ListedJobObject(shown));
  PutProcesses(object, snapshot.report);
  PutFrameProblems(object, snapshot);
  return Dump(object, -1);
}

}  // namespace jobtop
