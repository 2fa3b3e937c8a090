#include "daemon/queries/facts_keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/text.h"
#include "gather/job_locator.h"
#include "model/facts_merge.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr size_t kMaxEntries = 5000;
// One while the job runs, one after its end, and one more if it is still completing then.
constexpr int kOwnQueriesOfJob = 3;
// One for a summary in the script's last line, and one for the hook.
constexpr int kGradingQueriesOfJob = 2;
// Slurm forgets a job five minutes after its end.
constexpr double kLongestPauseSeconds = 200;
constexpr double kRememberedSeconds = 600;
// A running job is observed at each sample. An entry that is not has changed its id.
constexpr double kUnobservedSeconds = 4 * 3600;
// A stay that says nothing of its job may be an allocation that nobody uses.
constexpr double kUnusedAllocationSeconds = 600;
// An epilogue has 2.7 s for this and for the job's other nodes.
constexpr double kCallersPatienceSeconds = 1.3;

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
  // Afterwards nobody could say which other nodes such a job had.
  const bool is_pressing = scheduler.forgets_ended_jobs() && part.claims().node_count() != 1;
  return std::min(interval_seconds / 2, is_pressing ? 1.0 : INFINITY);
}

// A caller can name any job that the node has kept, and an old one has no queries of its own left.
bool IsRecent(const v1::Part& part) {
  return !part.closed() || part.end_time() > Instant::Now().wall - kRememberedSeconds;
}

// The limits of the queue that the job's environment names. They are mostly in the scheduler's
// cache.
v1::Facts AskAboutQueue(const Cluster& cluster, const v1::Part& part) {
  v1::Facts queue;
  queue.set_queue(part.claims().queue());
  queue.set_start_time(part.start_time());
  const Scheduler* scheduler = cluster.AllowedScheduler(part.scheduler());
  // After a failure, the query at the job's end asks again.
  if (scheduler != nullptr && scheduler->FindCommand()) scheduler->AddDetails(queue).IgnoreError();
  return queue;
}

// Asks about the attempt that `part` belongs to. It blocks up to the scheduler's timeout.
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
  if (found == jobs->end()) return {};
  v1::Facts& facts = *found;
  absl::Status details;
  if (queue.has_limits() && queue.queue() == facts.queue()) {
    *facts.mutable_limits() = queue.limits();
    // The job's environment names its queue, but not its QOS.
    if (queue.qos() != facts.qos()) details = scheduler->AddQosLimits(facts);
  }
  if (details.ok()) details = scheduler->AddDetails(facts);
  if (facts.state() < v1::JOB_STATE_ENDED && facts.hosts_size() > 1) {
    // This looks up the other nodes' addresses, so that an epilogue need not wait for them.
    JobLocator(cluster, scheduler).PlanForOne(facts);
  } else if (facts.state() >= v1::JOB_STATE_ENDED) {
    if (const absl::Status status = cluster.nodes().AddLustreUse(facts); !status.ok())
      spdlog::warn("no figures from the Lustre server {}", EscapeForTerminal(status.message()));
  }
  return {.facts = std::move(facts), .details = details};
}

}  // namespace

FactsKeeper::FactsKeeper(const Current<const Cluster>& cluster, History& history,
                         std::string node_name)
    : cluster_(cluster), history_(history), node_name_(std::move(node_name)), budget_(Uptime()) {
  if (cluster.get()->config().scheduler.name == "none") return;
  // The last daemon may have gone before it could learn how these ended.
  v1::NodeInfo info;
  for (const SharedPart& record : history.Find(
           {.since_time = Instant::Now().wall - kRememberedSeconds, .limit = kMaxEntries}, info)) {
    const v1::Part& part = record->part;
    if (!LooksFirst(part) && !NamesNoFirstNode(part)) continue;
    const auto is_final = [&part](const v1::Facts& facts) {
      return BelongsTo(facts, part) && facts.state() > v1::JOB_STATE_ENDED;
    };
    if (std::ranges::none_of(history.FactsOf(part.job_id()), is_final)) Observe(part);
  }
  thread_ = std::thread(&FactsKeeper::KeepAsking, this);
}

