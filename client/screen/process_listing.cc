#include "client/screen/process_listing.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/screen/gauges.h"
#include "client/screen/process_rows.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/process_folds.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {
namespace {

// The cells of one row. A cell that does not apply to the row holds a space. A cell whose figure is
// unknown is empty, which the table shows as "-".
struct Cells {
  Line node = " ", step = " ", rank = " ", pid = " ", state = " ", cpu = " ", working = " ",
       waiting = " ", least = " ", most = " ", memory = " ", rss = " ", gpu_memory, time = " ",
       threads = " ", read = " ", write = " ", last_cpu = " ", allowed = " ", wait = " ", command;

  std::vector<Line> InOrder() const {
    return {node, step,       rank, pid,     state, cpu,   working,  waiting, least, most,   memory,
            rss,  gpu_memory, time, threads, read,  write, last_cpu, allowed, wait,  command};
  }
};

std::vector<Table::Column> Columns(const v1::ProcessQuery& query, bool has_nodes, bool has_blocked,
                                   size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  const v1::ProcessSort sort =
      query.sort() == v1::PROCESS_SORT_UNSPECIFIED ? v1::PROCESS_SORT_CPU : query.sort();
  return {
      {.title = "NODE", .drop_order = has_nodes ? 0 : 12},
      {.title = "STEP", .optional = true, .drop_order = 8},
      {.title = "RANK", .align = kRight, .optional = true, .drop_order = 1},
      {.title = "PID", .align = kRight, .min_width = 5, .sorted = sort == v1::PROCESS_SORT_PID},
      {.title = "S"},
      {.title = "%CPU", .align = kRight, .min_width = 5, .sorted = sort == v1::PROCESS_SORT_CPU},
      {.title = "%WORK", .align = kRight, .optional = true, .drop_order = 5},
      {.title = "%WAIT", .align = kRight, .optional = true},
      {.title = "MIN", .align = kRight, .optional = true, .drop_order = 2},
      {.title = "MAX", .align = kRight, .optional = true, .drop_order = 2},
      {.title = "%MEM", .align = kRight, .drop_order = 7},
      {.title = "RES",
       .align = kRight,
       .drop_order = 3,
       .min_width = 5,
       .sorted = sort == v1::PROCESS_SORT_MEMORY},
      {.title = "GMEM", .align = kRight, .optional = true, .drop_order = 3},
      {.title = "TIME+", .align = kRight, .drop_order = 6, .sorted = sort == v1::PROCESS_SORT_TIME},
      {.title = "THR", .align = kRight, .drop_order = 9},
      {.title = "READ", .align = kRight, .drop_order = 10, .min_width = 7},
      {.title = "WRITE", .align = kRight, .drop_order = 10, .min_width = 7},
      {.title = "CPU", .align = kRight, .optional = true, .drop_order = 5},
      {.title = "ALLOWED", .optional = true},
      {.title = "WAIT", .optional = true, .drop_order = has_blocked ? 4 : 11},
      {.title = "COMMAND",
       .min_width = std::clamp<size_t>(width / 4, 12, 40),
       .sorted = sort == v1::PROCESS_SORT_NAME}};
}

Line StateCell(const std::string& state) {
  if (state == "R") return {state, Style::kGood};
  if (state == "D") return {state, Style::kBad};
  return {state, state == "S" || state == "I" ? Style::kDim : Style::kWarning};
}

Line Tenths(double value) {
  return {absl::StrFormat("%.1f", value), value < 0.05 ? Style::kDim : Style::kPlain};
}
Line RateCell(double value) { return {ByteRate(value), value < 0.5 ? Style::kDim : Style::kPlain}; }
Line OrBlank(const std::string& text, size_t most) {
  return Line(text.empty() ? " " : text).CutTo(most);
}

// Fills in the means of a fold's members. A single process is passed as a fold of one.
void PutFigures(const v1::ProcessFold& fold, uint64_t memory_limit, Cells& cells) {
  const auto mean = [](const v1::Spread& spread, auto format) -> Line {
    return spread.count() == 0 ? Line() : Line(format(spread.total() / spread.count()));
  };
  cells.cpu = mean(fold.cpu_percent(), Tenths);
  const auto whole = [](double value) { return absl::StrFormat("%.0f", value); };
  cells.working = mean(fold.working_percent(), whole);
  cells.waiting = mean(fold.waiting_percent(), whole);
  cells.rss = mean(fold.rss_bytes(), FormatSizeShort);
  cells.gpu_memory = mean(fold.gpu_memory_bytes(), FormatSizeShort);
  cells.memory = memory_limit == 0 ? Line() : mean(fold.rss_bytes(), [memory_limit](double bytes) {
    return Tenths(100 * bytes / static_cast<double>(memory_limit));
  });
  cells.time = mean(fold.cpu_seconds(), FormatTimePlus);
  cells.threads = mean(fold.threads(), whole);
  cells.read = mean(fold.read_bytes_per_second(), RateCell);
  cells.write = mean(fold.write_bytes_per_second(), RateCell);
}

void PutPlacement(const v1::Thread& thread, Cells& cells) {
  cells.last_cpu = thread.has_last_cpu() ? absl::StrCat(thread.last_cpu()) : "";
  cells.allowed = Line(thread.allowed_cpus()).CutTo(24);
}

// Returns where the program's own name starts and ends in its command line. The kernel names a
// script's process after the script, but puts the interpreter first in the command line
// (fs/binfmt_script.c). So the name can be in the second word.
std::pair<size_t, size_t> FindProgramName(const std::string& command, const std::string& name) {
  const auto word_at = [&command](size_t from) {
    const size_t end = std::min(command.find(' ', from), command.size());
    const size_t slash = command.rfind('/', end);
    return std::pair(slash == std::string::npos || slash < from ? from : slash + 1, end);
  };
  const auto is_named = [&](size_t start) {
    return command.compare(start, name.size(), name) == 0;
  };
  const auto first = word_at(0);
  if (is_named(first.first) || first.second == command.size()) return first;
  const auto second = word_at(first.second + 1);
  return is_named(second.first) ? second : first;
}

Line CommandCell(const v1::Process& process, const ViewState& state) {
  if (!state.full_command) return {process.name(), Style::kBold};
  const std::string command = CommandLabel(process);
  if (process.command().empty()) return {command, Style::kBold};
  const auto [start, end] = FindProgramName(command, process.name());
  return Line(state.program_path ? command.substr(0, start) : "")
      .Add(command.substr(start, end - start), Style::kBold)
      .Add(command.substr(end));
}

Cells ThreadCells(const v1::Thread& thread) {
  Cells cells{.pid = absl::StrCat(thread.id()),
              .state = StateCell(thread.state()),
              .cpu = thread.has_cpu_percent() ? Tenths(thread.cpu_percent()) : Line(),
              .time = FormatTimePlus(thread.cpu_seconds()),
              .wait = OrBlank(thread.wait_channel(), 20),
              .command = {thread.name(), Style::kAccent}};
  PutPlacement(thread, cells);
  return cells;
}

Cells ProcessCells(const JobProcess& shown, uint64_t memory_limit, const ViewState& state) {
  const v1::Process& process = shown.process;
  Cells cells{.node = OrBlank(shown.node, 20),
              .step = OrBlank(StepLabel(process), 12),
              .rank = process.has_rank() ? absl::StrCat(process.rank().number()) : " ",
              .pid = absl::StrCat(process.pid()),
              .state = StateCell(process.state()),
              .wait = OrBlank(process.wait_channel(), 20),
              .command = CommandCell(process, state)};
  v1::ProcessFold alone;
  AddToFold(process, alone);
  PutFigures(alone, memory_limit, cells);
  if (process.thread_list_size() == 1) PutPlacement(process.thread_list(0), cells);
  return cells;
}

Cells FoldCells(const MergedFold& fold, uint64_t memory_limit, bool all_answer,
                const ViewState& state) {
  const v1::Process& member = fold.members[0].process;
  const v1::ProcessFold& totals = fold.totals;
  const v1::Spread& cpu = totals.cpu_percent();
  const std::string nodes = BriefNodeList(fold.nodes);
  Cells cells{.node = fold.nodes.empty() || (nodes.size() > 12 && fold.node_count > 1)
                          ? FormatCount(fold.node_count, "node")
                          : nodes,
              .step = OrBlank(fold.steps.size() > 1 ? "various" : StepLabel(member), 12),
              .rank = {absl::StrCat("×", totals.count()), Style::kBold},
              .state = StateCell("S"),
              .command = CommandCell(member, state)};
  if (all_answer && totals.count() < member.rank().group_size() && state.query.filter().empty()) {
    cells.rank = {absl::StrCat(totals.count(), "/", member.rank().group_size()), Style::kWarning};
  }
  if (totals.running() + totals.blocked() > 0)
    cells.state = StateCell(totals.blocked() > 0 ? "D" : "R");
  PutFigures(totals, memory_limit, cells);
  if (cpu.count() > 0) {
    cells.least = Tenths(cpu.least());
    cells.most = Tenths(cpu.most());
    if (Lags(cpu.least(), totals)) cells.least.Restyle(Style::kWarning);
  }
  return cells;
}

// Says why a fold's member has a row, in place of its command.
void MarkMember(const ProcessRow& row, bool job_waits, Cells& cells) {
  if (row.stands_for_rest) cells.command = {job_waits ? "waits least" : "slowest", Style::kDim};
  if (!row.lags) return;
  cells.cpu.Restyle(Style::kWarning);
  cells.command = {"straggler", Style::kWarning};
}

Focus FocusOf(const ProcessRow& row) {
  const v1::Process& process = row.shown->process;
  if (row.fold != nullptr)
    return {.title = "Each " + process.name(), .fold_key = row.fold->totals.key()};
  return {.title = absl::StrCat("Threads of ", process.name(), " (", process.pid(), " on ",
                                row.shown->node, ")"),
          .node = row.shown->node,
          .pid = process.pid()};
}

std::string WhyEmpty(const LiveSnapshot& snapshot, const ViewState& state) {
  const v1::Run& run = snapshot.report.runs.front().run;
  if (run.facts().state() == v1::JOB_STATE_PENDING) return "Waiting for the job to start.";
  if (state.pages.back().focus.pid) return "The process has ended.";
  if (!state.query.filter().empty()) return "No process matches the filter.";
  return snapshot.silences.empty() ? "No processes." : "No processes on the nodes that answer.";
}

}  // namespace

