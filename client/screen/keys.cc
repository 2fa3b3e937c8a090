#include "client/screen/keys.h"

#include <algorithm>

#include "common/units.h"

namespace jobtop {
namespace {

using Name = Key::Name;

constexpr size_t kPanColumns = 16;
constexpr size_t kLongestFilter = 200;

void ShowFirstRow(ViewState& state) { state.pages.back().cursor = state.pages.back().scroll = 0; }

// Moves the cursor or scrolls. Returns false if the key is not one that moves.
bool Move(Name key, const Screen& screen, Page& page) {
  size_t& row = screen.has_cursor ? page.cursor : page.scroll;
  switch (key) {
    case Name::kUp:
      row = Excess(row, 1);
      return true;
    case Name::kDown:
      ++row;
      return true;
    case Name::kPageUp:
      row = Excess(row, screen.visible_rows);
      return true;
    case Name::kPageDown:
      row += screen.visible_rows;
      return true;
    case Name::kHome:
      row = page.pan = 0;
      return true;
    case Name::kEnd:
      page.stays_at_end = true;
      return true;
    case Name::kLeft:
      page.pan = Excess(page.pan, kPanColumns);
      return true;
    case Name::kRight:
      page.pan += screen.is_cut_at_right ? kPanColumns : 0;
      return true;
    default:
      return false;
  }
}

void EditFilter(const Key& key, ViewState& state) {
  std::string& filter = *state.query.mutable_filter();
  if (key.name == Name::kText && filter.size() < kLongestFilter) filter += key.text;
  if (key.name == Name::kBackspace) {
    const auto is_continuation = [](char byte) { return (byte & 0xC0) == 0x80; };
    while (!filter.empty() && is_continuation(filter.back())) filter.pop_back();
    if (!filter.empty()) filter.pop_back();
  }
  if (key.name == Name::kEscape || key.name == Name::kClearLine) filter.clear();
  state.editing_filter = key.name != Name::kEnter && key.name != Name::kEscape;
  if (key.name != Name::kEnter) ShowFirstRow(state);
}

// Opens the page of this kind, or closes it if it is open.
void TogglePage(Focus::Kind kind, ViewState& state) {
  const bool is_open = state.pages.back().focus.kind == kind;
  if (state.pages.back().focus.kind != Focus::Kind::kRows) state.pages.pop_back();
  if (!is_open) state.pages.push_back({.focus = {.kind = kind}});
}

void SortBy(v1::ProcessSort sort, ViewState& state) {
  state.query.set_sort(sort);
  state.query.set_reverse(false);
  ShowFirstRow(state);
}

void ChangeRows(char key, ViewState& state) {
  switch (key) {
    case 'P':
      SortBy(v1::PROCESS_SORT_CPU, state);
      break;
    case 'M':
      SortBy(v1::PROCESS_SORT_MEMORY, state);
      break;
    case 'T':
      SortBy(v1::PROCESS_SORT_TIME, state);
      break;
    case 'N':
      SortBy(v1::PROCESS_SORT_PID, state);
      break;
    case 'R':
    case 'I':
      state.query.set_reverse(!state.query.reverse());
      ShowFirstRow(state);
      break;
    case 't':
    case 'V':
      state.tree = !state.tree;
      break;
    case 'H':
      state.threads = !state.threads;
      break;
    case 'f':
      state.fold = !state.fold;
      break;
    case 'c':
      state.full_command = !state.full_command;
      break;
    case 'p':
      state.program_path = !state.program_path;
      break;
    case '/':
    case '\\':
      state.editing_filter = true;
      break;
    default:
      break;
  }
}

// Returns false for a key that means the same as in other views.
bool ChangeOverview(char key, ViewState& state) {
  if (key == 'W') SortBy(v1::PROCESS_SORT_UNSPECIFIED, state);
  if (key != 'f') return key == 'W';
  constexpr int kFolds = static_cast<int>(OverviewFold::kQueue) + 1;
  state.overview_fold =
      static_cast<OverviewFold>((static_cast<int>(state.overview_fold) + 1) % kFolds);
  state.pages.assign(1, Page());
  return true;
}

void ToggleStacks(ViewState& state) {
  TogglePage(Focus::Kind::kStacks, state);
  state.stacks.is_wanted = state.pages.back().focus.kind == Focus::Kind::kStacks;
  state.stacks.report = nullptr;
  state.stacks.failure.clear();
}

// Opens the files of the selected process, or of the one whose threads are shown, or closes them.
void ToggleFiles(const Screen& screen, ViewState& state) {
  const Focus& shown = screen.page.focus;
  if (shown.kind != Focus::Kind::kRows) return;
  const Focus& chosen = screen.selected ? *screen.selected : shown;
  if (shown.files) {
    state.pages.pop_back();
  } else if (chosen.pid) {
    state.pages.push_back({.focus = {.node = chosen.node, .pid = chosen.pid, .files = true}});
  } else if (!chosen.fold_key.empty()) {
    state.notice = "This row is several processes. Select one of them to list its files.";
  }
}

void ChangeStacks(char key, StackPage& page) {
  if (key == ' ') page.is_wanted = true;
  if (key == 'H') page.all_threads = !page.all_threads;
  if (key == 'c') page.is_long = !page.is_long;
}

KeyAction HandleLetter(char key, const Screen& screen, ViewState& state) {
  if (screen.page.focus.kind == Focus::Kind::kStacks) ChangeStacks(key, state.stacks);
  if (screen.is_overview && ChangeOverview(key, state)) return KeyAction::kNone;
  switch (key) {
    case 'q':
      return KeyAction::kQuit;
    case ' ':
      state.paused = false;
      return KeyAction::kRefresh;
    case 'Z':
      state.paused = !state.paused;
      break;
    case '?':
    case 'h':
      TogglePage(Focus::Kind::kHelp, state);
      break;
    case 'w':
      TogglePage(Focus::Kind::kWarnings, state);
      break;
    case 's':
      if (screen.has_nodes) ToggleStacks(state);
      break;
    case 'l':
      ToggleFiles(screen, state);
      break;
    case 'n':
      if (screen.has_nodes) TogglePage(Focus::Kind::kNodes, state);
      break;
    case 'j':
      Move(Name::kDown, screen, state.pages.back());
      break;
    case 'k':
      Move(Name::kUp, screen, state.pages.back());
      break;
    default:
      if (screen.page.focus.kind == Focus::Kind::kRows && !screen.page.focus.files)
        ChangeRows(key, state);
  }
  return KeyAction::kNone;
}

KeyAction GoBack(ViewState& state) {
  if (state.pages.size() > 1) {
    state.pages.pop_back();
  } else if (!state.query.filter().empty()) {
    state.query.clear_filter();
  } else {
    return KeyAction::kLeave;
  }
  return KeyAction::kNone;
}

}  // namespace

KeyAction HandleKey(const Key& key, const Screen& screen, ViewState& state) {
  state.pages.back() = screen.page;
  state.pages.back().stays_at_end = false;
  state.notice.clear();
  if (Move(key.name, screen, state.pages.back())) return KeyAction::kNone;
  if (state.editing_filter) {
    EditFilter(key, state);
    return KeyAction::kNone;
  }
  if (key.name == Name::kEscape || key.name == Name::kBackspace) return GoBack(state);
  if (key.name == Name::kEnter && screen.selected) {
    if (screen.selected->kind == Focus::Kind::kJob) return KeyAction::kOpenJob;
    state.pages.push_back({.focus = *screen.selected});
  }
  return key.text.size() == 1 ? HandleLetter(key.text[0], screen, state) : KeyAction::kNone;
}

}  // namespace jobtop
