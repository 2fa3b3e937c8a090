// Filters and orders processes. Nodes and clients both use these functions, because a limit on the
// number of rows would cut the wrong rows if they disagreed.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Returns the key of the fold to which a process belongs.
std::string FoldKey(const v1::Process& process);

// True if the process passes the query's step, pid, fold and text filters.
bool MatchesQuery(const v1::ProcessQuery& query, const v1::Process& process);

// The values by which a row is sorted; a fold is sorted by its totals. A key points into the
// process or fold from which it was made.
struct SortKey {
  SortKey(const v1::Process& process);   // NOLINT(google-explicit-constructor)
  SortKey(const v1::ProcessFold& fold);  // NOLINT(google-explicit-constructor)

  double cpu_percent;
  double rss_bytes;
  double cpu_seconds;
  uint32_t pid;
  absl::string_view name;
};

// True if `a` comes before `b` in the query's order. This is a strict weak order.
bool ComesBefore(const v1::ProcessQuery& query, const SortKey& a, const SortKey& b);

struct TreeRow {
  size_t index = 0;  // An index into the list that TreeOrder was given.
  size_t depth = 0;
  bool has_next_sibling = false;
};

// Orders the processes of one node as a tree: each comes after its parent, and siblings are in the
// query's order.
std::vector<TreeRow> TreeOrder(const v1::ProcessQuery& query,
                               const std::vector<const v1::Process*>& processes);

}  // namespace jobtop
