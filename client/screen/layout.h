// A live view's picture, as a pure function of its data, the user's choices and the terminal's
// size.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "client/screen/view_state.h"
#include "model/report/report.h"
#include "views/line.h"

namespace jobtop {

struct Screen {
  Lines lines;  // As many as the terminal has, and none wider.

  // What keys need to know.
  Page page;  // The state's last, moved to where its rows allow.
  size_t row_count = 0;
  size_t visible_rows = 0;
  bool has_cursor = false;
  bool is_cut_at_right = false;
  bool has_nodes = false;
  std::optional<Focus> selected;
};

Screen Layout(const Snapshot& snapshot, const ViewState& state, size_t width, size_t height);

// The same for a pipe: all rows, and no keys. Only rows are as wide as `width` allows.
std::string PlainFrame(const Snapshot& snapshot, const ViewState& state, size_t width);

}  // namespace jobtop
