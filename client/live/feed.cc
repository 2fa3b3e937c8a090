#include "client/live/feed.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "client/live/snapshot.h"
#include "common/posix.h"
#include "common/status.h"
#include "model/facts_merge.h"
#include "model/job_states.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr double kFirstFrameSeconds = 0.1;
// A new request costs each node a new stream, so these two bound what typing a filter costs.
constexpr double kSecondsBetweenRequests = 0.2;
constexpr double kNewStreamsEachSecond = 5000;
// Without a scheduler, the locator asks the daemons instead, which is cheap.
constexpr double kSecondsBetweenListings = 2;
// These two rates, over all nodes, bound what an open view costs a login node. Each node rounds its
// period to whole ticks.
constexpr double kReportsEachSecond = 2500;
constexpr double kJobsEachSecond = 2000;
// Timelines are wanted with every answer. A tree asks for them less often where that costs much.
constexpr double kTimelinePeriodSeconds = 0.01;

// The nodes that are failing or have yet to answer, by name.
std::map<std::string, SilentNode> SilencesOf(const std::vector<NodeAnswer>& answers,
                                             const std::vector<NodeState>& states) {
  std::map<std::string, SilentNode> silences;
  for (size_t i = 0; i < states.size(); ++i) {
    const NodeState& state = states[i];
    if (state.is_heard && state.failure.ok()) continue;
    silences[answers[i].name] = {.age_seconds = state.age_seconds,
                                 .problem = std::string(state.failure.message()),
                                 .is_refusal = absl::IsPermissionDenied(state.failure)};
  }
  return silences;
}

bool IsOnSomeNode(const LiveSnapshot& snapshot) {
  return std::ranges::any_of(snapshot.report.runs, [&snapshot](const AssessedRun& shown) {
    return std::ranges::any_of(shown.run.nodes(), [&snapshot](const v1::RunNode& node) {
      return node.has_activity() && !snapshot.silences.contains(node.name());
    });
  });
}

// Whether the states of the job's processes suggest that it has been suspended or resumed since the
// scheduler was asked.
bool SuspensionIsInDoubt(const LiveSnapshot& snapshot) {
  if (snapshot.censuses.empty()) return false;
  const v1::Run& run = snapshot.report.runs.front().run;
  v1::ProcessCensus all;
  for (const auto& [node, census] : snapshot.censuses) {
    all.set_stopped(all.stopped() + census.stopped());
    all.set_blocked(all.blocked() + census.blocked());
    all.set_stuck(all.stuck() + census.stuck());
  }
  // A frozen process sleeps uninterruptibly (kernel/freezer.c), so it can count as blocked.
  const bool is_halted = all.stopped() + all.blocked() >= run.activity().process_count();
  if (run.facts().state() == v1::JOB_STATE_SUSPENDED) return !is_halted;
  return is_halted && all.stopped() + all.stuck() > 0;
}

// Whether the nodes show a later attempt than the scheduler told of. That attempt can run on other
// nodes, which only the scheduler can name.
bool HasRunAgain(const JobQuestion& question, const LiveSnapshot& snapshot) {
  return question.started.size() == 1 && !snapshot.report.runs.empty() &&
         snapshot.report.runs.front().run.facts().restarts() > question.started.front().restarts();
}

SchedulerPace::Situation SituationOf(const JobQuestion& question, const LiveSnapshot& snapshot) {
  using Situation = SchedulerPace::Situation;
  if (question.started.empty() && !question.unstarted.empty()) return Situation::kPending;
  if (!question.list_title.empty()) return Situation::kChanging;
  if (!IsOnSomeNode(snapshot) || SuspensionIsInDoubt(snapshot) || HasRunAgain(question, snapshot))
    return Situation::kInDoubt;
  return IsList(question) ? Situation::kChanging : Situation::kRunning;
}

// Gives an end to jobs that the scheduler has forgotten.
void MarkEnded(double time, JobQuestion& question) {
  question.unstarted.clear();
  for (v1::Facts& facts : question.started) {
    if (HasEnded(facts.state())) continue;
    facts.set_state(v1::JOB_STATE_ENDED);
    facts.set_end_time(time);
    facts.clear_wall_seconds();
  }
}

}  // namespace

struct Feed::SchedulerQuery {
  Wakeup wakeup;
  std::atomic<bool> done = false;  // Only the worker may touch `plan` until this is true.
  absl::StatusOr<JobPlan> plan;
};

Feed::Sources Feed::SourcesOf(const Cluster& cluster) {
  return {.nodes = cluster.nodes().TreeSources(), .has_scheduler = cluster.scheduler() != nullptr};
}

