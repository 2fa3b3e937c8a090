// The limits that a partition and a QOS put on one job.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Parses a partition's limits from `scontrol --oneliner show partition`, `scontrol show config`,
// and sinfo's lines of "%m %c" for the partition's nodes. The last two may be empty.
absl::StatusOr<v1::QueueLimits> ParseQueueLimits(absl::string_view partition,
                                                 absl::string_view config, absl::string_view sizes);

// Returns whether Slurm holds jobs to the limits of their QOS. `config` is the output of `scontrol
// show config`.
bool EnforcesQosLimits(absl::string_view config);

// Narrows `limits` to those of the QOS `name` in `scontrol --oneliner show assoc_mgr flags=qos`.
// That output does not say which of two limits overrides the other, so the tighter one is kept:
// Slurm accepts it either way.
void NarrowToQos(absl::string_view output, absl::string_view name, v1::QueueLimits& limits);

}  // namespace jobtop
