// Ratios of what a run used to what it held. Each is empty if a figure that it needs is unknown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The nodes for which there are no figures.
std::vector<std::string> MissingNodes(const v1::Run& run);

// Whether the totals cover all of the job: every node, from its start, and up to now or its end.
bool IsComplete(const v1::Run& run);

// The node whose memory peak came closest to its allocation. Null if none has both.
const v1::RunNode* FullestNode(const v1::Run& run);

// The CPUs that usage can be set against: all that were allocated, less those on nodes whose CPU
// time is unknown.
std::optional<uint32_t> MeasuredCpus(const v1::Run& run);

// CPU time over allocated CPUs times wall time. 1 is full use; it is never capped.
std::optional<double> CpuEfficiency(const v1::Run& run);
std::optional<double> CpuEfficiency(const v1::Run& run, const v1::RunNode& node);

// The same against physical cores, where they are known. Busy siblings do not take it above 1.
std::optional<double> CoreEfficiency(const v1::Run& run);

// The accuracy that is promised: less memory than this is not worth a reader's time.
uint64_t MemoryTolerance(const v1::Usage& usage);

// Whether the peak may have been higher by more than that, so that it must be shown as a range.
bool PeakIsInDoubt(const v1::Usage& usage);

// The memory peak over the memory allocated.
std::optional<double> MemoryEfficiency(const v1::Run& run);
std::optional<double> MemoryEfficiency(const v1::RunNode& node);

}  // namespace jobtop
