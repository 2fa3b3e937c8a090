#include "daemon/records/three_digits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace jobtop {
namespace {

constexpr int kCodesOfDecade = 900;
constexpr int kDecadesBelowOne = 9;

// A double holds each of these exactly.
constexpr std::array kPowersOfTen = {1e0, 1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,
                                     1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17};

// This is one operation on exact operands, and so gives the same on every machine.
constexpr double Scaled(int digits, int decade) {
  const int exponent = decade - kDecadesBelowOne;
  return exponent < 0 ? digits / kPowersOfTen[-exponent] : digits * kPowersOfTen[exponent];
}

constexpr auto kFirstOfDecades = [] {
  std::array<double, kCodeCount / kCodesOfDecade> numbers{};
  for (int decade = 0; decade < std::ssize(numbers); ++decade)
    numbers[decade] = Scaled(100, decade);
  return numbers;
}();

}  // namespace

double NumberOfCode(int code) {
  return code == 0 ? 0 : Scaled(100 + (code - 1) % kCodesOfDecade, (code - 1) / kCodesOfDecade);
}

std::optional<int> CodeAbove(double level) {
  if (std::isnan(level) || level < 0 || level > NumberOfCode(kCodeCount - 1)) return std::nullopt;
  if (level <= kFirstOfDecades[0]) return level == 0 ? 0 : 1;
  // The fraction 1233 / 4096 is log10(2), so this is the right decade or the one below.
  const int binary_exponent = static_cast<int>(std::bit_cast<uint64_t>(level) >> 52) - 1023;
  int decade = std::max(0, (binary_exponent * 1233 >> 12) + kDecadesBelowOne - 2);
  while (decade + 1 < std::ssize(kFirstOfDecades) && kFirstOfDecades[decade + 1] <= level) ++decade;
  // The division can be off in its last bit, so the search starts a little low.
  int digits = static_cast<int>(level / kFirstOfDecades[decade] * 100 - 1e-6);
  while (digits < 1000 && Scaled(digits, decade) < level) ++digits;
  return decade * kCodesOfDecade + digits - 99;
}

}  // namespace jobtop
