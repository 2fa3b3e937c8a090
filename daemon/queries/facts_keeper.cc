#include "daemon/queries/facts_keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>

#include "absl/base/thread_annotations.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/instruments.h"
#include "common/text.h"
#include "gather/job_locator.h"
#include "model/attempts.h"
#include "model/facts_merge.h"
#include "model/job_states.h"
#include "model/merge.h"
#include "model/part_roles.h"

namespace jobtop {
namespace {

constexpr size_t kMaxEntries = 5000;
// A job's own queries: one while it runs, one after its end, and one more if it is still completing
// then.
constexpr int kOwnQueriesOfJob = 3;
// A job's queries for grading: one for a summary in the script's last line, and one for the hook.
constexpr int kGradingQueriesOfJob = 2;
// The pause between queries must stay under five minutes, after which Slurm by default forgets a
// job that has ended (MinJobAge).
constexpr double kLongestPauseSeconds = 200;
constexpr double kRememberedSeconds = 600;
// A running job is observed at each sample. An entry that has not been observed for this long
// belongs to a job whose id has changed.
constexpr double kUnobservedSeconds = 4 * 3600;
// A part that lasts this long and says nothing of its job may be an allocation that nobody uses.
constexpr double kUnusedAllocationSeconds = 600;
// An epilogue has 2.7 s for this query and for the calls to the job's other nodes.
constexpr double kCallerTimeoutSeconds = 1.3;

// Whether the part does not say which node is the first, and only the scheduler ever will.
bool NamesNoFirstNode(const v1::Part& part) {
  if (part.has_claims() || part.role() == v1::ROLE_LEADER) return false;
  // The script may have come and gone while no daemon ran.
  const auto has = [&part](v1::Gap gap) { return HasGap(part.provenance(), gap); };
  if (part.closed() &&
      (has(v1::GAP_START_UNSEEN) || has(v1::GAP_INTERRUPTED) || has(v1::GAP_RESTARTED)))
    return true;
  return part.role() == v1::ROLE_MEMBER &&
         part.end_time() - part.start_time() > kUnusedAllocationSeconds;
}

// A copy of the part with only what identifies its run.
v1::Part Outline(const v1::Part& part) {
  v1::Part outline;
  outline.set_scheduler(part.scheduler());
  outline.set_job_id(part.job_id());
  outline.set_sequence(part.sequence());
  outline.set_role(part.role());
  outline.set_start_time(part.start_time());
  outline.set_end_time(part.end_time());
  outline.set_closed(part.closed());
  if (part.has_uid()) outline.set_uid(part.uid());
  outline.mutable_claims()->set_queue(part.claims().queue());
  return outline;
}

// Whether a running job needs no query about itself before its end.
bool EnvironmentHasRequest(const v1::Part& part, const Scheduler& scheduler) {
  return part.claims().node_count() == 1 && part.claims().has_tasks() &&
         !scheduler.forgets_ended_jobs();
}

// How old a running job is when it is first asked about.
double AgeOfFirstQuery(const v1::Part& part, const Scheduler& scheduler, double interval_seconds) {
  // Once the job has ended, nobody could say which other nodes it had.
  const bool is_urgent = scheduler.forgets_ended_jobs() && part.claims().node_count() != 1;
  return std::min(interval_seconds / 2, is_urgent ? 1.0 : INFINITY);
}

// Looks up the limits of the queue that the job's environment names. They are mostly in the
// scheduler's cache.
v1::Facts AskAboutQueue(const Cluster& cluster, const v1::Part& part) {
  v1::Facts queue;
  queue.set_queue(part.claims().queue());
  queue.set_start_time(part.start_time());
  const Scheduler* scheduler = cluster.AllowedScheduler(part.scheduler());
  // After a failure, the query at the job's end asks again.
  if (scheduler != nullptr && scheduler->FindCommand()) scheduler->AddDetails(queue).IgnoreError();
  return queue;
}

// Asks about the run that `part` belongs to. Blocks up to the scheduler's timeout.
FactsKeeper::Answer AskAbout(const Cluster& cluster, const v1::Part& part, const v1::Facts& queue) {
  const Scheduler* scheduler = cluster.AllowedScheduler(part.scheduler());
  if (scheduler == nullptr || !scheduler->FindCommand())
    return {.status = absl::UnimplementedError("")};
  const Timed timed({"scheduler", "FindJob"});
  absl::StatusOr<std::vector<v1::Facts>> jobs =
      scheduler->FindJob({.id = part.job_id(), .node_id = part.job_id()});
  if (!jobs.ok()) {
    CountIncident(Incident::kSchedulerError);
    spdlog::warn("{}", EscapeForTerminal(jobs.status().message()));
    return {.status = jobs.status()};
  }
  // The id of an array's last task is also the array's, and so brings the other tasks with it.
  const auto found = std::ranges::find_if(*jobs, [&part](const v1::Facts& facts) {
    return facts.job_id() == part.job_id() && BelongsTo(facts, part);
  });
  if (found == jobs->end()) return {.facts = FindRequeuedAttempt(*jobs, part)};
  v1::Facts& facts = *found;
  absl::Status details;
  if (queue.has_limits() && queue.queue() == facts.queue()) {
    *facts.mutable_limits() = queue.limits();
    // The job's environment names its queue, but not its QOS.
    if (queue.qos() != facts.qos()) details = scheduler->AddQosLimits(facts);
  }
  if (details.ok()) details = scheduler->AddDetails(facts);
  if (!HasEnded(facts.state()) && facts.hosts_size() > 1) {
    // Planning looks up the other nodes' addresses, so that an epilogue need not wait for them.
    JobLocator(cluster, scheduler).PlanForOne(facts);
  } else if (HasEnded(facts.state())) {
    if (const absl::Status status = cluster.nodes().AddLustreUse(facts); !status.ok())
      spdlog::warn("no figures from the Lustre server {}", EscapeForTerminal(status.message()));
  }
  return {.facts = std::move(facts), .details = details};
}

}  // namespace

FactsKeeper::FactsKeeper(const Current<const Cluster>& cluster, History& history,
                         std::string node_name, Clock& clock)
    : cluster_(cluster), history_(history), node_name_(std::move(node_name)), clock_(clock) {
  if (cluster.get()->config().scheduler.name == "none") return;
  // The last daemon may have stopped before it could learn how these jobs ended.
  v1::NodeInfo info;
  for (const SharedPart& record : history.Find(
           {.since_time = clock_.Now().wall - kRememberedSeconds, .limit = kMaxEntries}, info)) {
    const v1::Part& part = record->part;
    if (!ShowsFirstNode(part) && !NamesNoFirstNode(part)) continue;
    const auto is_final = [&part](const v1::Facts& facts) {
      return BelongsTo(facts, part) && HasKnownEnding(facts.state());
    };
    if (std::ranges::none_of(history.FactsOf(part.job_id()), is_final)) Observe(part);
  }
  thread_ = std::thread(&FactsKeeper::KeepAsking, this);
}

FactsKeeper::~FactsKeeper() {
  if (!thread_.joinable()) return;
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    should_wake_ = true;
  }
  thread_.join();
  const absl::MutexLock lock(&mutex_);
  for (auto& [job_id, entry] : entries_) {
    if (entry.part.closed() && SpansAttempt(entry.part.role())) Store(entry);
  }
}

