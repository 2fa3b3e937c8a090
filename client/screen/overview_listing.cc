#include "client/screen/overview_listing.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/screen/gauges.h"
#include "client/screen/header.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {
namespace {

constexpr Table::Align kToRight = Table::Align::kRight;

std::string Amount(std::optional<double> amount) {
  return amount ? absl::StrFormat("%.*f", *amount < 100 ? 1 : 0, *amount) : "";
}

std::string WholeAmount(double amount) { return absl::StrFormat("%.0f", amount); }

// "CPUs 1200 of 2000 allocated, 800 working". `total` is 0 if it is not known.
Line ShareLine(const char* label, uint64_t total, double held, double measured, double working) {
  Line line(label, Style::kBold);
  line.Add(absl::StrCat(" ", WholeAmount(held), total > 0 ? absl::StrCat(" of ", total) : "",
                        " allocated, ", Amount(working), " working"));
  if (held - measured >= 0.5) line.Add(", " + WholeAmount(held - measured) + " unknown");
  return line;
}

// The cells for CPUS, IDLE, GPUS and IDLE-GPUS. A mark says that some more may be idle.
void AddHoldingCells(const Holding& holding, std::vector<Line>& cells) {
  const auto idle = [](std::optional<double> amount, double held, double measured) {
    if (!amount) return Line("?", Style::kDim);
    const bool is_much = *amount >= 1 && *amount >= measured / 2;
    return Line((held - measured >= 0.5 ? ">" : "") + Amount(amount),
                is_much ? Style::kWarning : Style::kPlain);
  };
  const bool has_gpus = holding.gpus > 0;
  cells.insert(
      cells.end(),
      {WholeAmount(holding.cpus), idle(holding.idle_cores, holding.cpus, holding.measured_cpus),
       has_gpus ? absl::StrFormat("%.3g", holding.gpus) : "",
       has_gpus ? idle(holding.idle_gpus, holding.gpus, holding.measured_gpus) : Line()});
}

std::vector<Table::Column> WithHoldingColumns(std::vector<Table::Column> before,
                                              const std::vector<Table::Column>& after,
                                              const Overview& overview, v1::ProcessSort sort) {
  const bool is_by_waste = sort == v1::PROCESS_SORT_UNSPECIFIED;
  const bool lacks_gpus = !(overview.total.gpus > 0);
  before.insert(
      before.end(),
      {{.title = "CPUS", .align = kToRight, .sorted = sort == v1::PROCESS_SORT_CPU},
       {.title = "IDLE", .align = kToRight, .sorted = is_by_waste},
       {.title = "GPUS", .align = kToRight, .optional = lacks_gpus, .drop_order = 3},
       {.title = "IDLE-GPUS", .align = kToRight, .optional = lacks_gpus, .sorted = is_by_waste}});
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

std::vector<Line> StandingCells(const JobStanding& job, const v1::Run& run,
                                const Overview& overview) {
  const v1::Facts& facts = run.facts();
  std::vector<Line> cells = {Line(ShortJobId(facts), Style::kBold),
                             Line(OwnerName(facts)).CutTo(12), Line(facts.account()).CutTo(12),
                             Line(facts.queue()).CutTo(12)};
  AddHoldingCells(job.holding, cells);
  Line warnings;
  for (const LiveWarning& warning : job.warnings)
    warnings.Add(warnings.width() == 0 ? "" : "; ")
        .Add(warning.text, warning.is_severe ? Style::kBad : Style::kWarning);
  cells.insert(
      cells.end(),
      {ShortSize(run.activity().has_memory_used_bytes(), run.activity().memory_used_bytes()),
       ShortSize(facts.allocation().has_memory_bytes(), facts.allocation().memory_bytes()),
       run.has_wall_seconds() ? FormatClockTime(run.wall_seconds()) : "", overview.grade(run),
       Line(facts.name()).CutTo(16), warnings});
  return cells;
}

Listing JobRows(const LiveSnapshot& snapshot, const Overview& overview,
                const OverviewChoice& choice, size_t width) {
  const v1::ProcessSort sort = choice.query.sort();
  std::vector<Table::Column> columns =
      WithHoldingColumns({{.title = "JOBID", .sorted = sort == v1::PROCESS_SORT_PID},
                          {.title = "USER", .drop_order = snapshot.lists_all_users ? 0 : 8},
                          {.title = "ACCOUNT", .optional = true, .drop_order = 7},
                          {.title = "QUEUE", .optional = true, .drop_order = 6}},
                         {{.title = "MEM",
                           .align = kToRight,
                           .drop_order = 4,
                           .sorted = sort == v1::PROCESS_SORT_MEMORY},
                          {.title = "OF", .align = kToRight, .drop_order = 5},
                          {.title = "TIME",
                           .align = kToRight,
                           .drop_order = 2,
                           .sorted = sort == v1::PROCESS_SORT_TIME},
                          {.title = "GRADE"},
                          {.title = "NAME", .drop_order = 1},
                          {.title = "WARNINGS", .min_width = 26}},
                         overview, sort);
  std::vector<const JobStanding*> jobs = ChosenJobs(snapshot, choice);
  Listing listing;
  listing.row_targets.reserve(jobs.size());
  for (const JobStanding* job : jobs)
    listing.row_targets.emplace_back(Focus{.kind = Focus::Kind::kJob, .run_index = job->run_index});
  listing.lay_out = [&snapshot, &overview, width, columns = std::move(columns),
                     jobs = std::move(jobs)](size_t first, size_t count) {
    Table table(columns, width < 100 ? 1 : 2);
    for (size_t i = first; i < jobs.size() && i - first < count; ++i)
      table.AddRow(StandingCells(*jobs[i], snapshot.report.runs[jobs[i]->run_index].run, overview));
    return Listing{.lines = table.Arrange(width), .is_cut = table.FullWidth() > width};
  };
  return listing;
}

Listing GroupRows(const LiveSnapshot& snapshot, const Overview& overview,
                  const OverviewChoice& choice, size_t width) {
  const std::string word = FoldWord(choice.fold);
  Table table(WithHoldingColumns(
      {{.title = absl::AsciiStrToUpper(word)}, {.title = "JOBS", .align = kToRight}},
      {{.title = "WARNED", .align = kToRight}, {.title = "WORKING"}}, overview,
      choice.query.sort()));
  Listing listing;
  for (const JobGroup& group : ChosenGroups(snapshot, choice)) {
    const std::string name = group.name.empty() ? "(none)" : group.name;
    std::vector<Line> cells = {Line(name, Style::kBold).CutTo(24), absl::StrCat(group.jobs)};
    AddHoldingCells(group.holding, cells);
    std::optional<double> share;
    if (group.holding.measured_cpus > 0)
      share = group.holding.working_cpus / group.holding.measured_cpus;
    cells.emplace_back(absl::StrCat(group.warned_jobs),
                       group.warned_jobs > 0 ? Style::kWarning : Style::kPlain);
    cells.push_back(Meter(share, 10, CpuStyle(share)).Add(" " + WholePercent(share)));
    table.AddRow(std::move(cells));
    listing.row_targets.emplace_back(
        Focus{.title = absl::StrCat("Jobs of ", word, " ", name), .group = group.name});
  }
  listing.lines = table.Arrange(width);
  listing.is_cut = table.FullWidth() > width;
  return listing;
}

}  // namespace

Lines OverviewHeader(const LiveSnapshot& snapshot, const Overview& overview, size_t width) {
  const auto warned = std::ranges::count_if(
      overview.jobs, [](const JobStanding& job) { return !job.warnings.empty(); });
  Line title(snapshot.list_title + ": ", Style::kBold);
  title.Add(absl::StrCat(overview.jobs.size(), " running, ", warned, " with warnings, ",
                         overview.waiting_jobs, " waiting"));
  const Holding& total = overview.total;
  const ClusterSize size = overview.size.value_or(ClusterSize());
  Lines lines = {title.AppendRight(ClockText(snapshot.time), width),
                 ShareLine("CPUs", size.cpus, total.cpus, total.measured_cpus, total.working_cpus)};
  if (size.gpus == 0 && !(total.gpus > 0)) return lines;
  const Line gpus = ShareLine("GPUs", size.gpus, total.gpus, total.measured_gpus,
                              total.measured_gpus - total.idle_gpus.value_or(0));
  if (lines.back().width() + 3 + gpus.width() > width) lines.emplace_back();
  lines.back().Add(lines.back().width() == 0 ? "" : "   ").Append(gpus);
  return lines;
}

Listing OverviewListing(const LiveSnapshot& snapshot, const Overview& overview,
                        const ViewState& state, size_t width) {
  const OverviewChoice choice = OverviewChoiceOf(state);
  const bool is_folded = choice.fold != OverviewFold::kNone && !choice.group;
  Listing listing = (is_folded ? GroupRows : JobRows)(snapshot, overview, choice, width);
  listing.note =
      choice.query.filter().empty() ? "No jobs are running." : "No job matches the filter.";
  return listing;
}

std::vector<LiveWarning> OverviewWarnings(const LiveSnapshot& snapshot, const ViewState& state) {
  constexpr size_t kMostWarnings = 100;
  std::vector<LiveWarning> warnings = snapshot.warnings;
  for (const JobStanding* job : ChosenJobs(snapshot, OverviewChoiceOf(state))) {
    if (warnings.size() >= kMostWarnings) break;
    const v1::Facts& facts = snapshot.report.runs[job->run_index].run.facts();
    for (const LiveWarning& warning : job->warnings)
      warnings.emplace_back(warning).text.insert(0, JobTitle(ShortJobId(facts), facts, 24) + ": ");
  }
  return warnings;
}

}  // namespace jobtop
