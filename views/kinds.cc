#include "views/kinds.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "views/csv.h"
#include "views/json_values.h"
#include "views/several_runs_json.h"
#include "views/several_runs_text.h"
#include "views/shortfalls.h"

namespace jobtop {
namespace {

std::optional<double> IfSet(double value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

std::string PlainValues(const ResourceRequest& suggested) {
  std::string text = absl::StrCat("nodes=", suggested.nodes, " cpus=", suggested.cpus_per_node);
  if (suggested.memory_bytes > 0)
    absl::StrAppend(&text, " mem_mb=", std::llround(std::ceil(suggested.memory_bytes / kMiB)));
  if (suggested.seconds > 0)
    absl::StrAppend(&text, " minutes=", std::llround(std::ceil(suggested.seconds / 60)));
  if (suggested.java_heap_bytes > 0)
    absl::StrAppend(&text,
                    " java_xmx_mb=", std::llround(std::ceil(suggested.java_heap_bytes / kMiB)));
  return text;
}

// The request that is recommended, or one of all zeros if there is none.
ResourceRequest SuggestedFor(const JobReport& report) {
  return report.recommendation ? report.recommendation->suggested.value_or(ResourceRequest())
                               : ResourceRequest();
}

Json KindObject(const KindReport& each) {
  const auto& [kind, report, runs] = each;
  const ResourceRequest suggested = SuggestedFor(report);
  Json entry = {{"name", kind.name}, {"jobs", runs.size}};
  if (suggested.nodes > 0)
    entry.update({{"nodes", suggested.nodes}, {"cpus_per_node", suggested.cpus_per_node}});
  Put(entry, "work_dir", kind.work_dir);
  Put(entry, "user", kind.user);
  if (suggested.memory_bytes > 0)
    entry["memory_per_node_bytes"] = std::llround(suggested.memory_bytes);
  if (suggested.java_heap_bytes > 0)
    entry["java_heap_bytes"] = std::llround(suggested.java_heap_bytes);
  Put(entry, "time_limit_seconds", IfSet(suggested.seconds));
  if (report.recommendation) entry["recommendation"] = RecommendationObject(*report.recommendation);
  for (const FailedTasks& array : report.failed_tasks)
    entry["failed_tasks"].push_back(FailedTasksObject(array));
  Json& ids = entry["job_ids"];
  runs.ForEach([&ids](const AssessedRun& shown) { ids.push_back(shown.run.facts().display_id()); });
  return entry;
}

}  // namespace

void WriteKindsText(const ShownKinds& shown, const TextSink& out) {
  if (shown.kinds.size == 0) return out("No job has ended in that time.\n");
  const char* gap = "";
  shown.kinds.ForEach([&](const KindReport& each) {
    const auto& [kind, report, runs] = each;
    const ResourceRequest suggested = SuggestedFor(report);
    const std::string title =
        absl::StrCat(kind.name.empty() ? "(no name)" : kind.name,
                     shown.has_one_user || kind.user.empty() ? "" : " of " + kind.user,
                     kind.work_dir.empty() ? "" : " in " + kind.work_dir);
    out(absl::StrCat(
        std::exchange(gap, "\n"), "== ", EscapeForTerminal(title), "\n",
        SeveralRunsText(report, runs),
        suggested.nodes > 0 ? "For a workflow manager: " + PlainValues(suggested) + "\n" : ""));
  });
}

void WriteKindsCsv(const ShownKinds& shown, const TextSink& out) {
  out("name,work_dir,jobs,nodes,cpus_per_node,memory_per_node_bytes,time_limit_seconds,user,"
      "left_out_jobs,is_guess,java_heap_bytes\n");
  shown.kinds.ForEach([&out](const KindReport& each) {
    const auto& [kind, report, runs] = each;
    const ResourceRequest suggested = SuggestedFor(report);
    const Recommendation recommendation = report.recommendation.value_or(Recommendation());
    CsvRow row;
    row.Text(kind.name)
        .Text(kind.work_dir)
        .Number(static_cast<double>(runs.size))
        .Number(IfSet(suggested.nodes))
        .Number(IfSet(suggested.cpus_per_node))
        .Number(IfSet(suggested.memory_bytes))
        .Number(IfSet(suggested.seconds))
        .Text(kind.user)
        .Number(static_cast<double>(recommendation.CountLeftOut()))
        .Text(recommendation.is_guess ? "true" : "false")
        .Number(IfSet(suggested.java_heap_bytes));
    out(row.Finish());
  });
}

void WriteKindsJson(const ShownKinds& shown, const TextSink& out) {
  Json object = {{"kinds", nullptr}};
  PutShortfalls(object, shown.shortfalls);
  const auto kind = [&shown](size_t index) { return KindObject(*shown.kinds.at(index)); };
  WriteJson(object, {{"kinds", shown.kinds.size, kind}}, out);
}

}  // namespace jobtop