bool FactsKeeper::ShowsFirstNode(const v1::Part& part) const {
  return part.role() == v1::ROLE_LEADER || part.claims().first_host() == node_name_;
}

bool FactsKeeper::IsRecent(const v1::Part& part) const {
  return !part.closed() || part.end_time() > clock_.Now().wall - kRememberedSeconds;
}

TokenBucket& FactsKeeper::Budget() {
  budget_.set_tokens_per_second(1 / IntervalSeconds());
  return budget_;
}

FactsKeeper::Entry* FactsKeeper::UpdateEntry(const v1::Part& part) {
  const std::shared_ptr<const Cluster> cluster = cluster_.get();
  const Scheduler* scheduler = cluster->AllowedScheduler(part.scheduler());
  if (scheduler == nullptr) return nullptr;
  // Only jobs that have ended are turned away, since a node can run only so many at once.
  if (part.closed() && entries_.size() >= kMaxEntries && !entries_.contains(part.job_id()))
    return nullptr;
  Entry& entry = entries_[part.job_id()];
  if (part.sequence() < entry.part.sequence() ||
      (part.sequence() == entry.part.sequence() && entry.part.closed()))
    return &entry;
  if (part.sequence() != entry.part.sequence() && SpansAttempt(entry.part.role())) {
    Store(entry);  // The job was requeued.
    entry = {};
  }
  const double interval = IntervalSeconds();
  const double age = part.end_time() - part.start_time();
  const double start_uptime = clock_.Uptime() - age;
  const bool has_own_queries = IsRecent(part) && (entry.grading_queries > 0 || age >= interval / 2);
  const double due_before = entry.due_uptime;
  entry.part = Outline(part);
  entry.should_store = !entry.has_other_first_node &&
                       (entry.should_store || ShowsFirstNode(part) || NamesNoFirstNode(part));
  entry.own_queries_uptime =
      has_own_queries ? 0 : (part.closed() ? INFINITY : start_uptime + interval / 2);
  entry.expiry_uptime = clock_.Uptime() + (part.closed() ? kRememberedSeconds : kUnobservedSeconds);
  entry.lacks_only_queue = !part.closed() && EnvironmentHasRequest(part, *scheduler);
  if (part.closed() && scheduler->forgets_ended_jobs()) {
    Store(entry);
    entry.should_store = false;
  }
  if (!entry.should_store) {
    entry.due_uptime = INFINITY;
  } else if (part.closed()) {
    // The scheduler needs a moment to settle the job's state.
    entry.due_uptime = clock_.Uptime() + std::min(interval, 2.0);
    entry.queries_since_end = 0;
  } else if (entry.answer_uptime == 0 && !std::isfinite(due_before)) {
    entry.due_uptime = start_uptime + AgeOfFirstQuery(part, *scheduler, interval);
  }
  if (entry.due_uptime < due_before) should_wake_ = true;
  return &entry;
}

