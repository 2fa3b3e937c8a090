#pragma once

#include <cstdint>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "collectors/node/machine.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// The CPUs and the memory limit to which a job's cgroups confine it, as last read.
class Confinement {
 public:
  void Update(const CgroupReading& reading, const Machine& machine) {
    if (reading.memory_limit_bytes) resources_.set_memory_bytes(*reading.memory_limit_bytes);
    if (reading.cpus.empty() || reading.cpus == cpus_) return;
    cpus_ = reading.cpus;
    resources_.set_cpus(cpus_.size());
    resources_.clear_cores();
    if (const auto cores = machine.CountCores(cpus_)) resources_.set_cores(*cores);
  }

  // Returns 0 if there is no limit.
  uint64_t memory_limit_bytes() const { return resources_.memory_bytes(); }

  void Describe(v1::Part& part) const { *part.mutable_confinement() = resources_; }
  void Restore(const v1::Part& part) { resources_ = part.confinement(); }

 private:
  std::vector<uint32_t> cpus_;  // Cores are counted again only when these change.
  v1::Resources resources_;
};

}  // namespace jobtop
