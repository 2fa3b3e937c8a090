#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "client/screen/view_state.h"
#include "views/line.h"

namespace jobtop {

// The part of a page that scrolls.
struct Listing {
  Lines lines;                                 // The titles, and then the rows.
  std::vector<std::optional<Focus>> openings;  // What each row opens. Empty for text.
  std::string note;                            // Shown if there are no rows.
  bool is_cut = false;                         // More would show in a greater width.
};

}  // namespace jobtop
