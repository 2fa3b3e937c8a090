// Which rows the table of processes has. What their cells say is in process_listing.
#pragma once

#include <string>
#include <vector>

#include "client/screen/view_state.h"
#include "model/report/report.h"

namespace jobtop {

// It points into a snapshot.
struct ProcessRow {
  const ShownProcess* shown = nullptr;  // For a fold, its slowest member.
  const ShownFold* fold = nullptr;
  const v1::Thread* thread = nullptr;
  std::string branch;            // The lines that lead to its command.
  bool stands_for_rest = false;  // The slowest of more members than can be listed.
  bool lags = false;             // A member that gets far less CPU time than the others.
};

// Whether a member at this %CPU is a straggler.
bool Lags(double cpu_percent, const v1::ProcessFold& fold);

// The state's order and filter hold at once, before the nodes have answered to them.
std::vector<ProcessRow> ProcessRows(const Snapshot& snapshot, const ViewState& state);

}  // namespace jobtop
