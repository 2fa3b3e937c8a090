// A usage report as text. usage_data.cc has the formats for programs.
#include "views/usage.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "views/table.h"
#include "views/usage_columns.h"

namespace jobtop {
namespace {

// Says which sums leave out some runs, but not all. A sum that leaves out all is shown as unknown.
void AddGapNotes(const v1::UsageRow& total, std::vector<std::string>& notes) {
  for (const auto& [figure, count] :
       {std::pair("CPU time", total.runs_without_cpu_time()),
        std::pair("run time or the number of CPUs", total.runs_without_core_time())}) {
    if (count > 0 && count < total.runs())
      notes.push_back(absl::StrCat("The ", figure, " is unknown for ", count, " of the ",
                                   total.runs(), " runs, which the sums leave out."));
  }
}

}  // namespace

std::string UsageHeading(const ShownUsage& usage) {
  const v1::UsageReport& report = usage.report;
  std::string jobs =
      FormatCount(report.total().jobs(), "job") + (usage.only_own ? " of yours" : "");
  if (!report.has_first_end_time()) return jobs;
  const std::string first = FormatLocalTime(report.first_end_time()).substr(0, 10);
  const std::string last = FormatLocalTime(report.last_end_time()).substr(0, 10);
  return first == last ? absl::StrCat(jobs, " that ended on ", first)
                       : absl::StrCat(jobs, " that ended from ", first, " to ", last);
}

std::vector<std::string> UsageNotes(const ShownUsage& usage) {
  std::vector<std::string> notes;
  AddGapNotes(usage.report.total(), notes);
  const v1::UsageGrouping grouping =
      usage.query.list_jobs() ? v1::USAGE_GROUPING_UNSPECIFIED : usage.query.grouping();
  if (grouping == v1::USAGE_GROUPING_COMMAND)
    notes.emplace_back(
        "Each job's use is split among its commands by their CPU time, so a job can count in "
        "several "
        "rows.");
  if (grouping == v1::USAGE_GROUPING_NODE)
    notes.emplace_back(
        "A job counts in the row of each of its nodes. Where only its totals are known, as in a "
        "scheduler's files, they are spread evenly over its CPUs.");
  if (usage.query.estimate_from_first_node())
    notes.emplace_back(
        "CPU time is an estimate: each job's, times its nodes. EFCY is that over wall time times "
        "nodes.");
  if (usage.report.total().has_idle_gpu_seconds())
    notes.emplace_back(
        "The use of GPUs is an estimate wherever their SM activity is unknown. In a scheduler's "
        "files, a GPU counts as used whenever it ran any kernel.");
  if (const uint64_t runs = usage.report.total().impossible_runs(); runs > 0)
    notes.push_back(absl::StrCat("! ", FormatCount(runs, "run"),
                                 " used more CPU time than the allocation can give: with CPUs that "
                                 "were not asked for, or by a fault in the record."));
  return notes;
}

void WriteUsageText(const ShownUsage& usage, const TextSink& out) {
  constexpr size_t kWidth = 80;
  const UsageTable table = TableOfUsage(usage);
  std::vector<Table::Column> columns;
  size_t longest_title = 0;
  for (const UsageColumn& column : table.columns) {
    columns.push_back({.title = column.title,
                       .align = column.is_text ? Table::Align::kLeft : Table::Align::kRight});
    if (!column.legend.empty()) longest_title = std::max(longest_title, column.title.size());
  }
  out(UsageHeading(usage) + "\n\n");
  const auto row = [&table](size_t index) {
    std::vector<Line> cells;
    cells.reserve(table.columns.size());
    for (const UsageColumn& column : table.columns) cells.emplace_back(column.cell(index));
    return cells;
  };
  Table(columns).Write(table.rows, row, SIZE_MAX, out);
  out("\n");
  for (const UsageColumn& column : table.columns) {
    if (!column.legend.empty())
      out(PlainText(Wrap(Line(column.title).PadTo(longest_title + 2), column.legend, kWidth)));
  }
  out("A dash stands for a figure that is unknown.\n");
  for (const std::string& note : UsageNotes(usage)) out("\n" + PlainText(Wrap("", note, kWidth)));
}

}  // namespace jobtop
