// Choosing and ordering processes. Nodes and clients must agree, or a row limit cuts wrong rows.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The key of the fold that a process belongs to.
std::string FoldKey(const v1::Process& process);

bool MatchesQuery(const v1::ProcessQuery& query, const v1::Process& process);

// What a row is sorted by. It points into what it was made from. A fold goes by its totals.
struct SortKey {
  SortKey(const v1::Process& process);   // NOLINT(google-explicit-constructor)
  SortKey(const v1::ProcessFold& fold);  // NOLINT(google-explicit-constructor)

  double cpu_percent;
  double rss_bytes;
  double cpu_seconds;
  uint32_t pid;
  absl::string_view name;
};

// A strict weak order.
bool ComesBefore(const v1::ProcessQuery& query, const SortKey& a, const SortKey& b);

struct TreeRow {
  size_t index = 0;  // Into the processes that were given.
  size_t depth = 0;
  bool has_next_sibling = false;
};

// Each process of one node after its parent, and siblings in the query's order.
std::vector<TreeRow> TreeOrder(const v1::ProcessQuery& query,
                               const std::vector<const v1::Process*>& processes);

}  // namespace jobtop
