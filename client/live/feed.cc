#include "client/live/feed.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "client/live/snapshot.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "model/facts_merge.h"
#include "model/report/words.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Nodes tick at the same instant, so their answers come close together.
constexpr double kStragglerSeconds = 0.3;
constexpr double kFirstFrameSeconds = 0.1;
constexpr double kSecondsBetweenWishes = 0.2;
constexpr double kSecondsBetweenListings = 2;
constexpr double kTimelinesEachSecond = 16;
// Bounds what an open view costs a login node. Nodes round their period to whole ticks.
constexpr double kAnswersEachSecond = 170;

bool IsOnSomeNode(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.report.runs, [&snapshot](const ShownRun& shown) {
    return std::ranges::any_of(shown.run.nodes(), [&snapshot](const v1::RunNode& node) {
      return node.has_activity() && !snapshot.silences.contains(node.name());
    });
  });
}

// Whether the job has been suspended or resumed since the scheduler was asked, by the look of it.
bool SuspensionIsInDoubt(const Snapshot& snapshot) {
  if (snapshot.censuses.empty()) return false;
  const v1::Run& run = snapshot.report.runs.front().run;
  v1::ProcessCensus all;
  for (const auto& [node, census] : snapshot.censuses) {
    all.set_stopped(all.stopped() + census.stopped());
    all.set_blocked(all.blocked() + census.blocked());
    all.set_stuck(all.stuck() + census.stuck());
  }
  // A frozen process can look blocked.
  const bool is_halted = all.stopped() + all.blocked() >= run.activity().process_count();
  if (run.facts().state() == v1::JOB_STATE_SUSPENDED) return !is_halted;
  return is_halted && all.stopped() + all.stuck() > 0;
}

// Whether the nodes show a later attempt than the scheduler told of, which can have other nodes.
bool HasRunAgain(const JobQuestion& question, const Snapshot& snapshot) {
  return question.started.size() == 1 && !snapshot.report.runs.empty() &&
         snapshot.report.runs.front().run.facts().restarts() > question.started.front().restarts();
}

SchedulerPace::Situation SituationOf(const JobQuestion& question, const Snapshot& snapshot) {
  using Situation = SchedulerPace::Situation;
  if (question.started.empty() && !question.unstarted.empty()) return Situation::kPending;
  if (!question.list_title.empty()) return Situation::kChanging;
  if (!IsOnSomeNode(snapshot) || SuspensionIsInDoubt(snapshot) || HasRunAgain(question, snapshot))
    return Situation::kInDoubt;
  return IsList(question) ? Situation::kChanging : Situation::kRunning;
}

void MarkEnded(JobQuestion& question) {
  question.unstarted.clear();
  for (v1::Facts& facts : question.started) {
    if (facts.state() > v1::JOB_STATE_COMPLETING) continue;
    facts.set_state(v1::JOB_STATE_ENDED);
    facts.set_end_time(Instant::Now().wall);
    facts.clear_wall_seconds();
  }
}

}  // namespace

struct Feed::Inquiry {
  Wakeup wakeup;
  std::atomic<bool> done = false;  // The plan is the worker's until then.
  absl::StatusOr<JobPlan> plan;
};

Feed::Feed(const Cluster& cluster, JobPlan plan, Locator locate, Timing timing)
    : has_scheduler_(cluster.scheduler() != nullptr),
      locate_(std::move(locate)),
      timing_(timing),
      plan_(std::move(plan)),
      plan_uptime_(Uptime()),
      streams_(cluster),
      pace_(plan_uptime_),
      inquiry_uptime_(plan_uptime_) {}

void Feed::Ask(const ProcessRequest& wish) {
  if (wish_ && wish_->node == wish.node &&
      wish_->query.SerializeAsString() == wish.query.SerializeAsString())
    return;
  if (wish.node.empty() || !wish_) wish_of_all_nodes_ = wish;
  wish_ = wish;
  follow_uptime_ = followed_uptime_ + kSecondsBetweenWishes;
}

void Feed::Pause() {
  wish_.reset();
  follow_uptime_.reset();
  streams_.HangUp();
}

