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

// The argument of squeue's --Format that ends every field with `separator`.
std::string SqueueFormat(absl::string_view separator);

// Parses the output for that format, with times in seconds since the epoch. One entry a record.
absl::StatusOr<std::vector<v1::Facts>> ParseSqueue(absl::string_view output,
                                                   absl::string_view separator);

// From `scontrol --details show job`: fills in each host's CPUs and memory. The job's name is in
// that text too, so they are taken only if they add up to the allocation.
void ReadHostShares(absl::string_view output, v1::Facts& facts);

// From sinfo's lines of "%T %N".
absl::StatusOr<std::vector<SchedulerHost>> ParseNodeStates(absl::string_view output);

// From `scontrol --oneliner show node`: each NodeAddr that differs from its NodeName.
std::map<std::string, std::string> ParseNodeAddresses(absl::string_view output);

// JOB_STATE_UNSPECIFIED for a name that jobtop does not know.
v1::JobState SlurmState(const std::string& state);

// Sets the exit status or the signal from "3:0" or "0:15". False if the text has another form.
bool ReadSlurmExit(absl::string_view text, v1::Facts& facts);

// Sets the number and type of GPUs from a list such as "cpu=2,gres/gpu=2,gres/gpu:a100=2".
void ReadGpuCount(absl::string_view tres, v1::Facts& facts);

// The value of `key` in "cpu=8,mem=16G" or "NodeName=n1 NodeAddr=ib1", or "".
absl::string_view SlurmValue(absl::string_view pairs, char separator, absl::string_view key);

// From `scontrol --details show job`, which can hold the other tasks of an array too.
std::vector<uint32_t> ParseGpuIndices(absl::string_view output, absl::string_view job_id,
                                      const std::string& host);

}  // namespace jobtop
