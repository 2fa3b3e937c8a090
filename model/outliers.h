#pragma once

#include <cstddef>
#include <vector>

namespace jobtop {

struct Outliers {
  double median = 0;
  std::vector<size_t> indices;  // The farthest from the median comes first.
};

// Finds the values that lie far outside the spread of the others, and that also differ from the
// median by enough to matter. Among fewer than five values there are none.
Outliers FindOutliers(const std::vector<double>& values);

}  // namespace jobtop