Feed::Feed(Sources sources, JobPlan plan, Locator locate, Timing timing)
    : clock_(*sources.nodes.clock),
      has_scheduler_(sources.has_scheduler),
      locate_(std::move(locate)),
      timing_(timing),
      plan_(std::move(plan)),
      plan_uptime_(clock_.Uptime()),
      streams_(std::move(sources.nodes), TreePlace()),
      pace_(plan_uptime_),
      query_uptime_(plan_uptime_) {}

void Feed::SetRequest(const ProcessRequest& request) {
  if (request_ && request_->node == request.node &&
      request_->query.SerializeAsString() == request.query.SerializeAsString())
    return;
  if (request.node.empty() || !request_) request_of_all_nodes_ = request;
  request_ = request;
  reopen_uptime_ =
      opened_uptime_ + std::max(kSecondsBetweenRequests,
                                static_cast<double>(plan_.nodes.size()) / kNewStreamsEachSecond);
}

void Feed::Pause() {
  request_.reset();
  reopen_uptime_.reset();
  streams_.CloseAll();
}

void Feed::OpenStreams() {
  reopen_uptime_.reset();
  opened_uptime_ = clock_.Uptime();
  const bool is_list = IsList(plan_.question);
  const size_t count = plan_.nodes.size();
  v1::NodeQuestion question;
  v1::WatchPartsRequest& request = *question.mutable_watch_parts();
  const bool is_overview = plan_.question.overview.has_value();
  const auto jobs = static_cast<double>(is_overview ? plan_.question.started.size() : 0);
  request.set_period_seconds(
      std::max({timing_.delay_seconds, std::floor(static_cast<double>(count) / kReportsEachSecond),
                std::floor(jobs / kJobsEachSecond)}));
  request.set_overview(is_overview);
  request.set_in_step(is_overview);
  // Once a job is over, the view shows its summary, which needs the details.
  request.set_details(!is_list &&
                      (request_->with_details ||
                       std::ranges::any_of(plan_.question.started, &v1::Facts::has_end_time)));
  if (!is_list) request.set_timeline_period_seconds(kTimelinePeriodSeconds);
  TreeRequestBuilder builder;
  for (size_t i = 0; i < count; ++i) {
    *request.mutable_jobs() = plan_.selector_of_node[i];
    if (!is_list || request_->for_lists_too) {
      v1::ProcessQuery& query = *request.mutable_processes();
      const bool is_named = plan_.nodes[i].name == request_->node || count == 1;
      query = is_named ? request_->query : request_of_all_nodes_.query;
      query.set_step(plan_.step);
      // With this many nodes, a fold that spans them is too large to list, so each node sends only
      // its slowest member.
      if (query.fold_members() > 0 && count > kListedMembers && !is_named)
        query.set_fold_members(1);
      question.set_keeps_processes(is_named);
    }
    builder.Add(plan_.nodes[i], question);
  }
  TreeRequest requests = std::move(builder).Build(/*may_pool=*/!is_list);
  requests.gather.set_eager(timing_.eager);
  streams_.Open(std::move(requests));
}

void Feed::AdvanceWallTimes() {
  const double now = clock_.Uptime();
  AddToWallTimes(now - std::exchange(plan_uptime_, now), plan_.question);
}

double Feed::NextQueryUptime() const {
  if (!locate_ || query_ != nullptr) return INFINITY;
  return has_scheduler_ ? pace_.due_uptime() : query_uptime_ + kSecondsBetweenListings;
}

void Feed::StartSchedulerQuery() {
  query_uptime_ = clock_.Uptime();
  pace_.NoteQuery(query_uptime_);
  auto query = std::make_shared<SchedulerQuery>();
  const auto task = [query, locate = locate_, with_others = has_untracked_work_] {
    query->plan = locate(with_others);
    query->done = true;
    query->wakeup.Raise();
  };
  if (worker_.TrySubmit(task)) query_ = std::move(query);
}

void Feed::FinishSchedulerQuery() {
  absl::StatusOr<JobPlan> plan = std::move(std::exchange(query_, nullptr)->plan);
  scheduler_failure_ = plan.status();
  if (absl::IsNotFound(plan.status()) && !plan_.question.started.empty()) {
    MarkEnded(clock_.Now().wall, plan_.question);
    scheduler_failure_ = absl::OkStatus();
  } else if (plan.ok() &&
             (IsList(plan->question) ||
              std::ranges::none_of(plan->question.started, &v1::Facts::hosts_incomplete))) {
    // A plan with incomplete hosts is not adopted. While a job ends, its scheduler forgets the
    // nodes that the job has left, and the view still needs their figures.
    plan_ = *std::move(plan);
    plan_uptime_ = clock_.Uptime();
    if (request_) reopen_uptime_ = 0;
  } else if (plan.ok() && plan->question.started.size() == 1 &&
             plan_.question.started.size() == 1 && HasEnded(plan->question.started[0].state())) {
    FillFacts(plan_.question.started[0], plan->question.started[0]);
    plan_.question.started = plan->question.started;
  }
  has_new_plan_ = true;
}

