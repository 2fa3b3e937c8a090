#include "client/screen/node_panel.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/screen/gauges.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/report/figure_text.h"
#include "model/report/node_health.h"
#include "views/table.h"

namespace jobtop {
namespace {

using Condition = NodeHealth::Condition;

// How a node in a bad condition is shown: as a letter in the heat map, and as words in its line.
struct Marking {
  Condition condition;
  const char* letter;
  const char* words;
  Style style;
};

constexpr std::array kMarkings = {
    Marking{Condition::kUnreachable, "X", "unreachable", Style::kBad},
    Marking{Condition::kNearlyFull, "M", "nearly full", Style::kBad},
    Marking{Condition::kOverloaded, "O", "overloaded", Style::kWarning},
    Marking{Condition::kIdle, "i", "idle", Style::kWarning},
    Marking{Condition::kAwaited, "?", "awaited", Style::kDim}};

const Marking* MarkingOf(Condition condition) {
  const auto* found = std::ranges::find(kMarkings, condition, &Marking::condition);
  return found == kMarkings.end() ? nullptr : found;
}

Line Remark(const NodeHealth& health) {
  const Marking* marking = MarkingOf(health.condition);
  if (marking == nullptr) return " ";
  if (health.silence != nullptr && health.silence->age_seconds) {
    return {"stale for " + RoughDuration(*health.silence->age_seconds), marking->style};
  }
  const bool has_no_figures = health.silence == nullptr && health.condition == Condition::kAwaited;
  return {has_no_figures ? "no figures" : marking->words, marking->style};
}

Line LabelledMeter(const char* label, std::optional<double> share, size_t columns, Style style,
                   double waiting_share = 0) {
  return Line(label, Style::kDim)
      .Append(Meter(share, columns, style, waiting_share))
      .Add(absl::StrFormat("%5s", WholePercent(share)));
}

// Each cell has its own label, so the table's first line, which would hold the titles, is blank.
Lines NodeLines(std::span<const NodeHealth> nodes, size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{},
               {},
               {.align = kRight, .drop_order = 2},
               {.align = kRight, .optional = true, .drop_order = 3},
               {},
               {.align = kRight, .drop_order = 1},
               {.drop_order = 5},
               {.drop_order = 5},
               {.align = kRight, .drop_order = 4},
               {.min_width = 15}});
  const size_t meter_columns = std::clamp<size_t>(width / 10, 4, 20);
  for (const NodeHealth& health : nodes) {
    const v1::Activity& now = health.node->activity();
    const auto rate = [&now](const char* label, double value) {
      return Line(label, Style::kDim)
          .Add(absl::StrFormat("%7s", now.has_read_bytes_per_second() ? ByteRate(value) : "-"));
    };
    std::vector<Line> cells = {
        Line(health.node->name(), Style::kBold).CutTo(24),
        LabelledMeter("CPU ", health.cpu_share, meter_columns, CpuStyle(health.cpu_share),
                      health.waiting_share),
        health.busy_cpus ? absl::StrFormat("%.1f busy", *health.busy_cpus) : "",
        WaitingCpus(now) >= 0.05 ? absl::StrFormat("%.1f wait", WaitingCpus(now)) : " ",
        LabelledMeter("Mem ", health.memory_share, meter_columns, MemoryStyle(health.memory_share)),
        ShortSize(now.has_memory_used_bytes(), now.memory_used_bytes()),
        rate("read ", now.read_bytes_per_second()),
        rate("write ", now.write_bytes_per_second()),
        health.busy_cpus ? Line(absl::StrCat(now.process_count())).Add(" procs", Style::kDim)
                         : Line()};
    for (size_t i = 1; i < cells.size() && health.silence != nullptr; ++i)
      cells[i].Restyle(Style::kDim);
    cells.push_back(Remark(health));
    table.AddRow(std::move(cells));
  }
  return table.Arrange(width);
}

// A cell of the heat map shows the worst condition among its nodes. If all are well, it shows their
// mean use of CPUs, without waiting.
Line MapCell(std::span<const NodeHealth> nodes) {
  const Condition worst = std::ranges::min(nodes, {}, &NodeHealth::condition).condition;
  if (const Marking* marking = MarkingOf(worst)) return {marking->letter, marking->style};
  double share = 0;
  for (const NodeHealth& health : nodes)
    share +=
        (health.cpu_share.value_or(0) - health.waiting_share) / static_cast<double>(nodes.size());
  return {LevelGlyph(share), CpuStyle(share)};
}

Line MapLegend(const std::vector<NodeHealth>& nodes, size_t nodes_in_cell, size_t width) {
  Line line(FormatCount(nodes.size(), "node"), Style::kBold);
  for (const Marking& marking : kMarkings) {
    const auto count = std::ranges::count(nodes, marking.condition, &NodeHealth::condition);
    if (count == 0) continue;
    line.Add("  ").Add(marking.letter, marking.style);
    line.Add(absl::StrCat(" ", count, " ", marking.words));
  }
  if (nodes_in_cell > 1) line.Add(absl::StrCat("  ", nodes_in_cell, "/cell"));
  const Line levels = Line("  ▁▄▇", Style::kGood).Add(" CPU");
  if (line.width() + levels.width() <= width) line.Append(levels);
  return line;
}

// The nodes keep the scheduler's order, so that a bad rack or switch shows as neighbouring cells.
Lines HeatMap(const std::vector<NodeHealth>& nodes, size_t width, size_t most_rows) {
  size_t label_columns = 0;
  for (const NodeHealth& health : nodes)
    label_columns = std::max(label_columns, health.node->name().size());
  label_columns = std::min(label_columns, width / 4);
  const auto divide_up = [](size_t a, size_t b) { return (a + b - 1) / b; };
  const size_t room = std::max<size_t>(Excess(width, label_columns + 2) / 8 * 8, 8);
  const size_t in_cell = divide_up(nodes.size(), room * most_rows);
  Lines lines = {MapLegend(nodes, in_cell, width)};
  for (size_t first = 0; first < nodes.size(); first += in_cell) {
    if (first % (room * in_cell) == 0)
      lines.emplace_back(nodes[first].node->name(), Style::kDim)
          .CutTo(label_columns)
          .PadTo(label_columns + 2);
    lines.back().Append(
        MapCell(std::span(nodes).subspan(first, std::min(in_cell, nodes.size() - first))));
  }
  return lines;
}

}  // namespace

Lines NodePanel(const LiveSnapshot& snapshot, size_t width, size_t height) {
  std::vector<NodeHealth> nodes = HealthOfNodes(snapshot);
  if (nodes.size() < 2 || height < 2) return {};
  Lines lines;
  if (nodes.size() > height) lines = HeatMap(nodes, width, std::max<size_t>(height / 2, 1));
  SortWorstFirst(nodes);
  if (!lines.empty()) nodes.resize(std::min<size_t>(Excess(height, lines.size()), 4));
  const Lines worst = NodeLines(nodes, width);
  lines.insert(lines.end(), worst.begin() + 1, worst.end());
  return lines;
}

Listing NodeListing(const LiveSnapshot& snapshot, size_t width) {
  std::vector<NodeHealth> nodes = HealthOfNodes(snapshot);
  SortWorstFirst(nodes);
  Listing listing{.lines = NodeLines(nodes, width), .note = "The job has no nodes yet."};
  listing.lines[0] = FormatCount(nodes.size(), "node") + ", the worst first";
  for (const NodeHealth& health : nodes) {
    listing.row_targets.emplace_back(
        Focus{.title = "Node " + health.node->name(), .node = health.node->name()});
  }
  return listing;
}

}  // namespace jobtop
