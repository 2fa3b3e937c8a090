// Tells where a process came from that is in no running job.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "jobtop/v1/load.pb.h"
#include "schedulers/job_layout.h"

namespace jobtop {

struct OriginEvidence {
  uid_t uid = 0;
  bool is_kernel_thread = false;
  bool is_below_sshd = false;  // One of the process's ancestors is an ssh server.
  std::string environment;     // As in /proc/PID/environ. The owner can forge it.
  std::string cgroups;         // As in /proc/PID/cgroup.
};

// Sets the origin of `process`, and its source.
void FindOrigin(const OriginEvidence& evidence, const std::vector<const JobLayout*>& layouts,
                v1::OutsideProcess& process);

}  // namespace jobtop