void FactsKeeper::Observe(const v1::Part& part) {
  const absl::MutexLock lock(&mutex_);
  const Entry* entry = UpdateEntry(part);
  if (entry != nullptr && part.closed() && !entry->should_store) entries_.erase(part.job_id());
}

bool FactsKeeper::TryPayForCaller(Priority priority, Entry& entry) {
  if (priority == Priority::kGrading && IsRecent(entry.part) &&
      entry.grading_queries < kGradingQueriesOfJob) {
    ++entry.grading_queries;
    entry.own_queries_uptime = 0;
    return true;
  }
  return Budget().TrySpend(1, clock_.Uptime());
}

bool FactsKeeper::TrySpendQuery() {
  const absl::MutexLock lock(&mutex_);
  return Budget().TrySpend(1, clock_.Uptime());
}

FactsKeeper::Answer FactsKeeper::AskInTime(const v1::Part& part, const v1::Facts& queue) {
  // The query may outlive this call.
  struct Pending {
    absl::Mutex mutex;
    bool is_answered ABSL_GUARDED_BY(mutex) = false;
    Answer answer ABSL_GUARDED_BY(mutex);
  };
  const auto pending = std::make_shared<Pending>();
  const std::function<void()> query = [pending, cluster = cluster_.get(), part = Outline(part),
                                       queue] {
    Answer answer = AskAbout(*cluster, part, queue);
    const absl::MutexLock lock(&pending->mutex);
    pending->answer = std::move(answer);
    pending->is_answered = true;
  };
  const double deadline = clock_.Uptime() + kCallerTimeoutSeconds;
  const absl::MutexLock lock(&pending->mutex);
  const absl::Condition is_answered(&pending->is_answered);
  // All the jobs of a node can end in the same second, so it is worth waiting for a free thread.
  while (!callers_queries_.TrySubmit(query) && clock_.Uptime() < deadline)
    clock_.Await(pending->mutex, is_answered, clock_.Uptime() + 0.005);
  if (clock_.Await(pending->mutex, is_answered, deadline)) return pending->answer;
  return {.status = absl::DeadlineExceededError(
              absl::StrCat("the scheduler did not answer within ", kCallerTimeoutSeconds, " s"))};
}

