#include "daemon/alerts/examiner.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/text.h"
#include "daemon/alerts/alert_plan.h"
#include "daemon/alerts/running_jobs.h"
#include "daemon/archive/tables/deliveries.h"
#include "daemon/archive/tables/stored_jobs.h"
#include "gather/assess_report.h"
#include "model/advice/assess.h"
#include "model/efficiency.h"
#include "model/events.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/report/labels.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr size_t kJobsOfRound = 2048;
// What ended longer ago than this is no longer news, as when alerts have just been turned on.
constexpr double kNewsSeconds = 86400;
constexpr double kKeptSeconds = 35 * 86400;
// A running job is looked at after this many of the scheduler's intervals, even without news.
constexpr double kIntervalsBetweenLooks = 10;

// What the archive's checkpoints say of a job.
struct Checkpoints {
  explicit Checkpoints(const std::vector<NodeAnswer>& answers) {
    for (const NodeAnswer& answer : answers) {
      bool is_open = false;
      for (const v1::PartView& view : answer.report->parts()) {
        has_events |= !view.part().events().empty();
        if (view.part().closed()) continue;
        is_open = true;
        claimed_nodes = std::max(claimed_nodes, view.part().claims().node_count());
      }
      open_nodes += is_open ? 1 : 0;
    }
  }

  // Whether each of the job's nodes is there to notice events itself, and none has.
  bool is_quiet() const { return !has_events && claimed_nodes > 0 && open_nodes >= claimed_nodes; }

  uint32_t open_nodes = 0;
  uint32_t claimed_nodes = 0;
  bool has_events = false;
};

bool IsSettled(const v1::Run& run) {
  return !run.facts_inferred() && HasKnownEnding(run.facts().state());
}

absl::Status CheckNodesAnswered(const v1::Run& run) {
  if (run.nodes().empty() || std::ssize(MissingNodes(run)) < run.nodes_size())
    return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("no figures from ", run.nodes(0).name(), ": ", run.nodes(0).problem()));
}

// Adds the runs whose events are ready for alerts, and says when to look at the others again.
void AddFinishedRuns(std::vector<v1::Run> runs, double interval, double now,
                     std::vector<AssessedRun>& ready, std::optional<double>& due_time) {
  // A task's array, and its QOS, are known for certain only once FactsFiller has had its turn.
  const double settling_seconds = interval + 15;
  for (v1::Run& run : runs) {
    const double age = now - run.facts().end_time();
    if (age > kNewsSeconds) continue;
    // The scheduler may yet say that the job was killed for memory.
    if (run.events().empty() && !IsSettled(run) && age < kIntervalsBetweenLooks * settling_seconds)
      due_time = now + std::min(interval, 15.0);
    if (run.events().empty()) continue;
    if (IsSettled(run) || age >= settling_seconds) {
      ready.push_back({.run = std::move(run)});
    } else {
      due_time = now + std::min(interval, 5.0);
    }
  }
}

// Stores an alert together with its deliveries.
absl::Status QueueAlert(Database& database, const Config& config, const std::string& cluster,
                        const WatchedJob& job, const Alert& alert, const AssessedRun& shown) {
  const AlertSettings& settings = config.alerts;
  const bool is_dry = settings.dry_run;
  const v1::Facts& facts = shown.run.facts();
  const double now = alert.time;
  const std::string mail = MailNameOf(cluster, alert.event, shown.run);
  RETURN_IF_ERROR(AddAlert(database, job,
                           {.id = alert.id,
                            .display_id = facts.display_id(),
                            .kind = alert.event.kind(),
                            .seen_time = alert.event.end_time(),
                            .mail = mail},
                           is_dry, now));
  Delivery delivery{.outbox = {AlertChannel::kCommand, is_dry},
                    .name = alert.id,
                    .cluster = job.cluster,
                    .uid = facts.uid(),
                    .made_time = now,
                    .record = AlertJson(alert, shown.run, TraitsOf(facts))};
  if (is_dry || !settings.command.empty()) RETURN_IF_ERROR(AddDelivery(database, delivery, now));
  if (alert.event.kind() == v1::EVENT_KIND_OOM_KILL)
    RETURN_IF_ERROR(DropWaitingMail(
        database, MailNameOfKind(cluster, v1::EVENT_KIND_MEMORY_LIMIT, shown.run), is_dry));
  if (mail.empty() || !facts.has_uid() || !(is_dry || settings.mail)) return absl::OkStatus();
  delivery.outbox.channel = AlertChannel::kMail;
  delivery.name = mail;
  delivery.record = DraftAlertMail(alert.event, shown, TraitsOf(facts)).SerializeAsString();
  // The mail about a task waits for those that fail along with it.
  const double wait = IsPartOfLargerJob(facts) ? config.scheduler.query_interval_seconds / 2 : 0;
  return AddDelivery(database, delivery, now + wait);
}

}  // namespace

