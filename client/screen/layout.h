// Lays out a live view, as a pure function of its data, the user's choices and the terminal's size.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "client/screen/view_state.h"
#include "model/report/live_snapshot.h"
#include "views/line.h"

namespace jobtop {

struct Screen {
  Lines lines;  // There is one for each line of the terminal, and none is too wide.

  // HandleKey needs the remaining fields.
  Page page;  // The state's last page, with its cursor and scroll kept within the rows.
  size_t row_count = 0;
  size_t visible_rows = 0;
  bool has_cursor = false;
  bool is_cut_at_right = false;
  bool has_nodes = false;
  bool is_overview = false;
  std::optional<Focus> selected;
};

Screen Layout(const LiveSnapshot& snapshot, const ViewState& state, size_t width, size_t height);

// Lays out a frame for a pipe, with all its rows and no bar of keys. The rows may use all of
// `width`, but the header stays within 100 columns.
std::string PlainFrame(const LiveSnapshot& snapshot, const ViewState& state, size_t width);

}  // namespace jobtop
