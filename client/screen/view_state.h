// What the user of a live view has chosen to look at.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/live/process_request.h"
#include "jobtop/v1/run.pb.h"
#include "model/report/overview.h"
#include "model/report/stack_report.h"

namespace jobtop {

// What a page shows. Each row that Enter can open has the Focus of the page that it leads to.
struct Focus {
  enum class Kind { kRows, kNodes, kStacks, kWarnings, kHelp, kJob };

  Kind kind = Kind::kRows;  // The rows of kRows are processes, or the jobs of a list.
  std::string title;

  // Each of these three narrows the choice of processes, if it is set.
  std::string node;
  std::string fold_key;
  std::optional<uint32_t> pid;
  bool files = false;  // The rows are the open files of that process, and not its threads.

  std::optional<std::string> group;  // In a view of the cluster, the fold whose jobs are shown.

  size_t run_index = 0;  // For kJob, the index of the job among the snapshot's runs.
};

// A page, and the user's place in it.
struct Page {
  Focus focus;
  // End sets this, so that the cursor follows the last row while the nodes send further rows.
  bool stays_at_end = false;
  size_t cursor = 0;
  size_t scroll = 0;  // The index of the first row on the screen.
  size_t pan = 0;     // How many columns have scrolled off the left edge.
};

// What the page of stacks shows. Stacks are taken only when the user asks for them.
struct StackPage {
  bool is_wanted = false;  // The user has asked for stacks, which have yet to come.
  std::shared_ptr<const StackReport> report;  // Null until some have come.
  std::string failure;                        // Why the last attempt gave none, if it failed.
  bool all_threads = false;
  bool is_long = false;
};

struct ViewState {
  // Only the query's sort, reverse, filter and limit are used. Without a sort, a list of jobs keeps
  // the scheduler's order.
  v1::ProcessQuery query;
  bool fold = true;
  OverviewFold overview_fold = OverviewFold::kNone;
  bool tree = false;
  bool threads = false;
  bool full_command = true;
  bool program_path = false;
  bool editing_filter = false;
  bool paused = false;
  bool came_from_list = false;
  StackPage stacks;
  std::string notice;          // This replaces the bar of keys until the next key is pressed.
  std::vector<Page> pages{1};  // This stack is never empty, and its last page is shown.
};

// The query for the processes of the page that is shown.
v1::ProcessQuery QueryOf(const ViewState& state);

// The choice of rows for a view of the cluster.
OverviewChoice OverviewChoiceOf(const ViewState& state);

// What to request from the nodes: little more than a screen of that height can show. Without a
// height, the request is for every process that the state chooses.
ProcessRequest ProcessRequestOf(const ViewState& state, std::optional<size_t> height);

}  // namespace jobtop
