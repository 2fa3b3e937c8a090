// Arithmetic on readings of a job's cgroups.
#pragma once

#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Adds to the counters that `total` has and, if `create`, to the others too.
void AddCounters(const CgroupReading& addend, bool create, CgroupReading& total);

// Copies the fields that are known.
void Overlay(const CgroupReading& from, CgroupReading& to);

v1::Usage SavedCounters(const CgroupReading& reading);
CgroupReading RestoredCounters(const v1::Usage& saved);

bool IsAtLimit(const CgroupMemory& memory);

// Whether the levels fail to add up to the charge.
bool IsStale(const CgroupMemory& memory);

// Whether the levels are worth reading again, now that the charge is this.
bool MayHaveMoved(const CgroupMemory& before, const Charge& now);

// Brings the levels up to date from those of the cgroups at the ends of the tree. These lack what
// removed cgroups left behind, which is page cache and tmpfs files.
void CorrectLevels(const std::optional<MemoryLevels>& leaves, CgroupMemory& memory);

// By how much the levels fall short of the charge. Even fresh ones lag a little.
uint64_t UnattributedBytes(const CgroupMemory& memory);

}  // namespace jobtop
