#include "gather/tree/tree_shape.h"

#include <algorithm>
#include <cmath>

namespace jobtop {

size_t CountLevels(size_t nodes) {
  size_t levels = 1;
  for (size_t reached = kTreeWidth; reached < nodes; reached *= kTreeWidth) ++levels;
  return levels;
}

size_t CountBranches(size_t nodes) {
  const auto levels = static_cast<double>(CountLevels(nodes));
  size_t branches = 2;
  while (std::pow(static_cast<double>(branches), levels) < static_cast<double>(nodes)) ++branches;
  return branches;
}

std::optional<size_t> HeadOfBranch(size_t nodes, uint32_t depth, size_t failures) {
  // Neighbours share a rack, and tend to fail together, so the candidates lie far apart.
  const size_t candidates = std::min<size_t>(nodes, 4);
  if (failures >= candidates) return std::nullopt;
  return (depth + failures * nodes / candidates) % nodes;
}

}  // namespace jobtop
