// Adds up a job's use of Lustre.
#pragma once

#include <map>
#include <string>

#include "collectors/lustre/job_stats.h"
#include "jobtop/v1/equipment.pb.h"

namespace jobtop {

// The sum of one job's counters over any number of Lustre targets.
class LustreTally {
 public:
  void Add(const std::string& target, const LustreCounters& counters);

  // Returns the sum in the API's form. `targets` is the number of storage targets that exist.
  v1::LustreUse Describe(size_t targets) const;

  uint64_t bytes() const { return total_.reads.bytes + total_.writes.bytes; }
  uint64_t operations() const;

 private:
  LustreCounters total_;
  std::map<std::string, uint64_t> bytes_of_target_;
};

// Adds figures that come from other targets or other nodes than those in `total`.
void AddLustre(const v1::LustreUse& other, v1::LustreUse& total);

// Returns the number of metadata operations of all kinds.
uint64_t OperationsIn(const v1::LustreUse& use);

// Returns the bytes read plus the bytes written.
uint64_t BytesIn(const v1::LustreUse& use);

}  // namespace jobtop
