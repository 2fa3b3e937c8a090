#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/screen/view_state.h"
#include "views/line.h"

namespace jobtop {

// The area of a page that scrolls.
struct Listing {
  Lines lines;  // The first line has the titles, and the others are the rows.
  // For each row, the page that Enter opens. A listing of plain text has no entries, and no cursor.
  std::vector<std::optional<Focus>> row_targets;
  std::string note;     // This is shown in place of the rows if there are none.
  bool is_cut = false;  // Whether a greater width would show more.
  // A listing that can have very many rows sets this in place of `lines` and `is_cut`. It returns a
  // listing with those two for only `count` rows, from `first` on.
  std::function<Listing(size_t first, size_t count)> lay_out;
};

}  // namespace jobtop
