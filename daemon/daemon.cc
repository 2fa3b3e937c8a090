#include "daemon/daemon.h"

#include <grpcpp/impl/codegen/service_type.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "collectors/gpu/gpu_devices.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/token_bucket.h"
#include "common/version.h"
#include "daemon/archive/archive_server.h"
#include "daemon/archive/pusher.h"
#include "daemon/health/gpu_checks.h"
#include "daemon/health/scheduler_check.h"
#include "daemon/health/self_checks.h"
#include "daemon/health/store_checks.h"
#include "daemon/metrics/metrics_server.h"
#include "daemon/node_setup.h"
#include "daemon/queries/forwarding_rule.h"
#include "daemon/runtime/priority.h"
#include "daemon/sampling/pace.h"
#include "daemon/sampling/sampler.h"
#include "daemon/server/admin_service.h"
#include "daemon/server/node_service.h"
#include "daemon/server/relay_service.h"
#include "daemon/server/tree_service.h"
#include "rpc/node_calls.h"
#include "schedulers/diagnosis.h"

namespace jobtop {
namespace {

// Ticks fall on multiples of the interval on the wall clock, so that all nodes of a job are
// disturbed at the same instant.
double NextTickUptime(double interval_seconds) {
  const Instant now = Instant::Now();
  const double wait = interval_seconds - std::fmod(now.wall, interval_seconds);
  return now.uptime + (wait < interval_seconds / 10 ? wait + interval_seconds : wait);
}

// The result lacks `may_have_gpus`.
GpuFinder FinderOfGpus(const std::shared_ptr<const Cluster>& cluster, const std::string& host) {
  const auto can_find = [cluster](const std::string& name) {
    const Scheduler* scheduler = cluster->AllowedScheduler(name);
    return scheduler != nullptr && scheduler->names_gpus();
  };
  const auto find = [cluster, host](const std::string& name, const std::string& job_id) {
    return cluster->AllowedScheduler(name)->FindGpus(job_id, host);
  };
  const auto numbers_by_device_file = [cluster, host](const std::string& name) {
    const Scheduler* scheduler = cluster->AllowedScheduler(name);
    return scheduler != nullptr && scheduler->NumbersGpusByDeviceFile(host);
  };
  return {.can_find = can_find,
          .find = find,
          .numbers_by_device_file = numbers_by_device_file,
          .spread_seconds = cluster->config().scheduler.query_interval_seconds};
}

void Acknowledge(int run_channel) { send(run_channel, "", 1, MSG_NOSIGNAL); }

// Answers the message of `jobtop run` that its command has ended. Returns false once the client has
// gone.
bool ServeRunChannel(int channel, Sampler& sampler) {
  WaitReport report;
  if (recv(channel, &report, sizeof report, 0) != sizeof report) return false;
  sampler.FinishRun(report);
  Acknowledge(channel);
  return true;
}

// The daemon of a compute node. Only the main thread may use it, except for Diagnose and IsServing.
class NodeDaemon {
 public:
  // The objects whose construction can fail, which RunDaemon makes first.
  struct Dependencies {
    NodeContext node;
    std::unique_ptr<History> history;
    std::shared_ptr<const Cluster> cluster;
    std::unique_ptr<Endpoint> endpoint;
    bool asks_scheduler = false;
  };

  NodeDaemon(const DaemonOptions& options, Reloader& reloader, Dependencies dependencies)
      : options_(options),
        reloader_(reloader),
        node_(std::move(dependencies.node)),
        asks_scheduler_(dependencies.asks_scheduler),
        history_(std::move(dependencies.history)),
        cluster_(std::move(dependencies.cluster)),
        endpoint_(std::move(dependencies.endpoint)) {
    queries_.ListFilesFrom(node_.proc);
  }

  ~NodeDaemon() {
    live_parts_.Close();
    endpoint_->Stop();
  }
  NodeDaemon(const NodeDaemon&) = delete;
  NodeDaemon& operator=(const NodeDaemon&) = delete;

