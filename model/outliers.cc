#include "model/outliers.h"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

double MiddleValue(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return (*std::max_element(values.begin(), middle) + *middle) / 2;
}

}  // namespace

Outliers FindOutliers(const std::vector<double>& values) {
  // This is Iglewicz and Hoaglin's limit of 3.5 on the modified z-score, in median deviations.
  constexpr double kMostDeviations = 3.5 / 0.6745;
  constexpr double kRatioThatMatters = 1.5;
  if (values.empty()) return {};
  Outliers found{.median = MiddleValue(values)};
  if (values.size() < 5) return found;
  std::vector<double> deviations;
  deviations.reserve(values.size());
  for (const double value : values) deviations.push_back(std::abs(value - found.median));
  const double limit = kMostDeviations * MiddleValue(deviations);
  for (size_t i = 0; i < values.size(); ++i) {
    if (deviations[i] > limit && (values[i] > found.median * kRatioThatMatters ||
                                  values[i] < found.median / kRatioThatMatters))
      found.indices.push_back(i);
  }
  std::ranges::stable_sort(found.indices, std::greater(),
                           [&deviations](size_t i) { return deviations[i]; });
  return found;
}

}  // namespace jobtop
