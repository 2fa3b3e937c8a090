#include "views/kinds.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "views/csv.h"
#include "views/json_values.h"
#include "views/spread_text.h"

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
  return text;
}

}  // namespace

std::string KindsText(const KindReports& kinds) {
  if (kinds.empty()) return "No job has ended in that time.\n";
  return absl::StrJoin(kinds, "\n", [](std::string* out, const KindReports::value_type& entry) {
    const auto& [kind, report] = entry;
    absl::StrAppend(out, "== ", EscapeForTerminal(kind.name.empty() ? "(no name)" : kind.name),
                    kind.work_dir.empty() ? "" : " in " + EscapeForTerminal(kind.work_dir), "\n",
                    SpreadText(report), "As values: ", PlainValues(report.recommended), "\n");
  });
}

std::string KindsCsv(const KindReports& kinds) {
  std::string text =
      "name,work_dir,jobs,nodes,cpus_per_node,memory_per_node_bytes,time_limit_seconds\n";
  for (const auto& [kind, report] : kinds) {
    const Ask& ask = report.recommended;
    CsvRow row;
    row.Text(kind.name)
        .Text(kind.work_dir)
        .Number(static_cast<double>(report.runs.size()))
        .Number(ask.nodes)
        .Number(ask.cpus_per_node);
    text += row.Number(IfSet(ask.memory_bytes)).Number(IfSet(ask.seconds)).Finish();
  }
  return text;
}

std::string KindsJson(const KindReports& kinds) {
  Json object = {{"kinds", Json::array()}};
  for (const auto& [kind, report] : kinds) {
    const Ask& ask = report.recommended;
    Json entry = {{"name", kind.name},
                  {"jobs", report.runs.size()},
                  {"nodes", ask.nodes},
                  {"cpus_per_node", ask.cpus_per_node}};
    Put(entry, "work_dir", kind.work_dir);
    if (ask.memory_bytes > 0) entry["memory_per_node_bytes"] = std::llround(ask.memory_bytes);
    Put(entry, "time_limit_seconds", IfSet(ask.seconds));
    if (report.recommendation) entry["recommendation"] = AdviceObject(*report.recommendation);
    for (const ShownRun& shown : report.runs)
      entry["job_ids"].push_back(shown.run.facts().display_id());
    object["kinds"].push_back(std::move(entry));
  }
  return Dump(object);
}

}  // namespace jobtop
