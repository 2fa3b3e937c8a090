// Where the threads of a job are, as `jobtop stack` and the live view show it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// The stacks of one job at one moment, merged over its nodes.
struct JobStacks {
  std::string job_id;
  v1::Stacks stacks;
};

struct StackReport {
  // An array has an entry for each task. A finished job has one for each time at which its stacks
  // were kept.
  std::vector<JobStacks> entries;
  bool has_several_jobs = false;
  std::set<std::string> missing_nodes;  // The nodes whose stacks are not in the report.
  std::vector<std::string> warnings;
};

// The groups that are shown, in their order.
struct ShownStacks {
  std::vector<const v1::StackGroup*> groups;
  uint64_t hidden_threads = 0;
};

// Whether the threads wait for other threads of their own process, as in a lock or a join.
bool WaitsForThreads(const v1::StackGroup& group);

bool MayShareAProcess(const v1::StackGroup& a, const v1::StackGroup& b);

// Without `all_threads`, this leaves out the launchers, and the threads that say nothing about
// where their process is. `stacks` must outlive the result.
ShownStacks ChooseStackGroups(const v1::Stacks& stacks, bool all_threads);

}  // namespace jobtop
