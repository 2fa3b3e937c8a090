#include "client/screen/header.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/screen/equipment_panel.h"
#include "client/screen/gauges.h"
#include "common/text.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/merge.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/timeline_digest.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr size_t kLabelColumns = 5;
constexpr size_t kShareColumns = 5;
constexpr size_t kRemarkColumns = 13;
constexpr size_t kNarrowestHistory = 12;

// One row of the header, before it is fitted to a width.
struct Gauge {
  const char* label;
  std::optional<double> share;
  double waiting_share = 0;  // The part of `share` that is only waiting.
  Style style = Style::kAccent;
  std::string amount;
  std::string remark;  // A figure for the whole run, such as its mean.
  bool has_meter = true;
  std::vector<TimelinePoint> history;
  Measure measure = Measure::kMean;
  double full = 0;
};

std::string Short(uint64_t bytes) { return FormatSizeShort(static_cast<double>(bytes)); }

std::string OfWhole(const std::string& amount, bool has_whole, const std::string& whole) {
  return has_whole ? absl::StrCat(amount, " of ", whole) : amount;
}

// Whether a current figure is known. Between steps a job may have no process on any node, and is
// then known to use nothing.
bool IsKnown(const v1::Run& run, bool has_figure) {
  return has_figure || (!run.has_activity() && HasAllNodes(run));
}

Gauge CpuGauge(const v1::Run& run) {
  // A node that has not answered must not count as idle, so its CPUs are left out.
  const uint32_t all_cpus = run.facts().allocation().cpus();
  const uint32_t cpus = HasAllNodes(run) ? all_cpus : MeasuredCpus(run).value_or(all_cpus);
  const bool is_known = IsKnown(run, run.activity().has_cpu_percent());
  const double busy = run.activity().cpu_percent() / 100;
  const std::optional<double> efficiency = CpuEfficiency(run);
  Gauge gauge{.label = "CPU",
              .history = PointsOf(run.timeline(), v1::QUANTITY_CPU),
              .full = std::max(cpus, 1U) * 1.0};
  if (is_known && cpus > 0) {
    gauge.share = busy / cpus;
    gauge.waiting_share = WaitingCpus(run.activity()) / cpus;
  }
  gauge.style = CpuStyle(gauge.share);
  gauge.amount = OfWhole(is_known ? absl::StrFormat("%.*f", busy < 100 ? 1 : 0, busy) : "?",
                         cpus > 0, absl::StrCat(cpus)) +
                 " busy";
  if (efficiency) gauge.remark = "mean " + WholePercent(efficiency);
  return gauge;
}

// Names the kind of waiting that now takes the most CPU time.
const char* MainKindOfWaiting(const v1::Activity& now) {
  if (now.mpi_percent() >= std::max(now.openmp_wait_percent(), now.gpu_wait_percent()))
    return " in MPI";
  return now.openmp_wait_percent() >= now.gpu_wait_percent() ? " in OpenMP" : " for GPUs";
}

// Shows the part of the CPU gauge that is only waiting, on the same scale.
Gauge WaitingGauge(const v1::Run& run, const Gauge& cpu) {
  const v1::Activity& now = run.activity();
  const double waiting = WaitingCpus(now);
  Gauge gauge{.label = "Wait",
              .amount = "?",
              .history = PointsOf(run.timeline(), v1::QUANTITY_WAITING),
              .full = cpu.full};
  if (IsKnown(run, now.has_mpi_percent())) {
    if (cpu.share) gauge.share = gauge.waiting_share = cpu.waiting_share;
    gauge.amount = absl::StrFormat("%.*f%s", waiting < 100 ? 1 : 0, waiting,
                                   waiting > 0 ? MainKindOfWaiting(now) : "");
  }
  const std::optional<CpuProfile> profile = CpuProfileOf(run.usage());
  const std::optional<double> efficiency = CpuEfficiency(run);
  if (profile && profile->is_reliable() && efficiency && !cpu.remark.empty())
    gauge.remark = "mean " + WholePercent(*efficiency * profile->waiting());
  return gauge;
}

