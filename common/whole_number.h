#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace jobtop {

// The whole part of `value`, clamped between 0 and the lesser of 1e18 and the type's largest value.
// Unlike a cast, this is defined for any value, which matters where figures come from another
// machine.
template <typename Whole = int64_t>
Whole WholeNumber(double value) {
  constexpr double kMost = std::min(static_cast<double>(std::numeric_limits<Whole>::max()), 1e18);
  return value > 0 ? static_cast<Whole>(std::min(value, kMost)) : 0;
}

}  // namespace jobtop