FactsKeeper::~FactsKeeper() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  thread_.join();
  for (auto& [job_id, entry] : entries_) {
    if (entry.part.closed() && entry.part.role() >= v1::ROLE_MEMBER) Store(entry);
  }
}

bool FactsKeeper::LooksFirst(const v1::Part& part) const {
  return part.role() == v1::ROLE_LEADER || part.claims().first_host() == node_name_;
}

FactsKeeper::Entry* FactsKeeper::Note(const v1::Part& part) {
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
  if (part.sequence() != entry.part.sequence() && entry.part.role() >= v1::ROLE_MEMBER) {
    Store(entry);  // The job was requeued.
    entry = {};
  }
  const double interval = IntervalSeconds();
  const double age = part.end_time() - part.start_time();
  const double start_uptime = Uptime() - age;
  const bool has_own_queries = IsRecent(part) && (entry.grading_queries > 0 || age >= interval / 2);
  const double due_before = entry.due_uptime;
  entry.part = Outline(part);
  entry.is_wanted =
      !entry.is_others && (entry.is_wanted || LooksFirst(part) || NamesNoFirstNode(part));
  entry.own_queries_uptime =
      has_own_queries ? 0 : (part.closed() ? INFINITY : start_uptime + interval / 2);
  entry.expiry_uptime = Uptime() + (part.closed() ? kRememberedSeconds : kUnobservedSeconds);
  entry.wants_only_queue = !part.closed() && EnvironmentHasRequest(part, *scheduler);
  if (part.closed() && scheduler->forgets_ended_jobs()) {
    Store(entry);
    entry.is_wanted = false;
  }
  if (!entry.is_wanted) {
    entry.due_uptime = INFINITY;
  } else if (part.closed()) {
    // The scheduler needs a moment to settle the job's state.
    entry.due_uptime = Uptime() + std::min(interval, 2.0);
    entry.queries_since_end = 0;
  } else if (entry.answer_uptime == 0 && !std::isfinite(due_before)) {
    entry.due_uptime = start_uptime + AgeOfFirstQuery(part, *scheduler, interval);
  }
  if (entry.due_uptime < due_before) changed_.notify_all();
  return &entry;
}

void FactsKeeper::Observe(const v1::Part& part) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = Note(part);
  if (entry != nullptr && part.closed() && !entry->is_wanted) entries_.erase(part.job_id());
}

bool FactsKeeper::TryPayForCaller(Need need, Entry& entry) {
  if (need == Need::kGrading && IsRecent(entry.part) &&
      entry.grading_queries < kGradingQueriesOfJob) {
    ++entry.grading_queries;
    entry.own_queries_uptime = 0;
    return true;
  }
  return budget_.TrySpend(Uptime(), IntervalSeconds());
}

bool FactsKeeper::TrySpendQuery() {
  const std::lock_guard lock(mutex_);
  return budget_.TrySpend(Uptime(), IntervalSeconds());
}

