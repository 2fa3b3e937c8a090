#include "views/usage_figures.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "accounting/usage_tally.h"
#include "model/waste.h"

namespace jobtop {
namespace {

std::optional<double> SumOver(const v1::UsageRow& row, uint64_t left_out, double sum) {
  return IfKnown(left_out == 0 || left_out < row.runs(), sum);
}

}  // namespace

std::string GroupingWord(const v1::UsageQuery& query) {
  const std::string& name = v1::UsageGrouping_Name(query.grouping());
  if (query.grouping() == v1::USAGE_GROUPING_UNSPECIFIED || name.empty()) return "user";
  return absl::AsciiStrToLower(absl::StripPrefix(name, "USAGE_GROUPING_"));
}

std::vector<const v1::UsageRow*> RankedRows(const ShownUsage& usage) {
  std::vector<const v1::UsageRow*> rows;
  for (const v1::UsageRow& row : usage.report.rows()) rows.push_back(&row);
  if (usage.waste)
    std::ranges::stable_sort(rows, std::greater(), [](const v1::UsageRow* row) {
      return std::pair(row->idle_core_seconds() + kCoresOfGpu * row->idle_gpu_seconds(),
                       row->unused_memory_byte_seconds());
    });
  return rows;
}

KnownSums::KnownSums(const v1::UsageRow& row)
    : cpu_seconds(SumOver(row, row.runs_without_cpu_time(), row.cpu_seconds())),
      core_seconds(SumOver(row, row.runs_without_core_time(), row.core_seconds())),
      node_seconds(SumOver(row, row.runs_without_node_time(), row.node_seconds())),
      wall_seconds(SumOver(row, row.runs_without_wall_time(), row.wall_seconds())),
      idle_core_seconds(
          IfKnown(row.has_cpu_efficiency() || core_seconds == 0.0, row.idle_core_seconds())),
      unused_memory_byte_seconds(
          SumOver(row, row.runs_without_memory(), row.unused_memory_byte_seconds())),
      gpu_seconds(SumOver(row, row.runs_without_gpu_time(), row.gpu_seconds())) {}

bool IsImpossible(const v1::UsageJob& job) {
  return job.has_cpu_efficiency() && job.cpus() > 0 &&
         IsImpossibleEfficiency(job.cpu_seconds() / ((job.wall_seconds() + 1) * job.cpus()));
}

}  // namespace jobtop
