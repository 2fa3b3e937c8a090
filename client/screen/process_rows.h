// Which rows the table of processes has. What their cells say is in process_listing.
#pragma once

#include <string>
#include <vector>

#include "client/screen/view_state.h"
#include "client/views/shown.h"

namespace jobtop {

// It points into a snapshot.
struct ProcessRow {
  const ShownProcess* shown = nullptr;  // For a fold, its slowest member.
  const ShownFold* fold = nullptr;
  const v1::Thread* thread = nullptr;
  std::string branch;  // The lines that lead to its command.
  bool is_straggler = false;
};

// The state's order and filter hold at once, before the nodes have answered to them.
std::vector<ProcessRow> ProcessRows(const Snapshot& snapshot, const ViewState& state);

}  // namespace jobtop
