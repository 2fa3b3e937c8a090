#include "gather/tree/node_tree.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/posix.h"
#include "common/units.h"
#include "gather/tree/tree_shape.h"
#include "model/pool.h"

namespace jobtop {
namespace {

// These two rates, over all nodes, bound what direct streams cost their caller. Each node rounds
// its period to whole ticks.
constexpr double kTimelinesEachSecond = 16;
constexpr double kAnswersEachSecond = 170;

// A daemon takes requests of up to 1 MiB.
constexpr size_t kBytesOfRequest = 600 * kKiB;

constexpr double kLongestRetrySeconds = 600;

bool HasHostTwice(const std::vector<NodeAddress>& nodes) {
  absl::flat_hash_set<absl::string_view> hosts;
  for (const NodeAddress& node : nodes) hosts.insert(node.host);
  return hosts.size() < nodes.size();
}

void SlowDown(size_t direct_nodes, v1::WatchPartsRequest& watch) {
  const auto count = static_cast<double>(direct_nodes);
  watch.set_period_seconds(
      std::max(watch.period_seconds(), std::floor(count / kAnswersEachSecond)));
  if (watch.timeline_period_seconds() > 0) {
    watch.set_timeline_period_seconds(
        std::max(watch.timeline_period_seconds(), count / kTimelinesEachSecond));
  }
}

// The query by which the pool orders and cuts its rows.
v1::ProcessQuery PooledQueryOf(const v1::GatherRequest& request) {
  for (const v1::NodeQuestion& question : request.questions()) {
    const v1::ProcessQuery* query = ProcessQueryOf(question);
    if (query != nullptr && !question.keeps_processes()) return *query;
  }
  return {};
}

}  // namespace

NodeTree::NodeTree(Sources sources, const TreePlace& place, bool reports_upwards)
    : clock_(*sources.clock),
      place_(place),
      reports_upwards_(reports_upwards),
      timeout_seconds_(sources.timeout_seconds),
      port_(sources.port),
      calls_(std::move(sources.transport), std::move(sources.allowance), clock_),
      direct_(calls_, timeout_seconds_, place.user, clock_) {}

bool NodeTree::MayDelegate() const {
  const auto is_usual = [this](const NodeAddress& node) { return node.port == port_; };
  return request_.nodes.size() > kTreeWidth && std::ranges::all_of(request_.nodes, is_usual);
}

// A user's command leaves the whole tree to one daemon, because only daemons can vouch to each
// other for the list of nodes.
void NodeTree::Split() {
  const size_t nodes = request_.nodes.size();
  stretches_.clear();
  if (!MayDelegate()) return stretches_.push_back({.end = nodes});
  const size_t count = place_.user
                           ? CountBranches(nodes)
                           : std::min(request_.gather.ByteSizeLong() / kBytesOfRequest + 1, nodes);
  stretches_.resize(count);
  for (size_t i = 0; i < count; ++i)
    stretches_[i] = {
        .first = i * nodes / count, .end = (i + 1) * nodes / count, .branch = NewBranch()};
}

std::unique_ptr<Branch> NodeTree::NewBranch() {
  TreePlace place = place_;
  // Branches differ, so each may take twice its share.
  place.max_bytes =
      std::min(place_.max_bytes, std::max<size_t>(2 * place_.max_bytes / stretches_.size(), kMiB));
  return std::make_unique<Branch>(calls_, place, timeout_seconds_, clock_);
}

void NodeTree::Open(TreeRequest request) {
  const bool has_same_nodes =
      !stretches_.empty() && std::ranges::equal(request.gather.nodes(), request_.gather.nodes());
  request_ = std::move(request);
  is_open_ = true;
  // Two names that lead to one daemon would have its details added up twice.
  if (place_.depth == 1 && HasHostTwice(request_.nodes)) request_.gather.clear_pooled_job_id();
  if (!has_same_nodes) Split();
  for (const Stretch& stretch : stretches_) {
    for (Branch* branch : {stretch.branch.get(), stretch.next_branch.get()}) {
      if (branch != nullptr) branch->Open(request_.Slice(stretch.first, stretch.end));
    }
  }
  OpenDirectNodes();
}

void NodeTree::OpenDirectNodes() {
  std::vector<NodeAddress> nodes;
  std::vector<v1::NodeQuestion> questions;
  for (const Stretch& stretch : stretches_) {
    for (size_t i = stretch.first; i < stretch.end && stretch.branch == nullptr; ++i) {
      nodes.push_back(request_.nodes[i]);
      questions.push_back(request_.QuestionOf(i));
    }
  }
  for (v1::NodeQuestion& question : questions) {
    if (!question.has_watch_parts()) continue;
    SlowDown(nodes.size(), *question.mutable_watch_parts());
    if (reports_upwards_) question.mutable_watch_parts()->set_in_step(true);
  }
  direct_.Open(nodes, questions);
}

void NodeTree::CloseAll() {
  is_open_ = false;
  direct_.CloseAll();
  for (const Stretch& stretch : stretches_) {
    for (Branch* branch : {stretch.branch.get(), stretch.next_branch.get()}) {
      if (branch != nullptr) branch->Close();
    }
  }
}

bool NodeTree::PollStretch(Stretch& stretch) {
  if (is_open_ && clock_.Uptime() >= stretch.retry_uptime) {
    stretch.retry_uptime = INFINITY;
    stretch.next_branch = NewBranch();
    stretch.next_branch->Open(request_.Slice(stretch.first, stretch.end));
  }
  const bool is_direct = stretch.branch == nullptr;
  std::unique_ptr<Branch>& branch = is_direct ? stretch.next_branch : stretch.branch;
  if (branch == nullptr) return false;
  branch->Poll();
  if (is_direct && branch->all_heard() && branch->outcome() == Branch::Outcome::kWorking) {
    stretch.branch = std::move(branch);
    return true;
  }
  if (branch->outcome() == Branch::Outcome::kWorking ||
      (branch->outcome() == Branch::Outcome::kTooLarge && reports_upwards_ && !is_direct))
    return false;
  branch = nullptr;
  if (IsWatch(request_.gather)) stretch.retry_uptime = clock_.Uptime() + stretch.retry_seconds;
  stretch.retry_seconds = std::min(2 * stretch.retry_seconds, kLongestRetrySeconds);
  return !is_direct;
}

void NodeTree::Poll() {
  calls_.Poll();
  bool has_changed = false;
  for (Stretch& stretch : stretches_) has_changed = PollStretch(stretch) || has_changed;
  if (has_changed) OpenDirectNodes();
  direct_.Poll();
  is_past_deadline_ = clock_.Uptime() >= place_.deadline_uptime;
}

double NodeTree::due_uptime() const {
  double due = std::min({calls_.due_uptime(), direct_.due_uptime(), place_.deadline_uptime});
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr) due = std::min(due, stretch.branch->due_uptime());
    if (stretch.next_branch != nullptr) due = std::min(due, stretch.next_branch->due_uptime());
    if (is_open_) due = std::min(due, stretch.retry_uptime);
  }
  return due;
}

