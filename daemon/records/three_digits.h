// The numbers of three digits, to which timelines are rounded. They are counted from the smallest,
// and a number's place in that count is its code. The codes are part of the stored format.
#pragma once

#include <optional>

namespace jobtop {

// The codes stand for 0, then 100e-9, 101e-9 and so on up to 999e17.
inline constexpr int kCodeCount = 1 + 27 * 900;

double NumberOfCode(int code);

// The code of the smallest number that is not below `level`. There is none for a level that is
// negative, too large or not a number.
std::optional<int> CodeAbove(double level);

}  // namespace jobtop
