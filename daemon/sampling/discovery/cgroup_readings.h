// Arithmetic on readings of a job's cgroups.
#pragma once

#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Adds `addend` to the counters that `total` has and, if `create` is set, to the others too.
void AddCounters(const CgroupReading& addend, bool create, CgroupReading& total);

// Copies the fields that are known in `from`, and leaves the others.
void Overlay(const CgroupReading& from, CgroupReading& to);

// These convert a reading's counters to and from their form in a checkpoint.
v1::Usage SavedCounters(const CgroupReading& reading);
CgroupReading RestoredCounters(const v1::Usage& saved);

bool IsAtLimit(const CgroupMemory& memory);

// Whether the levels fail to add up to the charge. memory.stat can lag by 2 s, the period of its
// flush (mm/memcontrol.c, Linux 6.12), while the charge is always fresh.
bool IsStale(const CgroupMemory& memory);

// Whether the levels are worth reading again, given that the charge is `now`.
bool MayHaveMoved(const CgroupMemory& before, const Charge& now);

// Brings the levels up to date from the sum of those of the leaf cgroups, which are fresh. The
// leaves lack what removed cgroups left behind, which is page cache and tmpfs files.
void CorrectLevels(const std::optional<MemoryLevels>& leaves, CgroupMemory& memory);

// Returns by how much the levels fall short of the charge. Even fresh levels lag a little.
uint64_t UnattributedBytes(const CgroupMemory& memory);

}  // namespace jobtop
