// Ratios of what a run used to what it was allocated. A ratio is empty if a figure that it needs is
// unknown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Returns the names of the nodes for which there are no figures.
std::vector<std::string> MissingNodes(const v1::Run& run);

// True if the run names all its nodes, and has figures for each.
bool HasAllNodes(const v1::Run& run);

// True if the totals cover the whole job: every node, from the job's start until now or its end.
bool IsComplete(const v1::Run& run);

// Returns the node whose memory peak came closest to its allocation, or null if no node has both
// figures.
const v1::RunNode* FullestNode(const v1::Run& run);

// Returns the number of CPUs with which CPU time can be compared: all that were allocated, less
// those on nodes whose CPU time is unknown.
std::optional<uint32_t> MeasuredCpus(const v1::Run& run);

// Returns CPU time / (allocated CPUs x wall time). Full use gives 1, and the result is not capped.
std::optional<double> CpuEfficiency(const v1::Run& run);
std::optional<double> CpuEfficiency(const v1::Run& run, const v1::RunNode& node);

// Returns CPU time / (physical cores x wall time), if the cores are known. The result is capped at
// 1, which busy sibling threads could otherwise exceed.
std::optional<double> CoreEfficiency(const v1::Run& run);

// Returns the accuracy that jobtop promises for the memory peak. A smaller difference is not worth
// showing.
uint64_t MemoryTolerance(const v1::Usage& usage);

// True if the real peak may exceed the measured one by more than MemoryTolerance. Views then show
// the peak as a range.
bool PeakIsInDoubt(const v1::Usage& usage);

// Returns the memory peak / the memory allocated.
std::optional<double> MemoryEfficiency(const v1::Run& run);
std::optional<double> MemoryEfficiency(const v1::RunNode& node);

}  // namespace jobtop
