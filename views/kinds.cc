#include "views/kinds.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "views/csv.h"
#include "views/json_values.h"
#include "views/several_runs_json.h"
#include "views/several_runs_text.h"

namespace jobtop {
namespace {

std::optional<double> IfSet(double value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

std::string PlainValues(const Ask& ask) {
  std::string text = absl::StrCat("nodes=", ask.nodes, " cpus=", ask.cpus_per_node);
  if (ask.memory_bytes > 0)
    absl::StrAppend(&text, " mem_mb=", std::llround(std::ceil(ask.memory_bytes / kMiB)));
  if (ask.seconds > 0)
    absl::StrAppend(&text, " minutes=", std::llround(std::ceil(ask.seconds / 60)));
  if (ask.java_heap_bytes > 0)
    absl::StrAppend(&text, " java_xmx_mb=", std::llround(std::ceil(ask.java_heap_bytes / kMiB)));
  return text;
}

// The request that is recommended, or one of all zeros if there is none.
Ask SuggestedFor(const JobReport& report) {
  return report.recommendation ? report.recommendation->ask.value_or(Ask()) : Ask();
}

}  // namespace

std::string KindsText(const KindReports& kinds) {
  if (kinds.empty()) return "No job has ended in that time.\n";
  const bool has_one_user = std::ranges::all_of(
      kinds, [&kinds](const auto& each) { return each.first.user == kinds.begin()->first.user; });
  std::vector<std::string> texts;
  for (const auto& [kind, report] : kinds) {
    const Ask ask = SuggestedFor(report);
    const std::string title =
        absl::StrCat(kind.name.empty() ? "(no name)" : kind.name,
                     has_one_user || kind.user.empty() ? "" : " of " + kind.user,
                     kind.work_dir.empty() ? "" : " in " + kind.work_dir);
    texts.push_back(
        absl::StrCat("== ", EscapeForTerminal(title), "\n", SeveralRunsText(report),
                     ask.nodes > 0 ? "For a workflow manager: " + PlainValues(ask) + "\n" : ""));
  }
  return absl::StrJoin(texts, "\n");
}

std::string KindsCsv(const KindReports& kinds) {
  std::string text =
      "name,work_dir,jobs,nodes,cpus_per_node,memory_per_node_bytes,time_limit_seconds,user,"
      "left_out_jobs,is_guess,java_heap_bytes\n";
  for (const auto& [kind, report] : kinds) {
    const Ask ask = SuggestedFor(report);
    const Recommendation recommendation = report.recommendation.value_or(Recommendation());
    CsvRow row;
    row.Text(kind.name)
        .Text(kind.work_dir)
        .Number(static_cast<double>(report.runs.size()))
        .Number(IfSet(ask.nodes))
        .Number(IfSet(ask.cpus_per_node))
        .Number(IfSet(ask.memory_bytes))
        .Number(IfSet(ask.seconds))
        .Text(kind.user)
        .Number(static_cast<double>(recommendation.CountLeftOut()))
        .Text(recommendation.is_guess ? "true" : "false")
        .Number(IfSet(ask.java_heap_bytes));
    text += row.Finish();
  }
  return text;
}

std::string KindsJson(const KindReports& kinds) {
  Json object = {{"kinds", Json::array()}};
  for (const auto& [kind, report] : kinds) {
    const Ask ask = SuggestedFor(report);
    Json entry = {{"name", kind.name}, {"jobs", report.runs.size()}};
    if (ask.nodes > 0) entry.update({{"nodes", ask.nodes}, {"cpus_per_node", ask.cpus_per_node}});
    Put(entry, "work_dir", kind.work_dir);
    Put(entry, "user", kind.user);
    if (ask.memory_bytes > 0) entry["memory_per_node_bytes"] = std::llround(ask.memory_bytes);
    if (ask.java_heap_bytes > 0) entry["java_heap_bytes"] = std::llround(ask.java_heap_bytes);
    Put(entry, "time_limit_seconds", IfSet(ask.seconds));
    PutSeveralRuns(entry, report);
    for (const ShownRun& shown : report.runs)
      entry["job_ids"].push_back(shown.run.facts().display_id());
    object["kinds"].push_back(std::move(entry));
  }
  return Dump(object);
}

}  // namespace jobtop
