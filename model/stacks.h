// Merges stacks over threads and nodes, and puts them into words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// v1::Stacks holds at most this many groups.
inline constexpr int kMaxStackGroups = 256;

// Whether the two sides of a merge are from the same nodes.
enum class StackNodes { kSame, kDifferent };

// Adds `addend` to `total`, and puts the groups in the order in which they are shown: ranks, then
// other processes, then launchers; within each, main threads first, and the smallest group first.
// Threads in the same calls form one group, even if the innermost call is at different lines.
void AddStacks(const v1::Stacks& addend, StackNodes nodes, v1::Stacks& total);

uint64_t CountRanks(const v1::RankSet& ranks);

// Returns text such as "0-16,18-255".
std::string RanksText(const v1::RankSet& ranks);

// Returns the function's name, or else its module's in brackets. The text is not escaped.
std::string FrameName(const v1::Frame& frame);

}  // namespace jobtop
