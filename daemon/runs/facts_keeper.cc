#include "daemon/runs/facts_keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "common/instruments.h"
#include "common/text.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr double kMostCredit = 4;
constexpr size_t kMaxEntries = 5000;
constexpr int kMaxAsksSinceEnd = 1000;
// Slurm forgets a job five minutes after its end.
constexpr double kLongestPauseSeconds = 200;
constexpr double kRememberedSeconds = 600;
// A stay that says nothing of its job may be an allocation that nobody uses.
constexpr double kSilentStaySeconds = 600;
constexpr std::chrono::milliseconds kPatienceForFirstAnswer(600);
constexpr std::chrono::milliseconds kPatienceForNewAnswer(60);

// Whether the part does not say which node is the first, and only the scheduler ever will.
bool IsSilent(const v1::Part& part) {
  if (part.has_claims() || part.role() == v1::ROLE_LEADER) return false;
  // The script may have come and gone while no daemon ran.
  const auto has = [&part](v1::Gap gap) { return HasGap(part.provenance(), gap); };
  if (part.closed() &&
      (has(v1::GAP_START_UNSEEN) || has(v1::GAP_INTERRUPTED) || has(v1::GAP_RESTARTED)))
    return true;
  return part.role() == v1::ROLE_MEMBER && part.end_time() - part.start_time() > kSilentStaySeconds;
}

v1::Part Outline(const v1::Part& part) {
  v1::Part outline;
  outline.set_sequence(part.sequence());
  outline.set_role(part.role());
  outline.set_start_time(part.start_time());
  outline.set_end_time(part.end_time());
  outline.set_closed(part.closed());
  if (part.has_uid()) outline.set_uid(part.uid());
  return outline;
}

}  // namespace

FactsKeeper::FactsKeeper(const Current<const Cluster>& cluster, History& history,
                         std::string node_name)
    : cluster_(cluster),
      history_(history),
      node_name_(std::move(node_name)),

      credit_(kMostCredit),
      credit_uptime_(Uptime()) {
  if (cluster.get()->scheduler() == nullptr) return;
  {
    const std::lock_guard lock(mutex_);
    thread_ = std::thread(&FactsKeeper::KeepAsking, this);
  }
  // The last daemon may have gone before it could ask about these.
  v1::NodeInfo info;
  for (const SharedPart& record : history.Find(
           {.since_time = Instant::Now().wall - kRememberedSeconds, .limit = kMaxEntries}, info)) {
    const v1::Part& part = record->part;
    if (!LooksFirst(part) && !IsSilent(part)) continue;
    const auto is_its = [&part](const v1::Facts& facts) { return BelongsTo(facts, part); };
    if (std::ranges::none_of(history.FactsOf(part.job_id()), is_its)) Observe(part);
  }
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
  if (!thread_.joinable() || part.scheduler() != cluster_.get()->scheduler()->name())
    return nullptr;
  if (entries_.size() >= kMaxEntries && !entries_.contains(part.job_id())) return nullptr;
  Entry& entry = entries_[part.job_id()];
  if (part.sequence() < entry.part.sequence() ||
      (part.sequence() == entry.part.sequence() && entry.part.closed()))
    return &entry;
  if (part.sequence() != entry.part.sequence() && entry.part.role() >= v1::ROLE_MEMBER) {
    Store(entry);  // The job was requeued.
    entry = {};
  }
  entry.part = Outline(part);
  const double age = part.end_time() - part.start_time();

  const bool was_wanted = entry.is_wanted;
  entry.is_wanted = !entry.is_others && (was_wanted || LooksFirst(part) || IsSilent(part));
  if (part.closed() && cluster_.get()->scheduler()->forgets_ended_jobs()) {
    Store(entry);
    entry.is_wanted = false;
  } else if (part.closed()) {
    // The scheduler needs a moment to settle the job's state.
    entry.due_uptime = Uptime() + std::min(IntervalSeconds(), 2.0);
    entry.asks_since_end = 0;
  } else if (entry.is_wanted && !was_wanted) {
    // Afterwards nobody could say which other nodes such a job had.
    const bool is_pressing =
        cluster_.get()->scheduler()->forgets_ended_jobs() && part.claims().node_count() != 1;
    entry.due_uptime =
        Uptime() + std::min(IntervalSeconds() / 2, is_pressing ? 1.0 : INFINITY) - age;
  }
  if (entry.is_wanted && (part.closed() || !was_wanted)) changed_.notify_all();
  return &entry;
}

void FactsKeeper::Observe(const v1::Part& part) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = Note(part);
  if (entry != nullptr && part.closed() && !entry->is_wanted) entries_.erase(part.job_id());
}

std::optional<v1::Facts> FactsKeeper::FactsOf(const v1::Part& part, bool refresh) {
  std::unique_lock lock(mutex_);
  Entry* noted = Note(part);
  if (noted == nullptr) return std::nullopt;
  const double now = Uptime();
  credit_ = std::min(kMostCredit,
                     credit_ + (now - std::exchange(credit_uptime_, now)) / IntervalSeconds());
  noted->is_wanted = true;
  changed_.notify_all();
  // A job that is long enough to grade is worth a first query, whatever the credit.
  const bool is_free = is_urgent_ || (refresh && !noted->was_asked);
  if ((refresh || (!noted->facts && part.claims().node_count() != 1)) &&
      (is_free || credit_ >= 1)) {
    if (!is_free) --credit_;
    is_urgent_ = true;
    changed_.wait_for(lock, noted->facts ? kPatienceForNewAnswer : kPatienceForFirstAnswer,
                      [this, begun = queries_begun_] { return queries_ended_ > begun; });
  }
  const auto found = entries_.find(part.job_id());
  if (found == entries_.end()) {
    lock.unlock();
    for (v1::Facts& stored : history_.FactsOf(part.job_id())) {
      if (BelongsTo(stored, part)) return std::move(stored);
    }
    return std::nullopt;
  }
  std::optional<v1::Facts> facts = found->second.facts;
  if (facts && facts->state() == v1::JOB_STATE_RUNNING) {
    const double over = part.closed() ? Instant::Now().wall - part.end_time() : 0;
    facts->set_wall_seconds(facts->wall_seconds() +
                            std::max(Uptime() - found->second.answer_uptime - over, 0.0));
  }
  return facts;
}

