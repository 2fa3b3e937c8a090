#include "daemon/node_setup.h"

#include <sched.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/sampling/discovery/cgroup_finder.h"
#include "daemon/sampling/discovery/descendants.h"
#include "daemon/sampling/discovery/process_finder.h"
#include "probe/client/probe_client.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

template <typename T>
absl::StatusOr<T> ForRoot(absl::string_view option, absl::StatusOr<T> opened) {
  if (opened.ok()) return opened;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot open ", opened.status().message(), "; say where it is with ", option));
}

// Each process that the command of `jobtop run` starts gets a copy of each clock. So there are
// clocks only for the CPUs that it may use, which are those that this daemon may use.
absl::StatusOr<std::unique_ptr<SampleClocks>> OpenClocksOfRun(std::vector<int> cpus,
                                                              double interval_seconds) {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    std::erase_if(cpus, [&allowed](int cpu) { return !CPU_ISSET(cpu, &allowed); });
  return SampleClocks::OfDescendants(getppid(), cpus, interval_seconds);
}

absl::StatusOr<std::unique_ptr<SampleClocks>> OpenClocks(const DaemonOptions& options,
                                                         const NodeContext& node) {
  if (!options.config.daemon.profile) return absl::CancelledError("daemon.profile is false");
  if (!node.proc->has_own_pids())
    return absl::UnavailableError("--proc-root is not this machine's");
  const std::vector<int> cpus(node.machine.online_cpus.begin(), node.machine.online_cpus.end());
  if (cpus.empty()) return absl::UnavailableError("--sys-root lists no CPUs");
  if (options.run_channel) return OpenClocksOfRun(cpus, node.interval_seconds);
  ASSIGN_OR_RETURN(std::vector<UniqueFd> events, AskProbeForClocks(cpus));
  return SampleClocks::OfCpus(cpus, std::move(events));
}

}  // namespace

absl::StatusOr<NodeContext> DescribeNode(const DaemonOptions& options) {
  NodeContext node{.name = options.config.daemon.node_name,
                   .interval_seconds = options.config.daemon.interval_seconds};
  ASSIGN_OR_RETURN(node.proc, ForRoot("--proc-root", ProcFs::Open(options.proc_root)));
  // Without sysfs only the number of CPUs is unknown.
  node.machine =
      Machine::Read(node.proc->root(), Directory::Open(options.sys_root).value_or(Directory()));
  return node;
}

absl::StatusOr<Finders> MakeFinders(const DaemonOptions& options, const NodeContext& node,
                                    Events& events) {
  Finders finders;
  if (options.run_channel) {
    finders.push_back(std::make_unique<DescendantsFinder>(node.proc, getppid(), getuid()));
  } else {
    ASSIGN_OR_RETURN(Directory root,
                     ForRoot("--cgroup-root", Directory::Open(options.cgroup_root)));
    finders.push_back(std::make_unique<CgroupFinder>(std::move(root), AllJobLayouts(), node.name,
                                                     node.proc, events));
    if (node.proc->has_own_pids())
      finders.push_back(std::make_unique<ProcessFinder>(
          node.proc, AllJobLayouts(), options.cgroup_root, events, Clock::Real()));
  }
  return finders;
}

absl::StatusOr<std::unique_ptr<TaskEventSource>> TryTaskEvents(const DaemonOptions& options,
                                                               const NodeContext& node) {
  if (!options.config.daemon.exit_records)
    return absl::CancelledError("daemon.exit_records is false");
  // Exit records carry this machine's pids, which say nothing about a copy of /proc.
  if (!node.proc->has_own_pids())
    return absl::UnavailableError("--proc-root is not this machine's");
  auto source = ListenForTaskEvents(Directory::Open(options.sys_root).value_or(Directory()));
  if (source.ok()) return source;
  spdlog::warn(
      "no exit records ({}), so short-lived commands go unnamed; they need CAP_NET_ADMIN, outside "
      "any container",
      std::string(source.status().message()));
  return source;
}

absl::StatusOr<std::unique_ptr<Profiler>> TryProfiler(const DaemonOptions& options,
                                                      const NodeContext& node) {
  absl::StatusOr<std::unique_ptr<SampleClocks>> clocks = OpenClocks(options, node);
  if (clocks.ok()) return std::make_unique<Profiler>(*std::move(clocks));
  if (!absl::IsCancelled(clocks.status()) && node.proc->has_own_pids())
    spdlog::warn("no profiles ({}), so waiting in MPI counts as work",
                 std::string(clocks.status().message()));
  return clocks.status();
}

absl::StatusOr<Cluster::Shared> OpenCluster(Config config, bool asks_scheduler) {
  // An epilogue gives up after 3 s, and a partial answer is better than none.
  config.network.timeout_seconds = std::min(config.network.timeout_seconds, 1.3);
  config.network.relay.clear();
  if (!asks_scheduler) config.scheduler.name = "none";
  return Cluster::ForDaemon(config);
}

}  // namespace jobtop
