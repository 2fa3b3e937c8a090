#include "views/json_objects.h"

#include <set>

#include "model/efficiency.h"
#include "model/events.h"
#include "model/report/event_text.h"
#include "model/report/labels.h"
#include "views/equipment.h"
#include "views/gpus.h"
#include "views/open_files.h"

namespace jobtop {
namespace {

// An empty list of missing nodes does not make a run whole, since a node can be missing whose name
// nobody knows.
void PutCompleteness(Json& object, const v1::Run& run) {
  object["missing_nodes"] = MissingNodes(run);
  Json& gaps = object["gaps"] = Json::array();
  for (const int gap : run.provenance().gaps()) gaps.push_back(GapName(static_cast<v1::Gap>(gap)));
  if (run.facts().hosts_incomplete()) gaps.push_back("nodes_unlisted");
  object["complete"] = IsComplete(run);
}

Json ThreadObject(const v1::Thread& thread) {
  Json object = {{"name", thread.name()}, {"state", thread.state()}, {"cpu_seconds", 0.0}};
  PutNumbers(object, thread);
  Put(object, "allowed_cpus", thread.allowed_cpus());
  Put(object, "wait_channel", thread.wait_channel());
  return object;
}

}  // namespace

void PutAllocation(Json& object, const v1::Resources& allocation) {
  if (allocation.has_cpus()) object["cpus"] = allocation.cpus();
  if (allocation.has_cores()) object["cores"] = allocation.cores();
  if (allocation.has_memory_bytes()) object["memory_limit_bytes"] = allocation.memory_bytes();
}

Json JobObject(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  Json object = {{"job_id", facts.display_id()}, {"raw_job_id", facts.job_id()}};
  Put(object, "user", OwnerName(facts));
  object["state"] = StateName(facts.state());
  Put(object, "reason", facts.reason());
  Put(object, "name", facts.name());
  Put(object, "scheduler", facts.scheduler());
  Put(object, "cluster", facts.cluster());
  Put(object, "queue", facts.queue());
  Put(object, "account", facts.account());
  Put(object, "node_list", NodeList(run));
  PutNumbers(object, facts);
  PutNumbers(object, run);  // The run's wall time replaces the scheduler's, which is coarser.
  PutAllocation(object, facts.allocation());
  PutNumbers(object, run.usage());
  Put(object, "cpu_efficiency", CpuEfficiency(run));
  Put(object, "core_efficiency", CoreEfficiency(run));
  Put(object, "memory_efficiency", MemoryEfficiency(run));
  PutNumbers(object, run.activity());
  PutNumbers(object, run.untracked(), "untracked_");
  PutEquipment(object, run.equipment(), run.wall_seconds());
  PutGpuUse(object, run);
  PutCompleteness(object, run);
  return object;
}

void PutProcess(Json& object, const v1::Process& process) {
  PutNumbers(object, process);
  if (process.has_uid()) object["user"] = CachedUserName(process.uid());
  Put(object, "state", process.state());
  Put(object, "step", process.step());
  object["login"] = process.login();
  object["name"] = process.name();
  object["command"] = CommandLabel(process);
  if (process.has_rank()) object["rank"] = process.rank().number();
  Put(object, "wait_channel", process.wait_channel());
  for (const v1::Thread& thread : process.thread_list())
    object["thread_list"].push_back(ThreadObject(thread));
  PutOpenFiles(object, process);
}

Json EventObject(const v1::Event& event, const v1::Run& run) {
  Json object = {{"kind", EventName(event.kind())}, {"ongoing", IsOngoing(event, run)}};
  PutNumbers(object, event);
  object["nodes"] = std::vector<std::string>(event.nodes().begin(), event.nodes().end());
  Put(object, "detail", event.detail());
  object["text"] = EventText(event, run);
  return object;
}

Json WarningObjects(const std::vector<LiveWarning>& warnings) {
  Json objects = Json::array();
  for (const LiveWarning& warning : warnings)
    objects.push_back({{"id", warning.id}, {"text", warning.text}});
  return objects;
}

void PutMissingNodes(Json& object, const JobReport& report) {
  std::set<std::string> missing;
  for (const AssessedRun& shown : report.runs) {
    for (const std::string& node : MissingNodes(shown.run)) missing.insert(node);
  }
  object["missing_nodes"] = missing;
}

void PutFrameProblems(Json& object, const LiveSnapshot& snapshot) {
  Json& stale = object["stale_nodes"] = Json::array();
  for (const auto& [node, silence] : snapshot.silences) {
    if (silence.age_seconds)
      stale.push_back({{"name", node}, {"age_seconds", Rounded(*silence.age_seconds)}});
  }
  object["warnings"] = WarningObjects(snapshot.warnings);
}

}  // namespace jobtop
