#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace jobtop {

// What is known of which GPUs one job holds on this node.
struct GpuHolding {
  // GpuGrants keeps these.

  // The job was given GPUs, or only the driver can tell whether it has any.
  bool may_have_any = false;
  std::vector<uint32_t> indices;  // The GPUs that it was given, in the scheduler's numbering.
  std::optional<std::vector<uint32_t>> new_indices;  // The same, until `given` has followed them.
  std::future<absl::StatusOr<std::vector<uint32_t>>> answer;
  // The uptime at which to query the scheduler: 0 until that is planned, and infinite once there
  // is no more to ask.
  double query_uptime = 0;
  int queries = 0;
  // The job's environment is read once. The GPUs that it names hold until another job has one of
  // them.
  bool has_read_claims = false;
  bool is_from_claims = false;

  // GpuMonitor keeps these.

  // How far the reading of GPUs has come for this job. The GPUs are listed anew for each job,
  // because slices may have been made for it.
  enum class Stage { kNotRead, kBeingListed, kRead, kLastReading, kLeft };
  Stage stage = Stage::kNotRead;
  std::set<std::string> given;  // The UUIDs of the GPUs in `indices`.
  // The numbers of the GPUs whose device files the job's processes have had open, and when to look
  // for more.
  std::set<uint32_t> open_devices;
  double look_uptime = 0;
  bool was_seen_by_pid = false;  // The driver has listed one of the job's processes.
};

}  // namespace jobtop
