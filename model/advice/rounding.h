// The arithmetic that planning a request shares with writing it as a change.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "common/whole_number.h"

namespace jobtop {

inline double RoundUp(double value, double step) { return std::ceil(value / step) * step; }
inline uint32_t DivideUp(double a, double b) { return WholeNumber<uint32_t>(std::ceil(a / b)); }

// Returns `value`, but no more than `limit`. A limit of 0 means none.
inline double Capped(double value, double limit) {
  return limit > 0 ? std::min(value, limit) : value;
}

}  // namespace jobtop