void Feed::Follow() {
  follow_uptime_.reset();
  followed_uptime_ = Uptime();
  const bool is_list = IsList(plan_.question);
  const size_t count = plan_.nodes.size();
  const double shortest_period = std::floor(static_cast<double>(count) / kAnswersEachSecond);
  std::vector<v1::WatchPartsRequest> requests(count);
  for (size_t i = 0; i < count; ++i) {
    v1::WatchPartsRequest& request = requests[i];
    *request.mutable_jobs() = plan_.selector_of_node[i];
    request.set_period_seconds(std::max(timing_.delay_seconds, shortest_period));
    // A job that is over has no more to send than its summary needs.
    request.set_details(!is_list &&
                        std::ranges::any_of(plan_.question.started, &v1::Facts::has_end_time));
    if (!is_list)
      request.set_timeline_period_seconds(static_cast<double>(count) / kTimelinesEachSecond);
    if (is_list && !wish_->for_lists_too) continue;
    v1::ProcessQuery& query = *request.mutable_processes();
    const bool is_named = plan_.nodes[i].name == wish_->node || count == 1;
    query = is_named ? wish_->query : wish_of_all_nodes_.query;
    query.set_step(plan_.step);
    // So many nodes cannot have few enough members for all to be listed.
    if (query.fold_members() > 0 && count > kListedMembers && !is_named) query.set_fold_members(1);
  }
  streams_.Follow(plan_.nodes, requests);
}

JobPlan Feed::CurrentPlan() const {
  JobPlan plan = plan_;
  for (v1::Facts& facts : plan.question.started) {
    if (facts.state() != v1::JOB_STATE_RUNNING) continue;
    facts.set_wall_seconds(facts.wall_seconds() + Uptime() - plan_uptime_);
  }
  return plan;
}

double Feed::AskingUptime() const {
  if (!locate_ || inquiry_ != nullptr) return INFINITY;
  return has_scheduler_ ? pace_.due_uptime() : inquiry_uptime_ + kSecondsBetweenListings;
}

void Feed::AskScheduler() {
  inquiry_uptime_ = Uptime();
  pace_.NoteAsking(inquiry_uptime_);
  auto inquiry = std::make_shared<Inquiry>();
  const auto ask = [inquiry, locate = locate_, with_others = has_untracked_work_] {
    inquiry->plan = locate(with_others);
    inquiry->done = true;
    inquiry->wakeup.Raise();
  };
  if (worker_.TrySubmit(ask)) inquiry_ = std::move(inquiry);
}

void Feed::TakeSchedulersAnswer() {
  absl::StatusOr<JobPlan> plan = std::move(std::exchange(inquiry_, nullptr)->plan);
  scheduler_failure_ = plan.status();
  if (absl::IsNotFound(plan.status()) && !plan_.question.started.empty()) {
    MarkEnded(plan_.question);
    scheduler_failure_ = absl::OkStatus();
  } else if (plan.ok() &&
             (IsList(plan->question) ||
              std::ranges::none_of(plan->question.started, &v1::Facts::hosts_incomplete))) {
    // While a job ends, its scheduler forgets the nodes that it has left.
    plan_ = *std::move(plan);
    plan_uptime_ = Uptime();
    if (wish_) follow_uptime_ = 0;
  } else if (plan.ok() && plan->question.started.size() == 1 &&
             plan_.question.started.size() == 1 &&
             plan->question.started[0].state() >= v1::JOB_STATE_ENDED) {
    FillFacts(plan_.question.started[0], plan->question.started[0]);
    plan_.question.started = plan->question.started;
  }
  has_new_plan_ = true;
}

double Feed::FrameUptime() const {
  if (follow_uptime_ && !frame_uptime_) return INFINITY;
  if (!streams_.all_heard() && !timing_.eager) return INFINITY;
  if (!frame_uptime_) return streams_.all_heard() ? 0 : followed_uptime_ + kFirstFrameSeconds;
  double due = *frame_uptime_ + std::max(timing_.delay_seconds, streams_.answer_seconds()) + 1;
  if (const std::optional<double> news = streams_.first_news_uptime()) {
    due = streams_.round_is_complete() ? 0 : *news + kStragglerSeconds;
  }
  if (has_new_plan_ && streams_.all_heard() && (timing_.eager || awaits_scheduler_)) return 0;
  // Those who print frames expect one for each delay, also from nodes that are out of step.
  return timing_.eager ? due : std::max(due, *frame_uptime_ + timing_.delay_seconds / 2);
}

