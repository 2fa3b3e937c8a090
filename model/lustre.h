#pragma once

#include <map>
#include <string>

#include "collectors/lustre/job_stats.h"
#include "jobtop/v1/equipment.pb.h"

namespace jobtop {

// One job's counters, over any number of targets.
class LustreTally {
 public:
  void Add(const std::string& target, const LustreCounters& counters);

  // `targets` is how many storage targets there are.
  v1::LustreUse Describe(size_t targets) const;

  uint64_t bytes() const { return total_.reads.bytes + total_.writes.bytes; }
  uint64_t operations() const;

 private:
  LustreCounters total_;
  std::map<std::string, uint64_t> bytes_of_target_;
};

// For figures of different targets or nodes.
void AddLustre(const v1::LustreUse& other, v1::LustreUse& total);

uint64_t OperationsIn(const v1::LustreUse& use);
uint64_t BytesIn(const v1::LustreUse& use);

}  // namespace jobtop