Gauge MemoryGauge(const v1::Run& run) {
  const uint64_t limit = run.facts().allocation().memory_bytes();
  const bool is_known = IsKnown(run, run.activity().has_memory_used_bytes());
  const uint64_t used = run.activity().memory_used_bytes();
  Gauge gauge{.label = "Mem",
              .history = PointsOf(run.timeline(), v1::QUANTITY_MEMORY),
              .measure = Measure::kPeak,
              .full = static_cast<double>(limit)};
  if (is_known && limit > 0) gauge.share = static_cast<double>(used) / gauge.full;
  gauge.style = MemoryStyle(gauge.share);
  gauge.amount = OfWhole(is_known ? Short(used) : "?", limit > 0, Short(limit));
  if (run.usage().has_memory_peak_bytes())
    gauge.remark = "peak " + Short(run.usage().memory_peak_bytes());
  return gauge;
}

Gauge IoGauge(const v1::Run& run) {
  const v1::Activity& now = run.activity();
  Gauge gauge{.label = "I/O", .amount = "?", .has_meter = false, .full = 64.0 * kKiB};
  if (IsKnown(run, now.has_read_bytes_per_second())) {
    gauge.amount = absl::StrFormat("read %-8s write %s", ByteRate(now.read_bytes_per_second()),
                                   ByteRate(now.write_bytes_per_second()));
  }

  for (const v1::Quantity quantity : {v1::QUANTITY_READ, v1::QUANTITY_WRITE}) {
    for (const TimelinePoint& point : PointsOf(run.timeline(), quantity))
      gauge.history.push_back(point);
  }
  const auto total = static_cast<double>(run.usage().read_bytes() + run.usage().write_bytes());
  if (run.usage().has_read_bytes()) gauge.remark = "total " + FormatSizeShort(total);
  return gauge;
}

Gauge TimeGauge(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const double elapsed = facts.has_wall_seconds() ? facts.wall_seconds() : run.wall_seconds();
  const double limit = facts.time_limit_seconds();
  Gauge gauge{.label = "Time",
              .amount = OfWhole(FormatClockTime(elapsed), limit > 0, FormatClockTime(limit))};
  if (limit > 0) {
    gauge.share = elapsed / limit;
    gauge.style = MemoryStyle(gauge.share);
    gauge.remark = RoughDuration(std::max(limit - elapsed, 0.0)) + " left";
  }
  return gauge;
}

// Nodes send their timelines at different times, so the sum is complete only up to the earliest
// end.
double EndOfHistory(const v1::Run& run) {
  double end = run.timeline().end_time();
  for (const v1::RunNode& node : run.nodes()) {
    if (node.has_activity()) end = std::min(end, EndOfTimeline(node).value_or(end));
  }
  return end;
}

Line TimeAxis(double start, double now, size_t columns) {
  const std::string text = BriefTime(start, now);
  Line axis(text.size() + 5 <= columns ? text + " " : "start ", Style::kDim);
  while (axis.width() + 4 < columns) axis.Add("─", Style::kDim);
  return axis.Add(" now", Style::kDim);
}

