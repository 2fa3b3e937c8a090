#include "views/summary_tables.h"

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {
namespace {

constexpr int kMaxCommandRows = 20;
constexpr Table::Align kToRight = Table::Align::kRight;

}  // namespace

std::string NodeTable(const v1::Run& run) {
  Table table({{.title = "NODE"},
               {.title = "CPUS", .align = kToRight},
               {.title = "CPU TIME", .align = kToRight},
               {.title = "EFFICIENCY", .align = kToRight},
               {.title = "WAITING", .align = kToRight, .optional = true},
               {.title = "MEMORY PEAK", .align = kToRight},
               {.title = "OF", .align = kToRight},
               {.title = "STATUS"}});
  const bool waits = WaitsNoticeably(run.usage(), run.activity());
  for (const v1::RunNode& node : run.nodes()) {
    const std::optional<CpuProfile> profile = CpuProfileOf(node.usage());
    const v1::Usage& usage = node.usage();
    const v1::Resources& share = node.allocation();
    table.AddRow({node.name(), share.has_cpus() ? absl::StrCat(share.cpus()) : "",
                  usage.has_cpu_seconds() ? FormatDuration(usage.cpu_seconds()) : "",
                  Percent(CpuEfficiency(run, node)),
                  waits && profile ? Percent(profile->waiting()) : "",
                  usage.has_memory_peak_bytes() ? Bytes(usage.memory_peak_bytes()) : "",
                  share.has_memory_bytes() ? Bytes(share.memory_bytes()) : "",
                  NodeStatusName(node.status())});
  }
  return run.nodes().empty() ? "" : table.Render(SIZE_MAX);
}

std::string StepTable(const v1::Run& run) {
  Table table({{.title = "STEP"}, {.title = "START"}, {.title = "TIME", .align = kToRight}});
  for (const v1::Step& step : run.steps()) {
    // A step that passed between two samples ends as it starts.
    const double seconds = step.end_time() - step.start_time();
    const std::string time = seconds > 0 ? FormatDuration(seconds) : "";
    table.AddRow(
        {step.name(), FormatLocalTime(step.start_time()), step.has_end_time() ? time : "running"});
  }
  return run.steps().empty() ? "" : table.Render(SIZE_MAX);
}

std::string CommandsTable(const v1::Run& run) {
  Table table({{.title = "COMMAND"},
               {.title = "COUNT", .align = kToRight},
               {.title = "CPU TIME", .align = kToRight},
               {.title = "MEMORY PEAK", .align = kToRight}});
  const auto add = [&table](const v1::Command& row) {
    const std::string name = CommandName(row);
    table.AddRow({name.empty() ? "\"\"" : name, row.has_count() ? absl::StrCat(row.count()) : "",
                  FormatDuration(row.cpu_seconds()),
                  row.has_memory_peak_bytes() ? Bytes(row.memory_peak_bytes()) : ""});
  };
  v1::Command rest;
  int shown = 0;
  for (const v1::Command& row : run.commands()) {
    if (row.has_name() && shown++ < kMaxCommandRows) {
      add(row);
    } else {
      rest.set_cpu_seconds(rest.cpu_seconds() + row.cpu_seconds());
    }
  }
  if (rest.cpu_seconds() >= 0.005) add(rest);
  return shown > 0 ? table.Render(SIZE_MAX) : "";
}

}  // namespace jobtop