absl::Status Examiner::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

void Examiner::SetStatus(absl::Status status) {
  const absl::MutexLock lock(&mutex_);
  if (!status.ok() && status_.ok())
    spdlog::warn("cannot look at running jobs for alerts: {}", EscapeForTerminal(CauseOf(status)));
  status_ = std::move(status);
}

void Examiner::Forget(const Config& config, double now) {
  constexpr double kSecondsBetween = 600;
  if (context_.clock->Uptime() < forget_uptime_) return;
  const auto forget = [&](Database& database) {
    // While alerts are off, each checkpoint of a running job has it watched again.
    if (!config.alerts.is_on()) RETURN_IF_ERROR(ForgetWatchedJobs(database, now));
    return ForgetAlerts(database, now - kKeptSeconds);
  };
  // The archive counts as unhealthy until a write that has failed succeeds.
  if (context_.write(forget).ok()) forget_uptime_ = context_.clock->Uptime() + kSecondsBetween;
}

absl::StatusOr<Examiner::Site*> Examiner::SiteOf(ClusterId id, const Clusters& clusters,
                                                 const std::shared_ptr<const Config>& config) {
  if (std::exchange(config_of_sites_, config) != config) sites_.clear();
  const auto entry = std::ranges::find(clusters, id, &Clusters::value_type::second);
  Site& site = sites_[id];
  if (entry != clusters.end()) site.name = entry->first;
  // The scheduler's commands can appear after the archive has started.
  if (site.cluster != nullptr && site.cluster->scheduler() != nullptr) return &site;
  Config own = *config;
  own.daemon.socket = "/nonexistent";  // The archive's own socket leads to no node.
  own.scheduler.timeout_seconds = std::max(own.scheduler.timeout_seconds, 20.0);
  const bool is_local = site.name == LocalCluster(clusters, OwnClusterName(own));
  if (!is_local) own.scheduler.cluster = site.name;
  ASSIGN_OR_RETURN(site.cluster, Cluster::Open(own, {}));
  if (!is_local && !CheckAsksOtherClusters(site.cluster->scheduler()).ok()) {
    own.scheduler.name = "none";
    ASSIGN_OR_RETURN(site.cluster, Cluster::Open(own, {}));
  }
  return &site;
}

absl::Status Examiner::Load(const Config& config, const std::vector<WatchedJob>& jobs,
                            std::vector<Case>& cases) const {
  const double now = context_.clock->Now().wall;
  const double interval = config.scheduler.query_interval_seconds;
  std::set<std::string> job_ids;
  for (const WatchedJob& job : jobs) job_ids.insert(job.job_id);
  const size_t earlier_cases = cases.size();
  return context_.read([&](Database& database) -> absl::Status {
    cases.resize(earlier_cases);
    StoredJobs stored(database, jobs.front().cluster);
    RETURN_IF_ERROR(stored.LoadWhatIsReadable(job_ids, now));
    for (const WatchedJob& job : jobs) {
      Case& each = cases.emplace_back(Case{.job = job});
      ASSIGN_OR_RETURN(std::vector<NodeAnswer> records, stored.Answers(job.job_id, std::nullopt));
      ASSIGN_OR_RETURN(std::vector<v1::Run> runs, stored.Runs(job.job_id));
      const Checkpoints checkpoints(records);
      // A step can have ended on one node before the job's first node has pushed anything.
      const bool may_run =
          checkpoints.open_nodes > 0 ||
          (!runs.empty() && !IsSettled(runs.back()) && runs.back().facts().script_host().empty());
      if (checkpoints.open_nodes > 0) each.due_time = now + kIntervalsBetweenLooks * interval;
      if (may_run && !checkpoints.is_quiet()) each.records = std::move(records);
      AddFinishedRuns(std::move(runs), interval, now, each.runs, each.due_time);
    }
    return absl::OkStatus();
  });
}

