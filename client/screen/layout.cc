#include "client/screen/layout.h"

#include <algorithm>

#include "client/screen/file_listing.h"
#include "client/screen/header.h"
#include "client/screen/job_listing.h"
#include "client/screen/node_panel.h"
#include "client/screen/overview_listing.h"
#include "client/screen/process_listing.h"
#include "client/screen/stack_listing.h"
#include "client/screen/text_pages.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kFewestVisibleRows = 3;
constexpr size_t kPlainHeaderColumns = 100;
constexpr size_t kPlainNodeLines = 16;

bool ShowsJobs(const LiveSnapshot& snapshot) { return !snapshot.list_title.empty(); }
bool ShowsOneJob(const LiveSnapshot& snapshot) {
  return !ShowsJobs(snapshot) && !snapshot.report.runs.empty();
}
bool ShowsSummary(const LiveSnapshot& snapshot) {
  return ShowsOneJob(snapshot) && HasEnded(snapshot.report);
}

Lines HeaderOf(const LiveSnapshot& snapshot, size_t width) {
  if (snapshot.overview) return OverviewHeader(snapshot, *snapshot.overview, width);
  return ShowsJobs(snapshot) ? ListHeader(snapshot, width) : JobHeader(snapshot, width);
}

Lines TopLines(const LiveSnapshot& snapshot, const ViewState& state, size_t width,
               size_t node_lines) {
  const Focus& focus = state.pages.back().focus;
  if (focus.kind == Focus::Kind::kHelp || ShowsSummary(snapshot)) return {};
  if (!ShowsJobs(snapshot) && !ShowsOneJob(snapshot)) return {};
  Lines lines = HeaderOf(snapshot, width);
  if (focus.kind == Focus::Kind::kWarnings) return lines;
  // A running job keeps the line, so that its rows do not jump when a warning comes.
  const bool has_started = ShowsOneJob(snapshot) && snapshot.report.waiting == 0;
  if (has_started || !snapshot.warnings.empty())
    lines.push_back(WarningsLine(snapshot.warnings, width));
  if (has_started && state.pages.size() == 1)
    std::ranges::move(NodePanel(snapshot, width, node_lines), std::back_inserter(lines));
  if (!focus.title.empty()) lines.emplace_back(focus.title, Style::kBold);
  if (focus.files && ShowsOneJob(snapshot))
    std::ranges::move(FileHeadlines(snapshot, state, width), std::back_inserter(lines));
  return lines;
}

Listing ListingOf(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  const Focus::Kind kind = state.pages.back().focus.kind;
  if (kind == Focus::Kind::kHelp) return HelpListing(width, snapshot.overview.has_value());
  if (ShowsSummary(snapshot)) return SummaryListing(snapshot);
  if (kind == Focus::Kind::kWarnings)
    return WarningsListing(
        snapshot.overview ? OverviewWarnings(snapshot, state) : snapshot.warnings, width);
  if (snapshot.overview) return OverviewListing(snapshot, *snapshot.overview, state, width);
  if (kind == Focus::Kind::kStacks) return StackListing(state.stacks, width);
  if (ShowsJobs(snapshot)) return JobListing(snapshot, state, width);
  if (!ShowsOneJob(snapshot))
    return {.lines = {"jobtop"}, .note = "Waiting for the nodes to answer."};
  if (state.pages.back().focus.files) return FileListing(snapshot, state, width);
  return kind == Focus::Kind::kNodes ? NodeListing(snapshot, width)
                                     : ProcessListing(snapshot, state, width);
}

struct Hint {
  const char* key;
  const char* action;
  int drop_order;  // If room is short, the hint with the highest is left out first.
};

std::vector<Hint> HintsFor(const LiveSnapshot& snapshot, const ViewState& state,
                           const Screen& screen) {
  std::vector<Hint> hints;
  if (state.pages.size() > 1 || state.came_from_list) hints.push_back({"Esc", "Back", 0});
  if (screen.selected) hints.push_back({"Enter", "Open", 2});
  if (screen.has_cursor && screen.page.focus.kind == Focus::Kind::kRows &&
      !screen.page.focus.files) {
    hints.insert(hints.end(),
                 {{"P", "CPU", 3}, {"M", "Mem", 3}, {"T", "Time", 6}, {"/", "Filter", 1}});
    if (!ShowsJobs(snapshot)) {
      hints.insert(hints.end(), {{"t", "Tree", 5},
                                 {"H", "Threads", 5},
                                 {"f", state.fold ? "Unfold" : "Fold", 7},
                                 {"c", "Command", 8},
                                 {"n", "Nodes", 4},
                                 {"s", "Stacks", 5},
                                 {"l", "Files", 6}});
    }
    if (snapshot.overview) hints.insert(hints.end(), {{"W", "Waste", 3}, {"f", "Fold", 1}});
    if (!snapshot.warnings.empty() || snapshot.overview) hints.push_back({"w", "Warnings", 2});
  }
  if (screen.page.focus.kind == Focus::Kind::kStacks) {
    hints.insert(hints.end(),
                 {{"Space", "Take again", 1},
                  {"c", state.stacks.is_long ? "Short form" : "Long form", 2},
                  {"H", state.stacks.all_threads ? "Main threads" : "All threads", 3}});
  }
  hints.insert(hints.end(), {{"?", "Help", 0}, {"q", "Quit", 0}});
  return hints;
}

