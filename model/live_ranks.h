// Which ranks of a job are alive, kept as ranges so that a million ranks cost little.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "jobtop/v1/pool.pb.h"

namespace jobtop {

// The union of the live ranks of some nodes. Numbers beyond their group's size are ignored.
class RankTally {
 public:
  void Add(const v1::LiveRanks& ranks);
  void Add(const v1::PooledRanks& ranks);

  // Returns each group, in order of name. Its ranges ascend, and neither overlap nor touch.
  std::vector<v1::PooledRanks> Groups() const;

 private:
  using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;  // The first and last numbers.

  std::map<std::pair<std::string, uint32_t>, Ranges> ranges_of_group_;  // By name and size.
};

}  // namespace jobtop