FactsKeeper::Answer FactsKeeper::FactsOf(const v1::Part& part, Priority priority) {
  const absl::MutexLock lock(&mutex_);
  Entry* updated = UpdateEntry(part);
  if (updated == nullptr) return {.status = absl::UnimplementedError("")};
  Answer answer;
  const bool is_asking = priority != Priority::kCached && TryPayForCaller(priority, *updated);
  if (priority != Priority::kCached && !is_asking) {
    answer.status = absl::ResourceExhaustedError(
        "jobtop limits its questions to the scheduler, and this node has used them up for now");
  }
  if (is_asking) {
    const v1::Facts queue = updated->queue;
    mutex_.Unlock();
    answer = AskInTime(part, queue);
    mutex_.Lock();
  }
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end() || found->second.part.sequence() < part.sequence()) return answer;
  Entry& entry = found->second;
  if (is_asking) RecordAnswer(answer, entry);
  if (entry.facts && BelongsTo(*entry.facts, part)) {
    answer.facts = entry.facts;
    answer.details = entry.details;
  }
  if (answer.facts && answer.facts->state() == v1::JOB_STATE_RUNNING) {
    // The answer came before or after the moment up to which the part's figures go.
    const double over = part.closed() ? clock_.Now().wall - part.end_time() : 0;
    answer.facts->set_wall_seconds(answer.facts->wall_seconds() +
                                   std::max(clock_.Uptime() - entry.answer_uptime - over, 0.0));
  }
  return answer;
}

void FactsKeeper::Remember(const v1::Facts& facts) {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(facts.job_id());
  if (found == entries_.end()) return;
  std::optional<v1::Facts>& kept = found->second.facts;
  if (!kept) return;
  if (facts.has_lustre()) *kept->mutable_lustre() = facts.lustre();
  if (!facts.shared_hosts().empty()) *kept->mutable_shared_hosts() = facts.shared_hosts();
}

std::optional<double> FactsKeeper::KnownLimitTime(const v1::Part& part) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end()) return std::nullopt;
  const std::optional<v1::Facts>& facts = found->second.facts;
  if (!facts || !BelongsTo(*facts, part) || !(facts->time_limit_seconds() > 0)) return std::nullopt;
  return facts->start_time() + facts->time_limit_seconds();
}

bool FactsKeeper::MayHaveGpus(const std::string& job_id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(job_id);
  if (found == entries_.end()) return false;
  const Entry& entry = found->second;
  return entry.facts ? entry.facts->gpu_count() > 0 : !entry.should_store;
}

absl::Status FactsKeeper::RecentFailure() const {
  const absl::MutexLock lock(&mutex_);
  return clock_.Uptime() - last_query_uptime_ < kRememberedSeconds ? last_status_
                                                                   : absl::OkStatus();
}

void FactsKeeper::Store(const Entry& entry) {
  if (!entry.facts || entry.has_other_first_node) return;
  v1::Facts facts = *entry.facts;
  if (!HasEnded(facts.state())) {
    facts.set_state(v1::JOB_STATE_ENDED);
    facts.set_end_time(entry.part.end_time());
    const double answer_time = clock_.Now().wall - (clock_.Uptime() - entry.answer_uptime);
    // An older answer knows nothing of a later suspension, or of a limit that was raised.
    if (answer_time < entry.part.end_time() - 2) {
      facts.clear_wall_seconds();
      if (facts.end_time() - facts.start_time() > facts.time_limit_seconds() + kMaxClockSkewSeconds)
        facts.clear_time_limit_seconds();
    }
  }
  history_.AddFacts(std::move(facts));
}

void FactsKeeper::RecordAnswer(const Answer& answer, Entry& entry) {
  if (!absl::IsUnimplemented(answer.status)) {
    last_status_ = answer.status.ok() ? answer.details : answer.status;
    last_query_uptime_ = clock_.Uptime();
  }
  if (!answer.facts || !BelongsTo(*answer.facts, entry.part)) return;
  v1::Facts facts = *answer.facts;
  if (entry.facts) FillFacts(*entry.facts, facts);
  entry.has_other_first_node =
      entry.part.role() != v1::ROLE_LEADER && !facts.hosts_incomplete() &&
      (facts.script_host().empty() ? facts.hosts().empty() || facts.hosts(0) != node_name_
                                   : facts.script_host() != node_name_);
  entry.should_store = !entry.has_other_first_node;
  entry.queue.set_queue(facts.queue());
  if (facts.has_limits()) {
    entry.queue.set_qos(facts.qos());
    *entry.queue.mutable_limits() = facts.limits();
  }
  entry.facts = std::move(facts);
  entry.details = answer.details;
  entry.answer_uptime = clock_.Uptime();
  if (!entry.part.closed()) entry.due_uptime = INFINITY;
}

