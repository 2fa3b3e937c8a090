#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace jobtop {

// Returns "a", "a or b", "a, b or c" and so on, or "" for no words.
inline std::string JoinAlternatives(const std::vector<std::string>& words,
                                    const char* conjunction = " or ") {
  if (words.size() < 2) return absl::StrJoin(words, "");
  return absl::StrCat(absl::StrJoin(words.begin(), words.end() - 1, ", "), conjunction,
                      words.back());
}

// Returns "a, b and c".
inline std::string JoinWithAnd(const std::vector<std::string>& words) {
  return JoinAlternatives(words, " and ");
}

}  // namespace jobtop