Listing ProcessListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  const v1::Run& run = snapshot.report.runs.front().run;
  const std::vector<ProcessRow> rows = ProcessRows(snapshot, state);
  const bool has_blocked = std::ranges::any_of(
      rows, [](const ProcessRow& row) { return row.shown->process.state() == "D"; });
  std::map<std::string, uint64_t> memory_limits;
  for (const v1::RunNode& node : run.nodes())
    memory_limits[node.name()] = node.allocation().memory_bytes();

  Table table(Columns(state.query, run.nodes_size() > 1, has_blocked, width), 1);
  Listing listing{.note = WhyEmpty(snapshot, state)};
  const bool all_answer = snapshot.silences.empty() && HasAllNodes(run);
  const bool waits = WaitsNoticeably(run.usage(), run.activity());
  for (const ProcessRow& row : rows) {
    const uint64_t limit = memory_limits[row.shown->node];
    Cells cells = row.fold != nullptr ? FoldCells(*row.fold, limit, all_answer, state)
                                      : ProcessCells(*row.shown, limit, state);
    if (row.thread != nullptr) cells = ThreadCells(*row.thread);
    if (!waits) cells.working = cells.waiting = " ";
    MarkMember(row, waits, cells);
    cells.command = Line(row.branch, Style::kDim).Append(cells.command);
    const bool is_stale = row.fold == nullptr && snapshot.silences.contains(row.shown->node);
    if (is_stale) cells.state = "?";
    std::vector<Line> in_order = cells.InOrder();
    for (Line& cell : in_order) {
      if (is_stale) cell.Restyle(Style::kDim);
    }
    table.AddRow(std::move(in_order));
    listing.row_targets.push_back(state.pages.back().focus.pid ? std::nullopt
                                                               : std::optional(FocusOf(row)));
  }
  listing.lines = table.Arrange(width);
  listing.is_cut = table.FullWidth() > width;
  return listing;
}

}  // namespace jobtop