absl::Status Feed::CheckHasSomethingToShow(const Snapshot& snapshot) {
  const JobQuestion& question = plan_.question;
  if (question.scheduler_asked && question.started.empty() && question.list_title.empty()) {
    // It was cancelled while it waited.
    const bool is_over =
        absl::IsNotFound(scheduler_failure_) || absl::IsFailedPrecondition(scheduler_failure_);
    return is_over ? scheduler_failure_ : absl::OkStatus();
  }
  if (!streams_.all_heard() || plan_.nodes.empty()) return absl::OkStatus();
  absl::Status status = CheckHasFigures(question, streams_.answers(), snapshot.report);
  const bool is_first = !std::exchange(was_checked_, true);
  // Support staff may see all jobs, and everybody else the scheduler's list of them.
  if (!question.list_title.empty()) {
    const bool is_refused = absl::IsPermissionDenied(status) && plan_.selector_of_node[0].has_uid();
    return is_refused ? status : absl::OkStatus();
  }
  // Once the job has been seen, nodes that drop out may come back.
  return is_first || absl::IsNotFound(status) ? status : absl::OkStatus();
}

absl::StatusOr<std::optional<Snapshot>> Feed::Attend() {
  if (inquiry_ != nullptr && inquiry_->done) TakeSchedulersAnswer();
  if (Uptime() >= AskingUptime()) AskScheduler();
  if (Uptime() >= follow_uptime_.value_or(INFINITY)) Follow();
  streams_.Attend();
  if (Uptime() < FrameUptime()) return std::nullopt;

  frame_uptime_ = Uptime();
  has_new_plan_ = false;
  streams_.BeginRound();
  const JobQuestion question = CurrentPlan().question;
  Snapshot snapshot = BuildSnapshot(question, streams_.answers(), streams_.Silences(),
                                    wish_.value_or(ProcessRequest()), Instant::Now().wall);
  RETURN_IF_ERROR(CheckHasSomethingToShow(snapshot));
  if (!scheduler_failure_.ok()) {
    snapshot.warnings.push_back(
        {.id = "no-scheduler",
         .text = "no answer from the scheduler: job states may be out of date",
         .explanation = std::string(scheduler_failure_.message())});
  }
  if (!plan_.step.empty() && streams_.all_heard() && snapshot.folds.empty() &&
      snapshot.report.processes.empty()) {
    snapshot.warnings.push_back({.id = "empty-step",
                                 .text = "step " + plan_.step + " has no process to show",
                                 .explanation = "The step may not have started, or may have ended. "
                                                "The figures at the top are for the whole job."});
  }
  const bool has_untracked_work = !IsList(question) && plan_.nodes.size() > 1 &&
                                  !snapshot.report.runs.empty() &&
                                  HasUntrackedWork(snapshot.report.runs[0].run);
  if (has_untracked_work && !std::exchange(has_untracked_work_, true) && locate_ &&
      has_scheduler_ && inquiry_ == nullptr)
    AskScheduler();
  const SchedulerPace::Situation situation = SituationOf(question, snapshot);
  awaits_scheduler_ = situation == SchedulerPace::Situation::kInDoubt ||
                      situation == SchedulerPace::Situation::kPending;
  if (streams_.all_heard()) pace_.Observe(situation, Uptime());
  return snapshot;
}

std::vector<int> Feed::fds() const {
  if (inquiry_ == nullptr) return {streams_.fd()};
  return {streams_.fd(), inquiry_->wakeup.fd()};
}

double Feed::due_uptime() const {
  return std::min(
      {AskingUptime(), follow_uptime_.value_or(INFINITY), streams_.due_uptime(), FrameUptime()});
}

}  // namespace jobtop
