// What the user of a live view has chosen to look at.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "client/live/process_request.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// What a page shows, and therefore what Enter opens.
struct Focus {
  enum class Kind { kRows, kNodes, kWarnings, kHelp, kJob };

  Kind kind = Kind::kRows;  // The rows are processes, or the jobs of a list.
  std::string title;

  // Each narrows the processes, if it is set.
  std::string node;
  std::string fold_key;
  std::optional<uint32_t> pid;

  size_t run_index = 0;  // For kJob: which of the snapshot's runs.
};

struct Page {
  Focus focus;
  bool stays_at_end = false;  // Nodes send more rows as the last ones come into view.
  size_t cursor = 0;
  size_t scroll = 0;  // The first row on the screen.
  size_t pan = 0;     // Columns that have left the screen at its left.
};

struct ViewState {
  v1::ProcessQuery query;  // Its sort, reverse, filter and limit. Lists have no order by default.
  bool fold = true;
  bool tree = false;
  bool threads = false;
  bool full_command = true;
  bool program_path = false;
  bool editing_filter = false;
  bool paused = false;
  bool came_from_list = false;
  std::string notice;          // Shown until the next key.
  std::vector<Page> pages{1};  // Never empty. The last is shown.
};

// The processes of the page that is shown.
v1::ProcessQuery QueryOf(const ViewState& state);

// No more than a screen of that height can show soon. Without a height, all that were asked for.
ProcessRequest ProcessRequestOf(const ViewState& state, std::optional<size_t> height);

}  // namespace jobtop