void FactsKeeper::Remember(const v1::Facts& facts) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(facts.job_id());
  if (found == entries_.end()) return;
  std::optional<v1::Facts>& kept = found->second.facts;
  if (!kept) return;
  if (facts.has_lustre()) kept->clear_lustre();
  KeepHosts(facts, *kept);
}

double FactsKeeper::NextQueryUptime() const {
  if (is_urgent_) return 0;
  double due = INFINITY;
  for (const auto& [job_id, entry] : entries_) {
    if (entry.is_wanted) due = std::min(due, entry.due_uptime);
  }
  return query_uptime_ ? std::max(due, *query_uptime_ + IntervalSeconds()) : due;
}

std::optional<std::vector<v1::Facts>> FactsKeeper::Ask(
    const std::vector<std::string>& job_ids) const {
  if (job_ids.empty()) return std::nullopt;
  const Timed timed({"scheduler", "FindJobs"});
  absl::StatusOr<std::vector<v1::Facts>> jobs = std::vector<v1::Facts>();
  for (const std::string& id : job_ids) {
    auto found = cluster_.get()->scheduler()->FindJob({.id = id, .node_id = id});
    if (!found.ok()) jobs = found.status();
    if (!jobs.ok()) break;
    jobs->insert(jobs->end(), found->begin(), found->end());
  }
  if (!jobs.ok()) {
    CountMishap(Mishap::kSchedulerError);
    spdlog::warn("{}", EscapeForTerminal(jobs.status().message()));
    return std::nullopt;
  }
  // An id can bring the other tasks of an array with it.
  std::erase_if(*jobs, [&job_ids](const v1::Facts& facts) {
    return !std::ranges::binary_search(job_ids, facts.job_id());
  });
  std::vector<v1::Facts*> ended;
  for (v1::Facts& facts : *jobs) {
    if (facts.state() >= v1::JOB_STATE_ENDED) ended.push_back(&facts);
    cluster_.get()->scheduler()->AddDetails(facts).IgnoreError();
    // This fills the book of addresses, so that an epilogue need not wait for it.
    if (facts.hosts_size() > 1) cluster_.get()->PlanForOne(facts);
  }
  if (const absl::Status status = cluster_.get()->AddLustreUse(ended); !status.ok())
    spdlog::warn("cannot ask the Lustre server {}", EscapeForTerminal(status.message()));
  return *std::move(jobs);
}

void FactsKeeper::Store(Entry& entry) {
  if (!entry.facts || entry.is_others) return;
  v1::Facts& facts = *entry.facts;
  if (facts.state() < v1::JOB_STATE_ENDED) {
    facts.set_state(v1::JOB_STATE_ENDED);
    facts.set_end_time(entry.part.end_time());
    facts.clear_wall_seconds();
  }
  history_.AddFacts(facts);
}

bool FactsKeeper::TakeAnswer(const v1::Facts* answer, Entry& entry) {
  const bool fits = answer != nullptr && BelongsTo(*answer, entry.part);
  if (fits) {
    v1::Facts facts = *answer;
    if (entry.facts) KeepHosts(*entry.facts, facts);
    entry.is_others =
        entry.part.role() != v1::ROLE_LEADER && !facts.hosts_incomplete() &&
        (facts.script_host().empty() ? facts.hosts().empty() || facts.hosts(0) != node_name_
                                     : facts.script_host() != node_name_);
    entry.facts = std::move(facts);
    entry.answer_uptime = Uptime();
  }
  entry.is_wanted = !entry.is_others;
  entry.due_uptime = INFINITY;
  if (!entry.part.closed()) return true;
  if (fits && answer->state() < v1::JOB_STATE_ENDED && !entry.is_others &&
      ++entry.asks_since_end < kMaxAsksSinceEnd) {
    entry.due_uptime =
        Uptime() + std::min(IntervalSeconds() * entry.asks_since_end, kLongestPauseSeconds);
    return true;
  }
  Store(entry);
  return false;
}

void FactsKeeper::KeepAsking() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (const double wait = NextQueryUptime() - Uptime(); wait > 0) {
      changed_.wait_for(lock, std::chrono::duration<double>(std::min(wait, 3600.0)));
      continue;
    }
    std::vector<std::string> job_ids;
    for (auto& [job_id, entry] : entries_) {
      if (entry.is_wanted) job_ids.push_back(job_id);
      entry.was_asked |= entry.is_wanted;
    }
    is_urgent_ = false;
    ++queries_begun_;
    lock.unlock();
    const std::optional<std::vector<v1::Facts>> jobs = Ask(job_ids);
    lock.lock();
    query_uptime_ = Uptime();
    for (size_t i = 0; jobs && i < job_ids.size(); ++i) {
      const auto entry = entries_.find(job_ids[i]);
      const auto answer = std::ranges::find(*jobs, job_ids[i], &v1::Facts::job_id);
      if (entry != entries_.end() &&
          !TakeAnswer(answer == jobs->end() ? nullptr : &*answer, entry->second))
        entries_.erase(entry);
    }
    ++queries_ended_;
    changed_.notify_all();
  }
}

}  // namespace jobtop