void NodeTree::Await() {
  for (Poll(); !all_heard(); Poll()) WaitReadable(fd(), due_uptime() - clock_.Uptime());
}

bool NodeTree::has_branches() const {
  return std::ranges::any_of(stretches_,
                             [](const Stretch& each) { return each.branch != nullptr; });
}

bool NodeTree::all_heard() const {
  const auto is_heard = [](const Stretch& each) {
    return each.branch == nullptr || each.branch->all_heard();
  };
  return is_past_deadline_ || (direct_.all_heard() && std::ranges::all_of(stretches_, is_heard));
}

void NodeTree::BeginRound() {
  direct_.BeginRound();
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr) stretch.branch->BeginRound();
  }
}

bool NodeTree::round_is_complete() const {
  const auto has_update = [](const Stretch& each) {
    return each.branch == nullptr || each.branch->update_uptime();
  };
  return direct_.round_is_complete() && std::ranges::all_of(stretches_, has_update);
}

std::optional<double> NodeTree::first_update_uptime() const {
  double first = direct_.first_update_uptime().value_or(INFINITY);
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr)
      first = std::min(first, stretch.branch->update_uptime().value_or(first));
  }
  return std::isfinite(first) ? std::optional(first) : std::nullopt;
}

double NodeTree::answer_seconds() const {
  double longest = direct_.answer_seconds();
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr)
      longest = std::fmax(longest, stretch.branch->latest().answer_seconds());
  }
  return longest;
}