Lines Gauges(const LiveSnapshot& snapshot, const v1::Run& run, size_t width) {
  std::vector<Gauge> gauges = {CpuGauge(run), MemoryGauge(run), IoGauge(run), TimeGauge(run)};
  // A silent node's CPU time stands still while the clock runs on, which would make the mean too
  // low.
  if (!snapshot.silences.empty()) gauges.front().remark.clear();
  if (WaitsNoticeably(run.usage(), run.activity()))
    gauges.insert(gauges.begin() + 1, WaitingGauge(run, gauges.front()));
  const size_t meter_columns = std::clamp<size_t>(width / 6, 5, 30);
  size_t amount_columns = 0;
  for (const Gauge& gauge : gauges) {
    if (gauge.has_meter) amount_columns = std::max(amount_columns, gauge.amount.size());
  }
  const size_t history_start =
      kLabelColumns + std::max<size_t>(meter_columns + kShareColumns + 2 + amount_columns, 28) + 2;
  const size_t history_columns =
      std::min<size_t>(Excess(width, history_start + kRemarkColumns + 1), kMaxTimelineBuckets);
  const double start = run.timeline().start_time();
  const double end = EndOfHistory(run);
  const bool has_history = history_columns >= kNarrowestHistory;

  Lines lines;
  for (const Gauge& gauge : gauges) {
    Line& line = lines.emplace_back(gauge.label, Style::kBold).PadTo(kLabelColumns);
    if (gauge.has_meter) {
      line.Append(Meter(gauge.share, meter_columns, gauge.style, gauge.waiting_share));
      line.Add(absl::StrFormat("%*s  ", kShareColumns, WholePercent(gauge.share)), Style::kBold);
    }
    line.Add(gauge.amount).PadTo(history_start);
    if (has_history && end > start) {
      line.Append(&gauge == &gauges.back() ? TimeAxis(start, snapshot.time, history_columns)
                                           : Sparkline(Resample(gauge.history, start, end,
                                                                history_columns, gauge.measure),
                                                       gauge.full, Style::kAccent));
    }
    line.PadTo(has_history ? history_start + history_columns + 2 : history_start).Add(gauge.remark);
  }
  return lines;
}

// A list's header counts its jobs by state, in this order. Any other state comes last.
constexpr std::array kListedStates = {
    v1::JOB_STATE_RUNNING,   v1::JOB_STATE_UNSPECIFIED,   v1::JOB_STATE_PENDING,
    v1::JOB_STATE_SUSPENDED, v1::JOB_STATE_COMPLETING,    v1::JOB_STATE_ENDED,
    v1::JOB_STATE_COMPLETED, v1::JOB_STATE_FAILED,        v1::JOB_STATE_CANCELLED,
    v1::JOB_STATE_TIMEOUT,   v1::JOB_STATE_OUT_OF_MEMORY, v1::JOB_STATE_NODE_FAIL,
    v1::JOB_STATE_PREEMPTED, v1::JOB_STATE_REQUEUED};

std::string NodesAndProcesses(const LiveSnapshot& snapshot, const v1::Run& run) {
  std::string text = run.nodes().empty() ? "" : " on " + BriefNodeList(NodeNames(run));
  if (run.has_activity())
    absl::StrAppend(&text, ", ",
                    FormatCount(run.activity().process_count(), "process", "processes"));
  uint64_t blocked = 0;
  for (const auto& [node, census] : snapshot.censuses) blocked += census.blocked();
  const bool is_suspended = run.facts().state() == v1::JOB_STATE_SUSPENDED;
  return blocked > 0 && !is_suspended ? absl::StrCat(text, ", ", blocked, " in D") : text;
}

Line UntrackedLine(const v1::Untracked& untracked) {
  Line line("Untracked ", Style::kBold);
  line.Add(absl::StrFormat("%.1f CPUs busy outside the job, CPU time %s",
                           untracked.cpu_percent() / 100, FormatDuration(untracked.cpu_seconds())));
  if (!untracked.commands().empty()) line.Add(" (" + CommandName(untracked.commands(0)) + ")");
  if (untracked.has_ambiguous_cpu_seconds())
    line.Add(
        absl::StrFormat("; %.1f perhaps another job's", untracked.ambiguous_cpu_percent() / 100));
  return line;
}

Lines WaitingLines(const v1::Facts& facts, double now) {
  std::vector<std::string> request;
  const v1::Resources& allocation = facts.allocation();
  if (allocation.has_cpus()) request.push_back(FormatCount(allocation.cpus(), "CPU"));
  if (allocation.has_memory_bytes())
    request.push_back(FormatSize(static_cast<double>(allocation.memory_bytes())));
  if (facts.has_time_limit_seconds())
    request.push_back(FormatClockTime(facts.time_limit_seconds()));
  Lines lines;
  const auto add = [&lines](const char* label, const std::string& text) {
    if (!text.empty()) lines.emplace_back(label, Style::kBold).PadTo(10).Add(text);
  };
  add("Reason", facts.reason());
  add("Queue", facts.queue());
  add("Asks for", absl::StrJoin(request, ", "));
  add("Waited",
      facts.has_submit_time() ? FormatClockTime(std::max(now - facts.submit_time(), 0.0)) : "");
  return lines;
}

}  // namespace

