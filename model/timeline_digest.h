// What advice and warnings need to know of one node's timeline. In a large job the nodes' timelines
// are added up on the way, and only a digest of each arrives.
#pragma once

#include <optional>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "model/trends.h"

namespace jobtop {

// A run with more nodes than this is judged by its nodes' digests even if their timelines are at
// hand, so that its grade and advice do not depend on how it was gathered.
inline constexpr int kMostNodesWithoutDigests = 32;

// `first_kill` is the node's first kill for lack of memory, or null.
v1::TimelineDigest DigestOf(const v1::Timeline& timeline, const v1::OomKill* first_kill);

// CPU time, and the most CPUs that were busy while it was used.
struct CpuLoad {
  double cpus = 0;
  double cpu_seconds = 0;
};

// Returns one load for each bucket of the timeline.
std::vector<CpuLoad> CpuLoadsOf(const v1::Timeline& timeline);

// Each of the following reads the node's digest if it has one, and otherwise its timeline.

std::vector<CpuLoad> CpuLoadsOf(const v1::RunNode& node);

// Returns the level that memory reached or exceeded for a tenth of the run, if that is known.
std::optional<double> SustainedMemoryOf(const v1::RunNode& node, double wall_seconds);

// These apply RecentGrowth and GrowthToTheEnd. The end is that of the timeline, or the first kill.
std::optional<MemoryGrowth> RecentGrowthOf(const v1::RunNode& node);
std::optional<MemoryGrowth> GrowthToTheEndOf(const v1::RunNode& node);

// Returns the last moment that the node's timeline covers, if it has one.
std::optional<double> EndOfTimeline(const v1::RunNode& node);

}  // namespace jobtop
