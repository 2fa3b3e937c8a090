// Parsers for what squeue and scontrol print.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Returns the argument for squeue's --Format that ends every field with `separator`.
std::string SqueueFormat(absl::string_view separator);

// Parses squeue's output in that format, with times in seconds since the epoch. Each record gives
// one entry.
absl::StatusOr<std::vector<v1::Facts>> ParseSqueue(absl::string_view output,
                                                   absl::string_view separator);

// Fills in each host's CPUs and memory from `scontrol --details show job`. The job's name is in
// that text too, and could forge a line, so the figures are used only if they add up to the
// allocation.
void ReadHostAllocations(absl::string_view output, v1::Facts& facts);

// Parses sinfo's lines of "%T %N".
absl::StatusOr<std::vector<SchedulerHost>> ParseNodeStates(absl::string_view output);

// Parses the lines of sinfo's format "%D %c %G".
absl::StatusOr<ClusterSize> ParseClusterSize(absl::string_view output);

// Returns each NodeAddr in `scontrol --oneliner show node` that differs from its NodeName.
std::map<std::string, std::string> ParseNodeAddresses(absl::string_view output);

// Returns the state with this name, or JOB_STATE_UNSPECIFIED if jobtop does not know the name.
v1::JobState SlurmState(absl::string_view state);

// Returns Slurm's spelling of the one state whose name is `text`, or starts with it, in upper or
// lower case. The result is empty if there is no such state, or several.
absl::string_view FindSlurmStateName(absl::string_view text, bool is_start);

// Returns the error for a field whose value jobtop does not understand.
absl::Status UnexpectedFieldError(absl::string_view field, absl::string_view value);

// Sets the exit status or the signal from "3:0" or "0:15". Returns false if the text has another
// form.
bool ReadSlurmExit(absl::string_view text, v1::Facts& facts);

// Sets the number and type of GPUs from a list such as "cpu=2,gres/gpu=2,gres/gpu:a100=2".
void ReadGpuCount(absl::string_view tres, v1::Facts& facts);

// Returns the value of `key` in "cpu=8,mem=16G" or "NodeName=n1 NodeAddr=ib1", or "" if it has
// none.
absl::string_view SlurmValue(absl::string_view pairs, char separator, absl::string_view key);

// Returns the indices of the job's GPUs on `host`. `output` is that of `scontrol --details show
// job`, which can hold the other tasks of an array too.
std::vector<uint32_t> ParseGpuIndices(absl::string_view output, absl::string_view job_id,
                                      const std::string& host);

}  // namespace jobtop