  absl::Status Run(Lifecycle& lifecycle) {
    ASSIGN_OR_RETURN(Finders finders, MakeFinders(options_, node_, events_));
    RETURN_IF_ERROR(metrics_.Apply(reloader_.settings()));
    absl::StatusOr<std::unique_ptr<TaskEventSource>> task_events = TryTaskEvents(options_, node_);
    exit_records_ = task_events.status();
    fixed_diagnoses_ = {CheckAccount(), CheckCgroups(options_.cgroup_root),
                        CheckStateFolder(options_.config.store.directory)};
    CheckPidfds(events_.can_watch_exits(), fixed_diagnoses_);
    absl::StatusOr<std::unique_ptr<Profiler>> profiler = TryProfiler(options_, node_);
    fixed_diagnoses_.push_back(CheckProfile(profiler.status()));
    Sampler sampler(node_,
                    {.finders = std::move(finders),
                     .task_events = std::move(task_events).value_or(nullptr),
                     .equipment = std::make_unique<EquipmentMonitor>(roots_, MakeGpuMonitor(),
                                                                     node_.interval_seconds),
                     .profiler = std::move(profiler).value_or(nullptr),
                     .clock = Instant::Now,
                     .observer = std::bind_front(&NodeDaemon::Observe, this)},
                    events_, live_parts_, *history_);
    ApplyPace(sampler);
    ConfigureWatches(options_.config, sampler);
    sampler.Tick();
    sampler.TakeCosts();  // The first tick reads everything, and says nothing of the later ones.
    StartServing();
    if (options_.run_channel) Acknowledge(*options_.run_channel);
    lifecycle.SayReady();
    SampleUntilStopped(lifecycle, sampler);
    spdlog::info("stopping");
    sampler.Stop();
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<GpuMonitor> MakeGpuMonitor() const {
    if (!options_.config.gpu.enabled) return nullptr;
    GpuFinder finder = FinderOfGpus(cluster_.get(), node_.name);
    finder.may_have_gpus = std::bind_front(&FactsKeeper::MayHaveGpus, &facts_);
    return std::make_unique<GpuMonitor>(roots_, std::move(finder), gpu_status_,
                                        node_.interval_seconds);
  }

  void ConfigureWatches(const Config& config, Sampler& sampler) {
    const auto find_limit_time = std::bind_front(&FactsKeeper::KnownLimitTime, &facts_);
    // The pids in a copy of /proc are not those of this machine's processes.
    const bool takes_stacks = node_.proc->has_own_pids() && options_.config.daemon.profile;
    sampler.SetHangContext({.hang_after_seconds = config.daemon.hang_after_seconds,
                            .stacks = takes_stacks ? unasked_stacks_ : nullptr,
                            .find_limit_time = find_limit_time});
    sampler.SetEventContext({.rules = config.alerts.KeenestRules(),
                             .find_limit_time = find_limit_time,
                             .on_news = [this] {
                               const absl::MutexLock lock(&pusher_mutex_);
                               if (pusher_) pusher_->Wake();
                             }});
  }

  void Observe(const v1::Part& part) {
    facts_.Observe(part);
    if (part.closed() && metrics_.is_on()) exposition_.AddClosed(part);
  }

  void StartServing() {
    endpoint_->Start([this](Peer peer) {
      Acceptor::Services services;
      services.push_back(MakeNodeService({*endpoint_, queries_, runs_, lustre_, load_}, peer));
      services.push_back(MakeTreeService(tree_, peer));
      services.push_back(MakeRelayService(*endpoint_, outbound_, peer));
      AddAdminServices(*endpoint_, self_, peer, services);
      return services;
    });
    StartPusher(reloader_.settings());
    if (!history_->keeps_checkpoints())
      spdlog::warn("there is no --state-dir, so jobs are forgotten when jobtopd stops");
    if (geteuid() != 0)
      spdlog::warn("not running as root, so other users' I/O and array ids may be unknown");
    spdlog::info("jobtopd {} on {} samples every {} s, and listens on {}", Version(), node_.name,
                 node_.interval_seconds, endpoint_->Describe());
  }

  void StartPusher(const Settings& settings) {
    const absl::MutexLock lock(&pusher_mutex_);
    if (pusher_ && pusher_->Fits(settings.config)) return;
    pusher_.reset();
    std::vector<Pusher::Destination> archives;
    for (const NodeAddress& address : ArchiveAddresses(settings.config))
      archives.push_back(Pusher::RemoteArchive(address, settings.seal));
    if (!archives.empty())
      pusher_.emplace(settings.config, std::move(archives), live_parts_, *history_, Clock::Real());
  }

  absl::Status Apply(Sampler& sampler, const Settings& settings) {
    ASSIGN_OR_RETURN(auto cluster, OpenCluster(settings.config, asks_scheduler_));
    RETURN_IF_ERROR(metrics_.Apply(settings));
    cluster_.Set(std::move(cluster));
    endpoint_->Apply(settings);
    history_->SetLimits(settings.config.store, !settings.config.archive.addresses.empty());
    perflog_.Configure(settings.config.perflog);
    StartPusher(settings);
    ConfigureWatches(settings.config, sampler);
    pace_ = Pace(settings.config.daemon);
    ApplyPace(sampler);
    return absl::OkStatus();
  }

  void ApplyPace(Sampler& sampler) {
    sampler.SetPace(pace_);
    endpoint_->call_budget().SetShare(pace_.budget());
    thrift_ = pace_.thrift();
  }

  void Tick(Sampler& sampler) {
    sampler.Tick();
    if (endpoint_->call_budget().IsSpent() && budget_warnings_.TrySpend(1, Uptime()))
      spdlog::warn("daemon.cpu_budget_percent is used up, so the heaviest callers have to wait");
    const Sampler::Costs costs = sampler.TakeCosts();
    const Pace before = pace_;
    if (!pace_.AddTick(costs.tick_seconds, costs.between_seconds)) return;
    ApplyPace(sampler);
    const auto reason = [](bool is_cut) {
      return is_cut ? "less often than configured, to keep within daemon.cpu_budget_percent"
                    : "as configured, which is again within daemon.cpu_budget_percent";
    };
    if (pace_.interval_seconds() != before.interval_seconds())
      spdlog::warn("sampling every {} s, {}", pace_.interval_seconds(),
                   reason(pace_.is_stretched()));
    if ((pace_.thrift() > 1) != (before.thrift() > 1))
      spdlog::warn("reading jobs between samples {}", reason(pace_.thrift() > 1));
  }

  void ServeEvents(Sampler& sampler) const {
    // A job can cause events without pause. A short sleep lets one round serve many, and still
    // leaves the time to read a job's totals before its cgroup goes.
    constexpr std::chrono::microseconds kSleepOfThrift(100);
    sampler.ServeEvents();
    if (pace_.thrift() > 1) std::this_thread::sleep_for(pace_.thrift() * kSleepOfThrift);
  }

  void RetryPorts() {
    if (!endpoint_->RetryPorts()) return;
    if (const absl::Status status = metrics_.Apply(reloader_.settings()); !status.ok())
      spdlog::error("{}", std::string(status.message()));
  }

  void SampleUntilStopped(Lifecycle& lifecycle, Sampler& sampler) {
    const int run_channel = options_.run_channel.value_or(-1);
    std::array<pollfd, 4> polled = {{{.fd = lifecycle.fd(), .events = POLLIN},
                                     {.fd = run_channel, .events = POLLIN},
                                     {.fd = events_.fd(), .events = POLLIN},
                                     {.fd = live_parts_.requests_fd(), .events = POLLIN}}};
    double next_tick = NextTickUptime(pace_.interval_seconds());
    // Waking is all that an idle node pays for, so it sleeps through ticks until an event comes.
    constexpr double kTicksSkippedWhenIdle = 4;
    bool is_quiet = false;
    const auto reload = [&] {
      reloader_.Reload(std::bind_front(&NodeDaemon::Apply, this, std::ref(sampler)));
      next_tick = NextTickUptime(pace_.interval_seconds());
    };
    while (true) {
      lifecycle.PingWatchdog();
      has_paused_exits_ = sampler.has_paused_exits();
      const double due = std::min({next_tick, sampler.due_uptime(), lifecycle.due_uptime()});
      overdue_uptime_ = std::max(due, Uptime()) + 10;
      {
        const Timed timed(kIdleTime);
        if (poll(polled.data(), polled.size(), PollMilliseconds(due - Uptime())) < 0) continue;
      }
      if (polled[0].revents != 0 && !lifecycle.HandleSignals(reload)) return;
      if (polled[1].revents != 0 && !ServeRunChannel(run_channel, sampler)) return;
      if (Uptime() >= next_tick) {
        Tick(sampler);
        RetryPorts();
        next_tick = NextTickUptime(pace_.interval_seconds());
        if (std::exchange(is_quiet, true) && sampler.is_idle())
          next_tick += kTicksSkippedWhenIdle * pace_.interval_seconds();
      } else {
        ServeEvents(sampler);
        if (polled[2].revents == 0 && polled[3].revents == 0) continue;
        is_quiet = false;
        next_tick = std::min(next_tick, NextTickUptime(pace_.interval_seconds()));
      }
    }
  }

  bool IsServing() const { return Uptime() < overdue_uptime_; }

  std::vector<v1::Diagnosis> Diagnose() {
    std::vector<v1::Diagnosis> found = fixed_diagnoses_;
    found.push_back(CheckExitRecords(exit_records_, has_paused_exits_));
    CheckGpus(options_.config.gpu.enabled, HasGpuDriver(roots_), *gpu_status_, found);
    for (v1::Diagnosis& each : scheduler_check_.Diagnose(cluster_.get()->config().scheduler,
                                                         node_.name, facts_.RecentFailure()))
      found.push_back(std::move(each));
    reloader_.Diagnose(found);
    if (!IsServing())
      found.push_back(ErrorOf(
          "daemon", {"jobtopd has stopped taking samples", "All figures since it stopped.",
                     "See what is slow with 'jobtop perflog --show', and restart jobtopd."}));
    if (live_parts_.interval_seconds() > endpoint_->settings()->config.daemon.interval_seconds)
      found.push_back(WarningOf(
          "daemon", {absl::StrCat("jobtopd samples only every ", live_parts_.interval_seconds(),
                                  " s, to keep within its CPU budget"),
                     "Detail in timelines and live views.",
                     "Raise daemon.cpu_budget_percent or daemon.interval."}));
    CheckCpuBudget(thrift_ > 1, endpoint_->call_budget().IsSpent(), found);
    CheckStore(history_->Status(), found);
    const absl::MutexLock lock(&pusher_mutex_);
    if (!pusher_ && endpoint_->settings()->config.alerts.is_on())
      found.push_back(
          ErrorOf("alerts", {"alerts are turned on, but only an archive can send them",
                             "All alerts.", "Start jobtop-archive, and set archive.address."}));
    if (const absl::Status status = pusher_ ? pusher_->status() : absl::OkStatus(); !status.ok())
      found.push_back(ErrorOf(
          "archive", {absl::StrCat("jobtopd's last push to the archive failed: ", CauseOf(status)),
                      "This node's jobs in reports, until a push succeeds.",
                      "Start jobtop-archive, open its port, or correct archive.address."}));
    return found;
  }

  const DaemonOptions& options_;
  Reloader& reloader_;
  const NodeContext node_;
  const bool asks_scheduler_;
  const std::unique_ptr<History> history_;
  Current<const Cluster> cluster_;
  const std::unique_ptr<Endpoint> endpoint_;
  Events events_;
  LiveParts live_parts_;
  Pace pace_{options_.config.daemon};
  std::atomic<double> overdue_uptime_ = INFINITY;
  std::atomic<int> thrift_ = 1;
  std::atomic<bool> has_paused_exits_ = false;
  TokenBucket budget_warnings_{1, 1.0 / 3600};
  absl::Status exit_records_;                   // Why there are none, if so.
  std::vector<v1::Diagnosis> fixed_diagnoses_;  // The results of the checks made at the start.
  const KernelRoots roots_{options_.proc_root, options_.sys_root};
  const std::shared_ptr<GpuStatus> gpu_status_ = std::make_shared<GpuStatus>();
  LustreServer lustre_{options_.proc_root};
  LoadReader load_{node_.proc, node_.machine, options_.cgroup_root, live_parts_};
  FactsKeeper facts_{cluster_, *history_, node_.name, Clock::Real()};
  const std::shared_ptr<StackQueue> unasked_stacks_ = std::make_shared<StackQueue>(TakeStacks);
  SchedulerCheck scheduler_check_;
  PartQueries queries_{live_parts_, *history_, endpoint_->access(), endpoint_->call_budget(),
                       node_.name};
  OutboundLimiter outbound_{endpoint_->access(), Clock::Real()};
  RunQueries runs_{queries_, facts_, cluster_, outbound_};
  ForwardingRule forwarding_{runs_, endpoint_->access(), cluster_};
  Gatherings gatherings_;
  RateLimiter branch_limiter_;
  const TreeContext tree_{.endpoint = *endpoint_,
                          .gatherings = gatherings_,
                          .outbound = outbound_,
                          .branches = branch_limiter_,
                          .locate = std::bind_front(&ForwardingRule::Locate, &forwarding_)};
  PerfLogger perflog_{options_.config.perflog, "jobtopd.perflog." + node_.name};
  const SelfReport self_{.perflog = perflog_,
                         .service = "jobtop.v1.NodeService",
                         .diagnose = [this] { return Diagnose(); },
                         .is_serving = [this] { return IsServing(); }};
  Exposition exposition_{live_parts_, *history_};
  MetricsServer metrics_{exposition_};
  absl::Mutex pusher_mutex_;
  std::optional<Pusher> pusher_ ABSL_GUARDED_BY(pusher_mutex_);
};

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  KeepRaisedPriorityToThisThread();
  Lifecycle lifecycle(/*is_service=*/!options.run_channel);
  RaiseOpenFileLimit();
  ASSIGN_OR_RETURN(Settings settings, Settings::Prepare(options.config, nullptr));
  Reloader reloader(std::move(settings), options.load_config);
  if (options.is_archive) return ServeArchive(reloader, lifecycle);
  NodeDaemon::Dependencies dependencies;
  ASSIGN_OR_RETURN(dependencies.node, DescribeNode(options));
  ASSIGN_OR_RETURN(dependencies.history, History::Open(options.config.store, Instant::Now(),
                                                       !options.config.archive.addresses.empty()));
  // The scheduler knows nothing of a user's command, or of the jobs in a copy of /proc.
  dependencies.asks_scheduler = !options.run_channel && dependencies.node.proc->has_own_pids();
  ASSIGN_OR_RETURN(dependencies.cluster, OpenCluster(options.config, dependencies.asks_scheduler));
  ASSIGN_OR_RETURN(dependencies.endpoint,
                   Endpoint::Bind(reloader.settings(), options.config.network.port));
  return NodeDaemon(options, reloader, std::move(dependencies)).Run(lifecycle);
}

}  // namespace jobtop
