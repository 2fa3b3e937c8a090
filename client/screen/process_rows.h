// Chooses the rows of the table of processes. process_listing.h fills in their cells.
#pragma once

#include <string>
#include <vector>

#include "client/screen/view_state.h"
#include "model/report/live_snapshot.h"
#include "model/report/report.h"

namespace jobtop {

// A row shows a process, a fold or a thread. Its pointers lead into the snapshot.
struct ProcessRow {
  const JobProcess* shown = nullptr;  // For a fold, this is the slowest member.
  const MergedFold* fold = nullptr;
  const v1::Thread* thread = nullptr;
  std::string branch;            // The tree's lines, which are drawn before the command.
  bool stands_for_rest = false;  // The row is the slowest member of a fold too large to list.
  bool lags = false;             // The row is a member that is far slower, or that others wait for.
};

// Whether a member of the fold that runs at this %CPU is a straggler.
bool Lags(double cpu_percent, const v1::ProcessFold& fold);

// The state's order and filter are applied here too, so that a key takes effect before the nodes
// have answered the new query.
std::vector<ProcessRow> ProcessRows(const LiveSnapshot& snapshot, const ViewState& state);

}  // namespace jobtop
