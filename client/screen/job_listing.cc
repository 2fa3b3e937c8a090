#include "client/screen/job_listing.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/screen/gauges.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/job_states.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {
namespace {

bool JobMatches(const v1::Facts& facts, const std::string& filter) {
  const std::string text = absl::StrCat(facts.display_id(), " ", OwnerName(facts), " ",
                                        StateWords(facts.state()), " ", facts.name());
  return absl::StrContains(absl::AsciiStrToLower(text), absl::AsciiStrToLower(filter));
}

// The job with the lowest key comes first. By default the running jobs come first, in the
// scheduler's order.
double SortKeyOfJob(const v1::Run& run, v1::ProcessSort sort) {
  switch (sort) {
    case v1::PROCESS_SORT_CPU:
      return -CpuEfficiency(run).value_or(-1);
    case v1::PROCESS_SORT_MEMORY:
      return -static_cast<double>(run.usage().memory_peak_bytes());
    case v1::PROCESS_SORT_TIME:
      return -run.wall_seconds();
    default:
      return run.facts().state() == v1::JOB_STATE_RUNNING ? 0 : 1;
  }
}

Line JobStateCell(v1::JobState state) {
  if (state == v1::JOB_STATE_RUNNING) return {StateWords(state), Style::kGood};
  return {StateWords(state), FailedOrWasStopped(state) ? Style::kBad : Style::kDim};
}

std::vector<Line> JobCells(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const v1::Resources& allocation = facts.allocation();

  const std::optional<double> efficiency = CpuEfficiency(run);
  const CpuProfile profile = CpuProfileOf(run.usage()).value_or(CpuProfile());
  const std::vector<std::string> nodes = NodeNames(run);
  const bool waits = facts.state() == v1::JOB_STATE_PENDING && !facts.reason().empty();
  return {Line(ShortJobId(facts), Style::kBold),
          Line(OwnerName(facts)).CutTo(12),
          JobStateCell(facts.state()),
          run.has_wall_seconds() ? FormatClockTime(run.wall_seconds()) : "",
          facts.has_time_limit_seconds() ? FormatClockTime(facts.time_limit_seconds()) : "",
          allocation.has_cpus() ? absl::StrCat(allocation.cpus()) : "",
          run.activity().has_cpu_percent()
              ? absl::StrFormat("%.1f", run.activity().cpu_percent() / 100)
              : "",
          efficiency ? Meter(efficiency, 8, CpuStyle(efficiency),
                             *efficiency * profile.waiting() * profile.coverage)
                     : Line(" "),
          WholePercent(efficiency),
          ShortSize(run.usage().has_memory_peak_bytes(), run.usage().memory_peak_bytes()),
          ShortSize(allocation.has_memory_bytes(), allocation.memory_bytes()),
          Line(waits ? "(" + facts.reason() + ")" : BriefNodeList(nodes)).CutTo(20),
          facts.name()};
}

}  // namespace

Listing JobListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  const std::vector<AssessedRun>& runs = snapshot.report.runs;
  const v1::ProcessSort sort = state.query.sort();
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (JobMatches(runs[i].run.facts(), state.query.filter()))
      order.emplace_back(SortKeyOfJob(runs[i].run, sort), i);
  }
  std::ranges::sort(order);
  if (state.query.reverse()) std::ranges::reverse(order);
  if (state.query.limit() > 0 && order.size() > state.query.limit())
    order.resize(state.query.limit());

  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID"},
               {.title = "USER", .drop_order = snapshot.lists_all_users ? 1 : 7},
               {.title = "STATE"},
               {.title = "TIME", .align = kRight, .sorted = sort == v1::PROCESS_SORT_TIME},
               {.title = "OF", .align = kRight, .drop_order = 6},
               {.title = "CPUS", .align = kRight},
               {.title = "BUSY", .align = kRight, .drop_order = 3},
               {.title = " ", .optional = true, .drop_order = 5},
               {.title = "CPU-EFF", .align = kRight, .sorted = sort == v1::PROCESS_SORT_CPU},
               {.title = "PEAK", .align = kRight, .sorted = sort == v1::PROCESS_SORT_MEMORY},
               {.title = "LIMIT", .align = kRight, .drop_order = 2},
               {.title = "NODES", .drop_order = 4},
               {.title = "NAME", .min_width = 10}},
              width < 100 ? 1 : 2);
  Listing listing{.note = runs.empty() ? "No jobs are running or waiting."
                                       : "No job matches the filter."};
  for (const auto& [key, index] : order) {
    const v1::Run& run = runs[index].run;
    table.AddRow(JobCells(run));
    listing.row_targets.push_back(
        run.facts().has_task_count()
            ? std::nullopt
            : std::optional(Focus{.kind = Focus::Kind::kJob, .run_index = index}));
  }
  listing.lines = table.Arrange(width);
  listing.is_cut = table.FullWidth() > width;
  return listing;
}

}  // namespace jobtop
