// The attributes of a PBS or Torque job, which qstat and the accounting log share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "schedulers/values.h"

namespace jobtop {

// Returns the id without its server: "12[3]" for "12[3].server" or "12[3].server@other".
std::optional<std::string> ParsePbsJobId(absl::string_view text);

// The size of a job on a Cray with ALPS, from its mppwidth, mppdepth and mppnppn.
struct CraySize {
  uint32_t cpus = 0;   // 0 for a job that is not on such a Cray.
  uint32_t nodes = 0;  // 0 if the number of nodes is not known.
};
CraySize ParseCraySize(absl::string_view width, absl::string_view depth,
                       absl::string_view per_node);

// Calls `add` with each host and its CPUs in "n1/0*8+n2/0-3,6+n2/7".
void ForEachExecHost(absl::string_view exec_host,
                     const std::function<void(absl::string_view, uint32_t)>& add);

// Counts a job's GPUs, from its Resource_List.ngpus, exec_gpus and Resource_List.nodes.
uint32_t CountPbsGpus(absl::string_view ngpus, absl::string_view exec_gpus,
                      absl::string_view nodes);

// Returns a job's energy, from PBS's resources_used.energy in kWh, or Torque's energy_used.
std::optional<double> PbsEnergyJoules(absl::string_view energy, absl::string_view energy_used);

// Returns the facts of a job. `fields` have qstat's names, such as "Resource_List.mem", and the
// job's id under "id". The state is left unspecified if its letter is not known.
v1::Facts PbsFacts(const JobFields& fields, double now);

}  // namespace jobtop
