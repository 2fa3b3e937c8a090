// How a list of nodes is split into branches, and which node of a branch gathers it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace jobtop {

// Nobody calls more nodes or branches than this, as long as each branch has a node that works.
inline constexpr size_t kTreeWidth = 32;

// Into how many equal branches a daemon splits more than kTreeWidth nodes. The tree gets as few
// levels as it can, and all its levels are about equally wide.
size_t CountBranches(size_t nodes);

// How many daemons the longest chain of calls for that many nodes passes through, without the node
// that only answers.
size_t CountLevels(size_t nodes);

// The position, within its branch, of the node that is asked to gather the branch after `failures`
// others have failed to. Empty once it is better to call the nodes directly. `depth` is that of the
// caller, and keeps one node from heading several levels.
std::optional<size_t> HeadOfBranch(size_t nodes, uint32_t depth, size_t failures);

}  // namespace jobtop