void Examiner::AddRunningJobs(Site& site, std::vector<Case>& cases) {
  const double now = context_.clock->Now().wall;
  const double interval = site.cluster->config().scheduler.query_interval_seconds;
  std::map<std::string, std::vector<NodeAnswer>> archived;
  for (Case& each : cases) {
    if (each.records) archived[each.job.job_id] = *std::move(each.records);
  }
  if (archived.empty()) return;
  absl::StatusOr<std::map<std::string, v1::Run>> running = absl::CancelledError();
  if (site.query_time <= now || site.query_time > now + interval) {
    site.query_time = now + interval;
    running = GatherRunningJobs(*site.cluster, archived);
  }
  absl::Status outcome = running.status();
  for (Case& each : cases) {
    if (!each.records) continue;
    if (running.ok() && !running->contains(each.job.job_id)) continue;
    // What looked like a finished run may be a piece of the running one.
    std::erase_if(each.runs, [](const AssessedRun& shown) { return !IsSettled(shown.run); });
    each.due_time = site.query_time;
    if (!running.ok()) continue;
    v1::Run& run = running->at(each.job.job_id);
    outcome.Update(CheckNodesAnswered(run));
    const bool awaits_vacant =
        HasVacantNodes(run) && LastingEvent(run, v1::EVENT_KIND_IDLE_NODES) == nullptr;
    if (HasAllNodes(run) && !awaits_vacant) each.due_time = now + kIntervalsBetweenLooks * interval;
    each.runs.push_back({.run = std::move(run)});
  }
  if (!absl::IsCancelled(outcome)) SetStatus(outcome);
}

absl::Status Examiner::Settle(Database& database, const Site& site, const Case& each) const {
  const Config& config = site.cluster->config();
  const AlertSettings& settings = config.alerts;
  const bool is_dry = settings.dry_run;
  const double now = context_.clock->Now().wall;
  std::optional<double> due_time = each.due_time;
  for (const AssessedRun& shown : each.runs) {
    const v1::Facts& facts = shown.run.facts();
    ASSIGN_OR_RETURN(const std::vector<PastAlert> past, ReadPastAlerts(database, each.job, is_dry));
    const AlertPlan plan =
        PlanAlerts(site.name, shown.run,
                   settings.RulesFor(facts.queue(), facts.qos(), facts.user()), past, now);
    if (due_time) due_time = std::min(*due_time, plan.next_time);
    for (const Alert& alert : plan.alerts)
      RETURN_IF_ERROR(QueueAlert(database, config, site.name, each.job, alert, shown));
  }
  return SetDueTime(database, each.job, due_time);
}

absl::Status Examiner::ExamineCluster(Site& site, const std::vector<WatchedJob>& jobs) {
  constexpr ptrdiff_t kBatch = StoredJobs::kJobsAtOnce;
  const Config& config = site.cluster->config();
  std::vector<Case> cases;
  for (auto first = jobs.begin(); first != jobs.end();) {
    const auto end = first + std::min(kBatch, jobs.end() - first);
    RETURN_IF_ERROR(Load(config, {std::exchange(first, end), end}, cases));
  }
  AddRunningJobs(site, cases);
  // All that can block is done before the transactions, for which pushes have to wait.
  for (Case& each : cases) {
    for (AssessedRun& shown : each.runs) {
      v1::Facts& facts = *shown.run.mutable_facts();
      facts.set_user(OwnerName(facts));
      shown.assessment.set_help_url(config.AdviceFor(facts.queue()).help_url);
      shown.assessment.set_page_url(PageUrlOf(shown.run, config));
      if (HasEnded(facts.state())) AssessRun(*site.cluster, shown);
    }
  }
  for (auto first = cases.begin(); first != cases.end();) {
    const auto end = first + std::min(kBatch, cases.end() - first);
    const auto settle = [&](Database& database) {
      for (auto each = first; each != end; ++each) RETURN_IF_ERROR(Settle(database, site, *each));
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(context_.write(settle));
    first = end;
  }
  return absl::OkStatus();
}

bool Examiner::Examine() {
  const std::shared_ptr<const Config> config = context_.config();
  const double now = context_.clock->Now().wall;
  if (!config->alerts.is_on() && context_.clock->Uptime() < forget_uptime_) return false;
  Clusters clusters;
  std::vector<WatchedJob> due;
  const auto find = [&](Database& database) {
    ASSIGN_OR_RETURN(due, FindDueJobs(database, kJobsOfRound, now));
    ASSIGN_OR_RETURN(clusters, ReadClusters(database));
    return absl::OkStatus();
  };
  // The archive itself reports a database that fails.
  if (!context_.read(find).ok()) return false;
  Forget(*config, now);
  if (!config->alerts.is_on()) return false;
  std::map<ClusterId, std::vector<WatchedJob>> jobs_of_cluster;
  for (WatchedJob& job : due) jobs_of_cluster[job.cluster].push_back(std::move(job));
  bool has_more = due.size() == kJobsOfRound;
  for (const auto& [id, jobs] : jobs_of_cluster) {
    const absl::StatusOr<Site*> site = SiteOf(id, clusters, config);
    if (!site.ok()) SetStatus(site.status());
    if (!site.ok() || !ExamineCluster(**site, jobs).ok()) has_more = false;
  }
  return has_more;
}

}  // namespace jobtop