void FactsKeeper::PlanAfterAnswer(const Answer& answer, Entries::iterator entry) {
  Entry& kept = entry->second;
  const bool has_failed = !answer.status.ok() && !absl::IsUnimplemented(answer.status);
  if (!kept.part.closed()) {
    kept.due_uptime = has_failed ? clock_.Uptime() + IntervalSeconds() : INFINITY;
    if (answer.status.ok()) kept.answer_uptime = clock_.Uptime();
    return;
  }
  // An allocation can go on for long after its last step on this node.
  const bool goes_on = answer.facts && !HasEnded(answer.facts->state());
  if (goes_on) kept.expiry_uptime = clock_.Uptime() + kRememberedSeconds;
  if ((goes_on || has_failed) && !kept.has_other_first_node) {
    // The next answer is a while off, and the scheduler may forget the job meanwhile.
    if (kept.queries_since_end == 0 && SpansAttempt(kept.part.role())) Store(kept);
    const double pause =
        std::ldexp(std::min(IntervalSeconds(), 2.0), std::min(2 * ++kept.queries_since_end, 20));
    kept.due_uptime = clock_.Uptime() + std::min({pause, IntervalSeconds() * kept.queries_since_end,
                                                  kLongestPauseSeconds});
    return;
  }
  // With no facts to store, the entry stays until it expires, and so do its counts of queries.
  kept.due_uptime = INFINITY;
  if (!kept.facts || kept.has_other_first_node) return;
  Store(kept);
  entries_.erase(entry);
}

// A job that has ended and has no queries of its own waits until the budget is full, so that it
// takes nothing from an epilogue.
double FactsKeeper::AllowedUptime(const Entry& entry, const TokenBucket& budget) {
  const double budget_uptime = budget.UptimeWith(entry.part.closed() ? kBurstOfQueries : 1);
  const double own_uptime =
      entry.own_queries < kOwnQueriesOfJob ? entry.own_queries_uptime : INFINITY;
  return std::max(entry.due_uptime, std::min(budget_uptime, own_uptime));
}

void FactsKeeper::KeepAsking() {
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    const double now = clock_.Uptime();
    TokenBucket& budget = Budget();
    double wake_uptime = now + 3600;
    Entry* next = nullptr;
    for (auto each = entries_.begin(); each != entries_.end();) {
      Entry& entry = each->second;
      if (entry.expiry_uptime <= now) {
        Store(entry);
        each = entries_.erase(each);
        continue;
      }
      const double allowed_uptime = AllowedUptime(entry, budget);
      wake_uptime = std::min({wake_uptime, allowed_uptime, entry.expiry_uptime});
      // The job that came due last is the one that the scheduler is most likely to remember.
      if (allowed_uptime <= now && (next == nullptr || entry.due_uptime > next->due_uptime))
        next = &entry;
      ++each;
    }
    if (next == nullptr) {
      should_wake_ = false;
      clock_.Await(mutex_, absl::Condition(&should_wake_), wake_uptime);
      continue;
    }
    const bool has_own = next->own_queries_uptime <= now && next->own_queries < kOwnQueriesOfJob;
    if (has_own && !next->lacks_only_queue) ++next->own_queries;
    if (has_own || budget.TrySpend(1, now)) AskNext(*next);
  }
}

void FactsKeeper::AskNext(const Entry& next) {
  const v1::Part part = next.part;
  const bool only_queue = next.lacks_only_queue;
  v1::Facts queue = next.queue;
  mutex_.Unlock();
  Answer answer;
  if (only_queue) {
    queue = AskAboutQueue(*cluster_.get(), part);
  } else {
    answer = AskAbout(*cluster_.get(), part, queue);
  }
  mutex_.Lock();
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (only_queue) {
    entry.queue = std::move(queue);
  } else {
    RecordAnswer(answer, entry);
  }
  // If the job has ended or started again meanwhile, UpdateEntry has planned the next query.
  if (entry.part.sequence() == part.sequence() && entry.part.closed() == part.closed())
    PlanAfterAnswer(answer, found);
}

}  // namespace jobtop
