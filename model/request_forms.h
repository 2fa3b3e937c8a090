// The forms in which a job asks for its resources. Advice and the schedulers' directives both go by
// these, so that the words and the lines to paste agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A size as a request gives it: "3G" or "750M", rounded up.
std::string DirectiveSize(uint64_t bytes);

// The value of "name=value" among the request's options, "" for a bare name, and empty if the job
// did not give that option.
std::optional<absl::string_view> FindOption(const v1::JobRequest& request, absl::string_view name);

// The value of an option that asks for GPUs, such as "a100:2" or "2".
struct GpuOption {
  std::string type;  // Empty if any type will do.
  uint32_t count = 0;
};
std::optional<GpuOption> FindGpuOption(const v1::JobRequest& request, absl::string_view name);

// The job's number of nodes, which is at least 1.
uint32_t NodeCount(const v1::Facts& facts);

// The most GPUs that the job had on one node, as far as its facts show.
uint32_t HeldGpusPerNode(const v1::Facts& facts);

// False if the facts show that some of its nodes had more GPUs than others.
bool HasEvenGpus(const v1::Facts& facts);

// The GPUs that the job would have on each node if it shared its nodes. Slurm gives an exclusive
// job all of a node's GPUs, however few it asked for.
uint32_t AskedGpusPerNode(const v1::Facts& facts);

// Whether the change gives an amount of memory, in any form.
bool ChangesMemory(const v1::Change& change);

}  // namespace jobtop