FactsKeeper::Answer FactsKeeper::AskInTime(const v1::Part& part, const v1::Facts& queue) {
  const auto task = std::make_shared<std::packaged_task<Answer()>>(
      [cluster = cluster_.get(), part = Outline(part), queue] {
        return AskAbout(*cluster, part, queue);
      });
  std::future<Answer> answer = task->get_future();
  const double deadline = Uptime() + kCallersPatienceSeconds;
  // All the jobs of a node can end in the same second.
  while (!callers_queries_.TrySubmit([task] { (*task)(); }) && Uptime() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (answer.wait_for(std::chrono::duration<double>(deadline - Uptime())) ==
      std::future_status::ready)
    return answer.get();
  return {.status = absl::DeadlineExceededError(
              absl::StrCat("the scheduler did not answer within ", kCallersPatienceSeconds, " s"))};
}

FactsKeeper::Answer FactsKeeper::FactsOf(const v1::Part& part, Need need) {
  std::unique_lock lock(mutex_);
  Entry* noted = Note(part);
  if (noted == nullptr) return {.status = absl::UnimplementedError("")};
  Answer answer;
  const bool is_asking = need != Need::kNone && TryPayForCaller(need, *noted);
  if (need != Need::kNone && !is_asking) {
    answer.status = absl::ResourceExhaustedError(
        "jobtop limits its questions to the scheduler, and this node has used them up for now");
  }
  if (is_asking) {
    const v1::Facts queue = noted->queue;
    lock.unlock();
    answer = AskInTime(part, queue);
    lock.lock();
  }
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end() || found->second.part.sequence() < part.sequence()) return answer;
  Entry& entry = found->second;
  if (is_asking) TakeAnswer(answer, entry);
  if (entry.facts && BelongsTo(*entry.facts, part)) {
    answer.facts = entry.facts;
    answer.details = entry.details;
  }
  if (answer.facts && answer.facts->state() == v1::JOB_STATE_RUNNING) {
    // The answer came before or after the moment up to which the part's figures go.
    const double over = part.closed() ? Instant::Now().wall - part.end_time() : 0;
    answer.facts->set_wall_seconds(answer.facts->wall_seconds() +
                                   std::max(Uptime() - entry.answer_uptime - over, 0.0));
  }
  return answer;
}

void FactsKeeper::Remember(const v1::Facts& facts) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(facts.job_id());
  if (found == entries_.end()) return;
  std::optional<v1::Facts>& kept = found->second.facts;
  if (!kept) return;
  if (facts.has_lustre()) *kept->mutable_lustre() = facts.lustre();
  if (!facts.shared_hosts().empty()) *kept->mutable_shared_hosts() = facts.shared_hosts();
}

absl::Status FactsKeeper::RecentFailure() const {
  const std::lock_guard lock(mutex_);
  return Uptime() - last_query_uptime_ < kRememberedSeconds ? last_status_ : absl::OkStatus();
}

void FactsKeeper::Store(const Entry& entry) {
  if (!entry.facts || entry.is_others) return;
  v1::Facts facts = *entry.facts;
  if (facts.state() < v1::JOB_STATE_ENDED) {
    facts.set_state(v1::JOB_STATE_ENDED);
    facts.set_end_time(entry.part.end_time());
    const double answer_time = Instant::Now().wall - (Uptime() - entry.answer_uptime);
    // An older answer knows nothing of a later suspension, or of a limit that was raised.
    if (answer_time < entry.part.end_time() - 2) {
      facts.clear_wall_seconds();
      if (facts.end_time() - facts.start_time() > facts.time_limit_seconds() + kMaxClockSkewSeconds)
        facts.clear_time_limit_seconds();
    }
  }
  history_.AddFacts(std::move(facts));
}

void FactsKeeper::TakeAnswer(const Answer& answer, Entry& entry) {
  if (!absl::IsUnimplemented(answer.status)) {
    last_status_ = answer.status.ok() ? answer.details : answer.status;
    last_query_uptime_ = Uptime();
  }
  if (!answer.facts || !BelongsTo(*answer.facts, entry.part)) return;
  v1::Facts facts = *answer.facts;
  if (entry.facts) FillFacts(*entry.facts, facts);
  entry.is_others =
      entry.part.role() != v1::ROLE_LEADER && !facts.hosts_incomplete() &&
      (facts.script_host().empty() ? facts.hosts().empty() || facts.hosts(0) != node_name_
                                   : facts.script_host() != node_name_);
  entry.is_wanted = !entry.is_others;
  entry.queue.set_queue(facts.queue());
  if (facts.has_limits()) {
    entry.queue.set_qos(facts.qos());
    *entry.queue.mutable_limits() = facts.limits();
  }
  entry.facts = std::move(facts);
  entry.details = answer.details;
  entry.answer_uptime = Uptime();
  if (!entry.part.closed()) entry.due_uptime = INFINITY;
}

