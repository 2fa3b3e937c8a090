#include "model/live_ranks.h"

#include <algorithm>

namespace jobtop {

void RankTally::Add(const v1::LiveRanks& ranks) {
  Ranges& ranges = ranges_of_group_[{ranks.group(), ranks.group_size()}];
  for (const uint32_t number : ranks.numbers()) {
    if (number >= ranks.group_size()) continue;
    if (!ranges.empty() && ranges.back().second + 1 == number) {
      ranges.back().second = number;
    } else {
      ranges.emplace_back(number, number);
    }
  }
}

void RankTally::Add(const v1::PooledRanks& ranks) {
  Ranges& ranges = ranges_of_group_[{ranks.group(), ranks.group_size()}];
  for (int i = 0; i < std::min(ranks.firsts_size(), ranks.lasts_size()); ++i) {
    if (ranks.firsts(i) <= ranks.lasts(i) && ranks.lasts(i) < ranks.group_size())
      ranges.emplace_back(ranks.firsts(i), ranks.lasts(i));
  }
}

std::vector<v1::PooledRanks> RankTally::Groups() const {
  std::vector<v1::PooledRanks> groups;
  for (auto [key, ranges] : ranges_of_group_) {
    v1::PooledRanks& group = groups.emplace_back();
    group.set_group(key.first);
    group.set_group_size(key.second);
    std::ranges::sort(ranges);
    for (const auto& [first, last] : ranges) {
      const int previous = group.lasts_size() - 1;
      if (previous >= 0 && first <= group.lasts(previous) + 1) {
        group.set_lasts(previous, std::max(last, group.lasts(previous)));
      } else {
        group.add_firsts(first);
        group.add_lasts(last);
      }
    }
  }
  return groups;
}

}  // namespace jobtop