double Feed::NextFrameUptime() const {
  if (reopen_uptime_ && !frame_uptime_) return INFINITY;
  if (!streams_.all_heard() && !timing_.eager) return INFINITY;
  if (!frame_uptime_) return streams_.all_heard() ? 0 : opened_uptime_ + kFirstFrameSeconds;
  double due = *frame_uptime_ + std::max(timing_.delay_seconds, streams_.answer_seconds()) + 1;
  if (const std::optional<double> update = streams_.first_update_uptime()) {
    due = streams_.round_is_complete() ? 0 : *update + kStragglerSeconds;
  }
  if (has_new_plan_ && streams_.all_heard() && (timing_.eager || awaits_scheduler_)) return 0;
  // A caller that prints frames expects one for each delay, even if the nodes are out of step.
  return timing_.eager ? due : std::max(due, *frame_uptime_ + timing_.delay_seconds / 2);
}

absl::Status Feed::CheckHasSomethingToShow(const LiveSnapshot& snapshot,
                                           const std::vector<NodeAnswer>& answers) {
  const JobQuestion& question = plan_.question;
  if (question.scheduler_asked && question.started.empty() && question.list_title.empty()) {
    // No job has started. These failures mean that the job was cancelled while it waited.
    const bool is_over =
        absl::IsNotFound(scheduler_failure_) || absl::IsFailedPrecondition(scheduler_failure_);
    return is_over ? scheduler_failure_ : absl::OkStatus();
  }
  if (!streams_.all_heard() || plan_.nodes.empty()) return absl::OkStatus();
  absl::Status status = CheckHasFigures(question, answers, snapshot.report);
  const bool is_first = !std::exchange(has_checked_figures_, true);
  // A refusal is an error only for one user's jobs. For all jobs, a caller who is not support staff
  // still sees the scheduler's list.
  if (!question.list_title.empty()) {
    const bool is_refused = absl::IsPermissionDenied(status) && plan_.selector_of_node[0].has_uid();
    return is_refused ? status : absl::OkStatus();
  }
  // Once the job has been seen, nodes that drop out may come back.
  return is_first || absl::IsNotFound(status) ? status : absl::OkStatus();
}

absl::StatusOr<std::optional<LiveSnapshot>> Feed::Poll() {
  if (query_ != nullptr && query_->done) FinishSchedulerQuery();
  if (clock_.Uptime() >= NextQueryUptime()) StartSchedulerQuery();
  if (clock_.Uptime() >= reopen_uptime_.value_or(INFINITY)) OpenStreams();
  streams_.Poll();
  if (clock_.Uptime() < NextFrameUptime()) return std::nullopt;

  frame_uptime_ = clock_.Uptime();
  has_new_plan_ = false;
  streams_.BeginRound();
  AdvanceWallTimes();
  const JobQuestion& question = plan_.question;
  const std::vector<NodeAnswer>& answers = streams_.answers();
  LiveSnapshot snapshot = BuildSnapshot(question, answers, SilencesOf(answers, streams_.States()),
                                        request_.value_or(ProcessRequest()), clock_.Now().wall);
  RETURN_IF_ERROR(CheckHasSomethingToShow(snapshot, answers));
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
      has_scheduler_ && query_ == nullptr)
    StartSchedulerQuery();
  const SchedulerPace::Situation situation = SituationOf(question, snapshot);
  awaits_scheduler_ = situation == SchedulerPace::Situation::kInDoubt ||
                      situation == SchedulerPace::Situation::kPending;
  if (streams_.all_heard()) pace_.Observe(situation, clock_.Uptime());
  return snapshot;
}

std::vector<int> Feed::fds() const {
  if (query_ == nullptr) return {streams_.fd()};
  return {streams_.fd(), query_->wakeup.fd()};
}

double Feed::due_uptime() const {
  return std::min({NextQueryUptime(), reopen_uptime_.value_or(INFINITY), streams_.due_uptime(),
                   NextFrameUptime()});
}

void AddToWallTimes(double seconds, JobQuestion& question) {
  for (v1::Facts& facts : question.started) {
    if (facts.state() == v1::JOB_STATE_RUNNING)
      facts.set_wall_seconds(facts.wall_seconds() + seconds);
  }
}

absl::StatusOr<LiveSnapshot> AwaitFrame(Feed& feed) {
  while (true) {
    ASSIGN_OR_RETURN(std::optional<LiveSnapshot> snapshot, feed.Poll());
    if (snapshot) return *std::move(snapshot);
    WaitReadable(feed.fds(), feed.due_uptime() - Uptime());
  }
}

}  // namespace jobtop