void FactsKeeper::PlanAfterAnswer(const Answer& answer, Entries::iterator entry) {
  Entry& kept = entry->second;
  const bool has_failed = !answer.status.ok() && !absl::IsUnimplemented(answer.status);
  if (!kept.part.closed()) {
    kept.due_uptime = has_failed ? Uptime() + IntervalSeconds() : INFINITY;
    if (answer.status.ok()) kept.answer_uptime = Uptime();
    return;
  }
  // An allocation can go on for long after its last step on this node.
  const bool goes_on = answer.facts && answer.facts->state() < v1::JOB_STATE_ENDED;
  if (goes_on) kept.expiry_uptime = Uptime() + kRememberedSeconds;
  if ((goes_on || has_failed) && !kept.is_others) {
    // The next answer is a while off, and the scheduler may forget the job meanwhile.
    if (kept.queries_since_end == 0 && kept.part.role() >= v1::ROLE_MEMBER) Store(kept);
    const double pause =
        std::ldexp(std::min(IntervalSeconds(), 2.0), std::min(2 * ++kept.queries_since_end, 20));
    kept.due_uptime = Uptime() + std::min({pause, IntervalSeconds() * kept.queries_since_end,
                                           kLongestPauseSeconds});
    return;
  }
  // With no facts to store, the entry stays until it expires, and so do its counts of queries.
  kept.due_uptime = INFINITY;
  if (!kept.facts || kept.is_others) return;
  Store(kept);
  entries_.erase(entry);
}

// Without queries of its own, a job that has ended waits until the budget is full, so that it takes
// nothing from an epilogue.
double FactsKeeper::AllowedUptime(const Entry& entry, double interval_seconds) const {
  const double budget_uptime =
      budget_.UptimeWith(entry.part.closed() ? QueryBudget::kBurst : 1, interval_seconds);
  const double own_uptime =
      entry.own_queries < kOwnQueriesOfJob ? entry.own_queries_uptime : INFINITY;
  return std::max(entry.due_uptime, std::min(budget_uptime, own_uptime));
}

void FactsKeeper::KeepAsking() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const double now = Uptime();
    const double interval = IntervalSeconds();
    double wake_uptime = now + 3600;
    Entry* next = nullptr;
    for (auto each = entries_.begin(); each != entries_.end();) {
      Entry& entry = each->second;
      if (entry.expiry_uptime <= now) {
        Store(entry);
        each = entries_.erase(each);
        continue;
      }
      const double allowed_uptime = AllowedUptime(entry, interval);
      wake_uptime = std::min({wake_uptime, allowed_uptime, entry.expiry_uptime});
      // The latest to come due is the one that the scheduler is the most likely to remember.
      if (allowed_uptime <= now && (next == nullptr || entry.due_uptime > next->due_uptime))
        next = &entry;
      ++each;
    }
    if (next == nullptr) {
      changed_.wait_for(lock, std::chrono::duration<double>(wake_uptime - now));
      continue;
    }
    const bool has_own = next->own_queries_uptime <= now && next->own_queries < kOwnQueriesOfJob;
    if (has_own && !next->wants_only_queue) ++next->own_queries;
    if (has_own || budget_.TrySpend(now, interval)) AskNext(lock, *next);
  }
}

void FactsKeeper::AskNext(std::unique_lock<std::mutex>& lock, const Entry& next) {
  const v1::Part part = next.part;
  const bool only_queue = next.wants_only_queue;
  v1::Facts queue = next.queue;
  lock.unlock();
  Answer answer;
  if (only_queue) {
    queue = AskAboutQueue(*cluster_.get(), part);
  } else {
    answer = AskAbout(*cluster_.get(), part, queue);
  }
  lock.lock();
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (only_queue) {
    entry.queue = std::move(queue);
  } else {
    TakeAnswer(answer, entry);
  }
  // If the job has ended or started again meanwhile, Note has planned the next query.
  if (entry.part.sequence() == part.sequence() && entry.part.closed() == part.closed())
    PlanAfterAnswer(answer, found);
}

}  // namespace jobtop