Line ClockText(double time) {
  const std::string text = FormatLocalTime(time);
  return {text.substr(text.find(' ') + 1), Style::kDim};
}

Lines JobHeader(const LiveSnapshot& snapshot, size_t width) {
  const v1::Run& run = snapshot.report.runs.front().run;
  const v1::Facts& facts = run.facts();
  const bool is_pending = facts.state() == v1::JOB_STATE_PENDING;
  Line title(JobTitle(ShortJobId(facts), facts, std::max<size_t>(Excess(width, 64), 12)) + ": ",
             Style::kBold);
  title.Add(StateWords(facts.state()),
            facts.state() == v1::JOB_STATE_RUNNING ? Style::kGood : Style::kWarning);
  if (!is_pending) title.Add(NodesAndProcesses(snapshot, run));
  Lines lines = is_pending ? WaitingLines(facts, snapshot.time) : Gauges(snapshot, run, width);
  std::ranges::move(EquipmentPanel(run, width), std::back_inserter(lines));
  if (HasUntrackedWork(run) || AllUntrackedCpus(run.untracked()) >= 0.2)
    lines.push_back(UntrackedLine(run.untracked()).CutTo(width));
  lines.insert(lines.begin(), title.AppendRight(ClockText(snapshot.time), width));
  return lines;
}

Lines ListHeader(const LiveSnapshot& snapshot, size_t width) {
  // A state's key is its place in kListedStates, and then its words.
  std::map<std::pair<ptrdiff_t, std::string>, uint64_t> counts;
  v1::Run total;
  v1::Resources& allocation = *total.mutable_facts()->mutable_allocation();
  v1::Activity& now = *total.mutable_activity();
  for (const AssessedRun& shown : snapshot.report.runs) {
    const v1::Facts& facts = shown.run.facts();
    const ptrdiff_t place = std::ranges::find(kListedStates, facts.state()) - kListedStates.begin();
    counts[{place, StateWords(facts.state())}] += std::max(facts.task_count(), 1U);
    if (!shown.run.activity().has_cpu_percent()) continue;
    allocation.set_cpus(allocation.cpus() + facts.allocation().cpus());
    allocation.set_memory_bytes(allocation.memory_bytes() + facts.allocation().memory_bytes());
    AddActivity(shown.run.activity(), now);
  }
  const std::string states = absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first.second);
  });
  Lines lines = {Line(snapshot.list_title + ": ", Style::kBold)
                     .Add(states.empty() ? "none" : states)
                     .AppendRight(ClockText(snapshot.time), width)};
  if (!now.has_cpu_percent()) return lines;
  for (const Gauge& gauge : {CpuGauge(total), MemoryGauge(total)}) {
    lines.emplace_back(gauge.label, Style::kBold)
        .PadTo(kLabelColumns)
        .Append(Meter(gauge.share, std::clamp<size_t>(width / 6, 5, 30), gauge.style,
                      gauge.waiting_share))
        .Add(absl::StrFormat("%*s  ", kShareColumns, WholePercent(gauge.share)), Style::kBold)
        .Add(gauge.amount);
  }
  return lines;
}

Line WarningsLine(const std::vector<LiveWarning>& warnings, size_t width) {
  if (warnings.empty()) return {"No warnings", Style::kDim};
  constexpr size_t kCountColumns = 12;
  Line line;
  for (size_t i = 0; i < warnings.size(); ++i) {
    const Line next((i == 0 ? "! " : "  ! ") + warnings[i].text,
                    warnings[i].is_severe ? Style::kBad : Style::kWarning);
    const size_t room = Excess(width, i + 1 < warnings.size() ? kCountColumns : 0);
    if (i > 0 && line.width() + next.width() > room)
      return line.Add(absl::StrCat("  ", warnings.size() - i, " more (w)"), Style::kBold);
    line.Append(next).CutTo(room);
  }
  return line;
}

}  // namespace jobtop
