#include "views/overview_json.h"

#include "views/json_objects.h"

namespace jobtop {
namespace {

void PutHolding(Json& object, const Holding& holding) {
  object["cpus"] = Rounded(holding.cpus);
  object["measured_cpus"] = Rounded(holding.measured_cpus);
  object["working_cpus"] = Rounded(holding.working_cpus);
  object["gpu_count"] = Rounded(holding.gpus);
  Put(object, "idle_cores", holding.idle_cores);
  Put(object, "idle_gpus", holding.idle_gpus);
}

}  // namespace

Json OverviewTotals(const LiveSnapshot& snapshot, const Overview& overview) {
  Json object = {{"time", Rounded(snapshot.time)}, {"all_users", snapshot.lists_all_users}};
  if (overview.size)
    object["cluster"] = {{"cpus", overview.size->cpus}, {"gpu_count", overview.size->gpus}};
  object["total"] = {{"jobs", overview.jobs.size()}, {"waiting_jobs", overview.waiting_jobs}};
  PutHolding(object["total"], overview.total);
  return object;
}

Json GroupObjects(const LiveSnapshot& snapshot, const OverviewChoice& choice) {
  Json rows = Json::array();
  for (const JobGroup& group : ChosenGroups(snapshot, choice)) {
    rows.push_back(
        {{"name", group.name}, {"jobs", group.jobs}, {"warned_jobs", group.warned_jobs}});
    PutHolding(rows.back(), group.holding);
  }
  return rows;
}

std::string OverviewJson(const LiveSnapshot& snapshot, const Overview& overview,
                         const OverviewChoice& choice) {
  Json object = OverviewTotals(snapshot, overview);
  Json jobs = Json::array();
  for (const JobStanding* job : ChosenJobs(snapshot, choice)) {
    const v1::Run& run = snapshot.report.runs[job->run_index].run;
    Json& entry = jobs.emplace_back(JobObject(run));
    Put(entry, "grade", overview.grade(run));
    Put(entry, "idle_cores", job->holding.idle_cores);
    Put(entry, "idle_gpus", job->holding.idle_gpus);
    entry["warnings"] = WarningObjects(job->warnings);
  }
  PutMissingNodes(object, snapshot.report);
  PutFrameProblems(object, snapshot);
  if (choice.fold != OverviewFold::kNone) object["rows"] = GroupObjects(snapshot, choice);
  object["jobs"] = std::move(jobs);
  return Dump(object, -1);
}

}  // namespace jobtop
