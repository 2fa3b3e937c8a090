// The forms in which a job asks for its resources. The advice and the schedulers' directives both
// use these functions, so that the words and the lines to paste agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Formats a size as a request gives it, rounded up: "3G" or "750M".
std::string DirectiveSize(uint64_t bytes);

// Returns the value of "name=value" among the request's options, or "" for a bare name. The result
// is empty if the job did not give that option.
std::optional<absl::string_view> FindOption(const v1::JobRequest& request, absl::string_view name);

// The value of an option that asks for GPUs, such as "a100:2" or "2".
struct GpuOption {
  std::string type;  // Empty if any type will do.
  uint32_t count = 0;
};
std::optional<GpuOption> FindGpuOption(const v1::JobRequest& request, absl::string_view name);

// Returns the CPUs that the job asked for in all, if accounting shows that it got another number.
std::optional<uint32_t> AccountedCpuRequest(const v1::Facts& facts);

// Returns the job's number of nodes, which is at least 1.
uint32_t NodeCount(const v1::Facts& facts);

// Returns the most GPUs that the job had on one node, as far as its facts show.
uint32_t HeldGpusPerNode(const v1::Facts& facts);

// False if the facts show that some of the job's nodes had more GPUs than others.
bool HasEvenGpus(const v1::Facts& facts);

// Returns the GPUs that the job would have on each node if it shared its nodes. This can be fewer
// than it held, because Slurm gives an exclusive job all of a node's GPUs.
uint32_t AskedGpusPerNode(const v1::Facts& facts, const SchedulerTraits& scheduler);

// True if the change gives an amount of memory, in any form.
bool ChangesMemory(const v1::Change& change);

}  // namespace jobtop
