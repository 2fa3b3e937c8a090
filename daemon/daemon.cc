#include "daemon/daemon.h"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "collectors/exits/task_events.h"
#include "common/status.h"
#include "common/version.h"
#include "daemon/archive/archive_server.h"
#include "daemon/archive/pusher.h"
#include "daemon/sampling/cgroup_finder.h"
#include "daemon/sampling/descendants.h"
#include "daemon/sampling/process_finder.h"
#include "daemon/sampling/sampler.h"
#include "daemon/server/server.h"
#include "rpc/node_calls.h"
#include "schedulers/registry.h"

namespace jobtop {
namespace {

using Finders = std::vector<std::unique_ptr<JobFinder>>;

template <typename T>
absl::StatusOr<T> ForRoot(absl::string_view option, absl::StatusOr<T> opened) {
  if (opened.ok()) return opened;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot open ", opened.status().message(), "; say where it is with ", option));
}

// Readable once the daemon is asked to stop.
UniqueFd CatchStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  // Log rotation sends SIGHUP to daemons out of habit.
  for (const int ignored : {SIGPIPE, SIGHUP}) static_cast<void>(std::signal(ignored, SIG_IGN));
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC));
}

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
      finders.push_back(
          std::make_unique<ProcessFinder>(node.proc, AllJobLayouts(), options.cgroup_root, events));
  }
  return finders;
}

std::unique_ptr<TaskEventSource> TryTaskEvents(const DaemonOptions& options,
                                               const NodeContext& node) {
  // Their ids are this machine's, and so say nothing of a copy of /proc.
  if (!node.proc->has_own_pids()) return nullptr;
  auto source = ListenForTaskEvents(Directory::Open(options.sys_root).value_or(Directory()));
  if (source.ok()) return *std::move(source);
  spdlog::warn(
      "no exit records ({}), so short-lived commands go unnamed; they need CAP_NET_ADMIN, outside "
      "any container",
      std::string(source.status().message()));
  return nullptr;
}

absl::StatusOr<Cluster> OpenCluster(const DaemonOptions& options, const NodeContext& node) {
  // An epilogue gives up after 3 s, and a partial answer is better than none.
  Config config = options.config;
  config.network.timeout_seconds = std::min(config.network.timeout_seconds, 1.3);
  config.network.relay.clear();
  // The scheduler knows nothing of a user's command, or of the jobs in a copy of /proc.
  if (options.run_channel || !node.proc->has_own_pids())
    return Cluster::AtSocket(config.daemon.socket, config);
  return Cluster::Open(config, {});
}

GpuFinder FinderOfGpus(const std::shared_ptr<const Cluster>& cluster, const std::string& host) {
  return [cluster, host](const std::string& name, const std::string& job_id) {
    const Scheduler* scheduler = cluster->scheduler();
    return scheduler != nullptr && scheduler->name() == name ? scheduler->FindGpus(job_id, host)
                                                             : std::vector<uint32_t>();
  };
}

// Ticks fall on multiples of the interval on the wall clock, so that all nodes of a job are
// disturbed at the same instant.
double NextTickUptime(double interval_seconds) {
  const Instant now = Instant::Now();
  const double wait = interval_seconds - std::fmod(now.wall, interval_seconds);
  return now.uptime + (wait < interval_seconds / 10 ? wait + interval_seconds : wait);
}

void Acknowledge(int run_channel) { send(run_channel, "", 1, MSG_NOSIGNAL); }

// False once the client has gone.
bool ServeRunChannel(int channel, Sampler& sampler) {
  WaitReport report;
  if (recv(channel, &report, sizeof report, 0) != sizeof report) return false;
  sampler.FinishRun(report);
  Acknowledge(channel);
  return true;
}

struct Wakers {
  int stop = -1;
  int run_channel = -1;
  int events = -1;
  int requests = -1;
};

void SampleUntilStopped(const Wakers& wakers, double interval_seconds, Sampler& sampler) {
  std::array<pollfd, 4> polled = {{{.fd = wakers.stop, .events = POLLIN},
                                   {.fd = wakers.run_channel, .events = POLLIN},
                                   {.fd = wakers.events, .events = POLLIN},
                                   {.fd = wakers.requests, .events = POLLIN}}};
  double next_tick = NextTickUptime(interval_seconds);
  while (true) {
    const double wait = std::min(next_tick, sampler.due_uptime()) - Uptime();
    if (poll(polled.data(), polled.size(), PollMilliseconds(wait)) < 0) continue;
    if (polled[0].revents != 0) return;
    if (polled[1].revents != 0 && !ServeRunChannel(wakers.run_channel, sampler)) return;
    if (Uptime() >= next_tick) {
      sampler.Tick();
      next_tick = NextTickUptime(interval_seconds);
    } else {
      sampler.Attend();
    }
  }
}

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  const UniqueFd stop = CatchStopSignals();
  RaiseOpenFileLimit();
  if (options.is_archive) return ServeArchive(options.config, stop.get());
  Events events;
  Ledger ledger;
  ASSIGN_OR_RETURN(const NodeContext node, DescribeNode(options));
  ASSIGN_OR_RETURN(Finders finders, MakeFinders(options, node, events));
  ASSIGN_OR_RETURN(const std::unique_ptr<History> history,
                   History::Open(options.config.store, Instant::Now()));
  ASSIGN_OR_RETURN(Cluster opened, OpenCluster(options, node));
  const auto shared_cluster = std::make_shared<const Cluster>(std::move(opened));
  const Cluster& cluster = *shared_cluster;
  LustreServer lustre(options.proc_root);
  FactsKeeper facts(cluster, *history, node.name);
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                   Server::Bind(options.config, {ledger, *history, facts, cluster, lustre}));

  Sampler sampler(node,
                  {.finders = std::move(finders),
                   .task_events = TryTaskEvents(options, node),
                   .equipment = std::make_unique<EquipmentMonitor>(
                       KernelRoots{options.proc_root, options.sys_root},
                       FinderOfGpus(shared_cluster, node.name), node.interval_seconds),
                   .clock = Instant::Now,
                   .observer = std::bind_front(&FactsKeeper::Observe, &facts)},
                  events, ledger, *history);
  if (!options.run_channel && !history->keeps_checkpoints()) {
    spdlog::warn("there is no --state-dir, so jobs are forgotten when jobtopd stops");
  }
  sampler.Tick();
  server->Start();
  std::optional<Pusher> pusher;
  if (const std::optional<NodeAddress> archive = ArchiveAddress(options.config))
    pusher.emplace(options.config, *archive, cluster.seal(), ledger, *history);
  spdlog::info("jobtopd {} on {} samples every {} s, and listens on {}", Version(), node.name,
               node.interval_seconds, server->Describe());
  if (options.run_channel) {
    Acknowledge(*options.run_channel);
  } else if (geteuid() != 0) {
    spdlog::warn("not running as root, so other users' I/O and array ids may be unknown");
  }

  SampleUntilStopped({.stop = stop.get(),
                      .run_channel = options.run_channel.value_or(-1),
                      .events = events.fd(),
                      .requests = ledger.requests_fd()},
                     node.interval_seconds, sampler);
  spdlog::info("stopping");
  sampler.Stop();
  return absl::OkStatus();
}

}  // namespace jobtop