Line KeyBar(std::vector<Hint> hints, const ViewState& state, size_t width) {
  if (!state.notice.empty()) return {state.notice, Style::kBad};
  Line lead;
  if (state.editing_filter) {
    lead = Line("Filter: ", Style::kBold)
               .Add(state.query.filter())
               .Add(" ", Style::kSelected)
               .Add("  ");
    hints = {{"Enter", "Keep", 1}, {"Esc", "Clear", 1}};
  } else if (!state.query.filter().empty()) {
    lead = Line("Filter: ", Style::kWarning)
               .Add(state.query.filter(), Style::kWarning)
               .CutTo(width / 3)
               .Add(" ");
  }
  if (state.paused) lead = Line("Paused (Z) ", Style::kWarning).Append(lead);
  while (true) {
    Line bar = lead;
    for (const Hint& hint : hints) {
      bar.Add(&hint == hints.data() ? "" : "  ")
          .Add(hint.key, Style::kBold)
          .Add(" ")
          .Add(hint.action, Style::kAccent);
    }
    // A bar that is still too long loses its start, because the user is typing at the filter's end.
    if (bar.width() <= width || hints.empty()) return bar.Skip(Excess(bar.width(), width));
    hints.erase(std::ranges::max_element(hints, {}, &Hint::drop_order));
  }
}

// Keeps the cursor on a row, and scrolls so that the cursor is visible.
void ClampCursor(Screen& screen) {
  Page& page = screen.page;
  if (page.stays_at_end) page.cursor = page.scroll = screen.row_count;
  page.cursor = std::min<size_t>(page.cursor, Excess(screen.row_count, 1));
  page.scroll = std::min<size_t>(page.scroll, Excess(screen.row_count, screen.visible_rows));
  if (!screen.has_cursor) return;
  page.scroll = std::min(
      std::max<size_t>(page.scroll, Excess(page.cursor + 1, screen.visible_rows)), page.cursor);
}

}  // namespace

Screen Layout(const LiveSnapshot& snapshot, const ViewState& state, size_t width, size_t height) {
  Screen screen{.lines = TopLines(snapshot, state, width, height / 4),
                .page = state.pages.back(),
                .has_nodes = ShowsOneJob(snapshot),
                .is_overview = snapshot.overview.has_value()};
  Lines& lines = screen.lines;
  lines.resize(
      std::min<size_t>(lines.size(), std::max<size_t>(Excess(height, kFewestVisibleRows + 2), 1)));
  const size_t pan = screen.page.pan;
  Listing listing = ListingOf(snapshot, state, width + pan);
  screen.row_count = listing.lay_out ? listing.row_targets.size() : listing.lines.size() - 1;
  screen.visible_rows = Excess(height, lines.size() + 2);
  screen.has_cursor = listing.row_targets.size() == screen.row_count &&
                      screen.page.focus.kind != Focus::Kind::kWarnings;
  ClampCursor(screen);
  if (screen.has_cursor && screen.row_count > 0)
    screen.selected = listing.row_targets[screen.page.cursor];
  const size_t first_row = listing.lay_out ? screen.page.scroll : 0;
  Listing shown = listing.lay_out
                      ? listing.lay_out(first_row, screen.visible_rows)
                      : Listing{.lines = std::move(listing.lines), .is_cut = listing.is_cut};
  screen.is_cut_at_right = shown.is_cut;

  lines.push_back(shown.lines[0].Skip(pan).PadTo(width).Restyle(Style::kBar));
  for (size_t row = screen.page.scroll;
       row < std::min(screen.row_count, screen.page.scroll + screen.visible_rows); ++row) {
    Line& line = lines.emplace_back(std::move(shown.lines[row - first_row + 1])).Skip(pan);
    if (screen.has_cursor && row == screen.page.cursor) line.PadTo(width).Restyle(Style::kSelected);
  }
  if (screen.row_count == 0) lines.emplace_back(listing.note, Style::kDim);
  lines.resize(Excess(height, 1));
  lines.push_back(KeyBar(HintsFor(snapshot, state, screen), state, width));
  for (Line& line : lines) line.CutTo(width);
  return screen;
}

std::string PlainFrame(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  Lines lines = TopLines(snapshot, state, std::min(width, kPlainHeaderColumns), kPlainNodeLines);
  if (ShowsOneJob(snapshot) && snapshot.warnings.size() > 1) {
    // A pipe has no key that lists the warnings, so each warning gets a line of its own.
    const auto first =
        std::ranges::find_if(lines, [](const Line& line) { return line.Text().starts_with("! "); });
    Lines warnings;
    for (const LiveWarning& warning : snapshot.warnings) warnings.emplace_back("! " + warning.text);
    lines.insert(lines.erase(first), warnings.begin(), warnings.end());
  }
  Listing listing = ListingOf(snapshot, state, width);
  if (listing.lay_out) listing = listing.lay_out(0, listing.row_targets.size());
  std::ranges::move(listing.lines, std::back_inserter(lines));
  for (Line& line : lines) line.CutTo(width);
  return PlainText(lines);
}

}  // namespace jobtop
