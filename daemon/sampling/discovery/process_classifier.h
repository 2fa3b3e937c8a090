#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectors/procfs/proc_fs.h"
#include "daemon/runtime/guarded_reads.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// A scheduler's program that starts jobs.
struct Launcher {
  const JobLayout* layout = nullptr;
  std::string program;
};

// Finds the job of a process that a launcher has started.
struct LaunchRead final : GuardedReads::Read {
  void Perform() override;

  std::shared_ptr<const ProcFs> proc;
  Launcher launcher;
  pid_t pid = 0;
  ProcTies ties;
  bool uses_cgroups = false;

  std::optional<Launched> job;
  std::optional<double> start_uptime;
};

// Answers questions about one process, from what no user can forge. No job can stall a call.
class ProcessClassifier {
 public:
  ProcessClassifier(std::shared_ptr<const ProcFs> proc, std::vector<const JobLayout*> layouts,
                    std::string cgroup_root);

  // Returns the launcher that one of root's processes is, if any. The answer goes by the file that
  // runs, since a link can give any program any name.
  std::optional<Launcher> AsLauncher(pid_t pid) const;

  // Whether one of root's processes is jobtop-probe, whose workers run as the owners of jobs.
  bool IsProbe(pid_t pid) const;

  // Returns the layout of the job whose cgroup holds the process, or null if it is in no job's.
  const JobLayout* LayoutOfCgroup(pid_t pid) const;

  // Whether the process has given up its memory on its way out, or is gone. On cgroup v1, such a
  // process is shown in the root cgroup wherever it ran (proc_cgroup_show in
  // kernel/cgroup/cgroup.c), and its namespaces are soon gone too. So call this after
  // LayoutOfCgroup and IsOnOtherHost, whose answers hold only if this one is false.
  bool IsExiting(pid_t pid) const;

  // Whether the process has another host name and another network, as on a node within this
  // machine.
  bool IsOnOtherHost(pid_t pid) const;

 private:
  const std::shared_ptr<const ProcFs> proc_;
  const std::vector<const JobLayout*> layouts_;
  const std::string cgroup_root_;
  const std::string own_network_;
  const std::string own_name_;
};

}  // namespace jobtop