bool NodeTree::is_too_large() const {
  return calls_.has_refused() || std::ranges::any_of(stretches_, [](const Stretch& each) {
           return each.branch != nullptr && each.branch->outcome() == Branch::Outcome::kTooLarge;
         });
}

NodeState NodeTree::WithDeadline(NodeState state) const {
  if (state.is_heard || !is_past_deadline_) return state;
  return {.is_heard = true,
          .failure = absl::DeadlineExceededError(
              "the monitoring service jobtopd did not answer in time; the node may be down or "
              "overloaded, so try again later")};
}

const v1::NodeReply& NodeTree::ReplyOf(const Stretch& stretch, size_t node) const {
  const auto& replies = stretch.branch->latest().replies();
  return replies.empty() ? v1::NodeReply::default_instance()
                         : replies[static_cast<int>(node - stretch.first)];
}

std::vector<NodeState> NodeTree::States() const {
  std::vector<NodeState> states;
  states.reserve(request_.nodes.size());
  size_t direct = 0;
  for (const Stretch& stretch : stretches_) {
    for (size_t i = stretch.first; i < stretch.end; ++i) {
      states.push_back(WithDeadline(stretch.branch == nullptr ? direct_.StateOf(direct++)
                                                              : StateInReply(ReplyOf(stretch, i))));
    }
  }
  return states;
}

const std::vector<NodeAnswer>& NodeTree::answers() {
  if (!has_branches()) return direct_.answers();
  answers_.resize(request_.nodes.size());
  size_t direct = 0;
  for (const Stretch& stretch : stretches_) {
    for (size_t i = stretch.first; i < stretch.end; ++i) {
      answers_[i] = stretch.branch == nullptr
                        ? direct_.answers()[direct++]
                        : AnswerInReply(request_.nodes[i].name, ReplyOf(stretch, i));
    }
  }
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr) Unpool(stretch.branch->latest().pool(), answers_);
  }
  return answers_;
}

std::vector<NodeAnswer> NodeTree::TakeAnswers() {
  answers();
  std::vector<NodeAnswer> taken = has_branches() ? std::move(answers_) : direct_.TakeAnswers();
  if (!is_past_deadline_) return taken;
  for (size_t i = 0; const NodeState& state : States()) {
    if (!state.failure.ok()) taken[i].report = state.failure;
    ++i;
  }
  return taken;
}

v1::GatherResponse NodeTree::Merge() const {
  v1::GatherResponse response;
  PoolBuilder pool(request_.gather.pooled_job_id(), PooledQueryOf(request_.gather));
  size_t direct = 0;
  for (const Stretch& stretch : stretches_) {
    if (stretch.branch != nullptr) {
      const v1::GatherResponse& latest = stretch.branch->latest();
      response.mutable_replies()->MergeFrom(latest.replies());
      for (size_t i = stretch.first; i < stretch.end && latest.replies().empty(); ++i)
        *response.add_replies() = PackReply(WithDeadline({}), nullptr);
      pool.Add(latest.pool());
      continue;
    }
    for (size_t i = stretch.first; i < stretch.end; ++i, ++direct) {
      NodeState state = WithDeadline(direct_.StateOf(direct));
      absl::StatusOr<v1::NodeReport> report = direct_.answers()[direct].report;
      if (state.is_heard) state.failure.Update(report.status());
      if (report.ok() && state.next_before_sequence == 0)
        pool.TakeFrom(request_.nodes[i].name, request_.QuestionOf(i).keeps_processes(), *report);
      *response.add_replies() = PackReply(state, report.ok() ? &*report : nullptr);
    }
  }
  *response.mutable_pool() = pool.Build();
  response.set_answer_seconds(answer_seconds());
  if (!is_too_large() && response.ByteSizeLong() <= place_.max_bytes) return response;
  v1::GatherResponse refusal;
  refusal.set_too_large(true);
  return refusal;
}

}  // namespace jobtop
