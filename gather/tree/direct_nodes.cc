#include "gather/tree/direct_nodes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "gather/tree/questions.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kReopenSeconds = 2;
constexpr double kStaleAnswerSeconds = 60;

// Moves timelines from the older report to those parts of the newer one that have none. Timelines
// are large, so nodes send them only now and then.
void KeepTimelines(v1::NodeReport& older, v1::NodeReport& newer) {
  std::map<uint64_t, v1::Part*> by_sequence;
  for (v1::PartView& view : *older.mutable_parts()) {
    if (view.part().has_timeline()) by_sequence[view.part().sequence()] = view.mutable_part();
  }
  for (v1::PartView& view : *newer.mutable_parts()) {
    const auto earlier = by_sequence.find(view.part().sequence());
    if (view.part().has_timeline() || earlier == by_sequence.end()) continue;
    view.mutable_part()->mutable_timeline()->Swap(earlier->second->mutable_timeline());
  }
}

}  // namespace

FanOut::Call DirectNodes::CallFor(const NodeAddress& node, const v1::NodeQuestion& question) const {
  FanOut::Call call{
      .node = node, .on_behalf_of = user_, .is_private = AsksForPrivateText(question)};
  // On the Unix socket, a daemon would be answered as itself, and not as the user.
  if (user_) call.node.socket.clear();
  if (question.has_watch_parts()) {
    call.method = kWatchPartsMethod;
    call.request = question.watch_parts().SerializeAsString();
    call.max_silence = SilenceOfWatch(question.watch_parts().period_seconds(), timeout_seconds_);
  } else {
    call.method = kGetPartsMethod;
    call.request = question.get_parts().SerializeAsString();
    call.work_seconds = WorkSecondsOf(question.get_parts());
  }
  return call;
}

void DirectNodes::Open(const std::vector<NodeAddress>& nodes,
                       const std::vector<v1::NodeQuestion>& questions) {
  std::vector<Link> old_links = std::exchange(links_, {});
  std::vector<NodeAnswer> old_answers = std::exchange(answers_, {});
  std::multimap<std::string, size_t> old_index;
  for (size_t i = 0; i < old_links.size(); ++i) old_index.emplace(old_links[i].call.node.name, i);
  link_of_call_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const auto old = old_index.extract(nodes[i].name)) {
      links_.push_back(std::move(old_links[old.mapped()]));
      answers_.push_back(std::move(old_answers[old.mapped()]));
    } else {
      links_.emplace_back();
      answers_.push_back(AwaitedAnswer(nodes[i].name));
    }
    Link& link = links_.back();
    link.period_seconds = questions[i].watch_parts().period_seconds();
    const std::string old_request =
        std::exchange(link.call, CallFor(nodes[i], questions[i])).request;
    if (old_request != link.call.request) CloseLink(link);
    if (link.open_id) {
      link_of_call_[*link.open_id] = i;
    } else if (link.is_stream() ? !link.reopen_uptime : !link.is_heard()) {
      OpenLink(i);
    }
  }
  for (const auto& [name, index] : old_index) CloseLink(old_links[index]);
}

void DirectNodes::OpenLink(size_t index) {
  Link& link = links_[index];
  const size_t id = calls_.Start(link.call, std::bind_front(&DirectNodes::HandleEvent, this));
  link.open_id = id;
  link.reopen_uptime.reset();
  link_of_call_[id] = index;
}

void DirectNodes::CloseLink(Link& link) {
  if (!link.open_id) return;
  calls_.Cancel(*link.open_id);
  link_of_call_.erase(*link.open_id);
  link.open_id.reset();
  link.heard_in_round = false;
}

void DirectNodes::CloseAll() {
  for (Link& link : links_) {
    CloseLink(link);
    link.reopen_uptime.reset();
  }
}

void DirectNodes::HandleEvent(const FanOut::Event& event) {
  const size_t index = link_of_call_.at(event.id);
  Link& link = links_[index];
  NodeAnswer& answer = answers_[index];
  // A WatchPartsResponse is a GetPartsResponse without a next page.
  v1::GetPartsResponse response;
  const bool was_failing = !std::exchange(link.failure, event.reply.status()).ok();
  if (event.reply.ok() && !response.ParseFromString(*event.reply))
    link.failure = UnreadableAnswer();
  if (!first_update_uptime_ && (link.failure.ok() || !was_failing))
    first_update_uptime_ = clock_.Uptime();
  if (!link.failure.ok() || !link.is_stream()) CloseLink(link);
  if (!link.failure.ok()) {
    if (link.is_stream()) link.reopen_uptime = clock_.Uptime() + kReopenSeconds;
    if (link.answer_uptime <= clock_.Uptime() - kStaleAnswerSeconds - link.period_seconds)
      answer.report = link.failure;
    return;
  }
  v1::NodeReport& report = *response.mutable_report();
  if (answer.report.ok()) KeepTimelines(*answer.report, report);
  constexpr double kLongestIntervalSeconds = 3600;
  answer_seconds_ = std::fmax(
      answer_seconds_,
      link.period_seconds + std::fmin(report.node().interval_seconds(), kLongestIntervalSeconds));
  answer = AnswerOf(link.call.node, std::move(report));
  link.next_before_sequence = response.next_before_sequence();
  link.answer_uptime = clock_.Uptime();
  link.heard_in_round = true;
}

void DirectNodes::Poll() {
  const double now = clock_.Uptime();
  for (size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].reopen_uptime.value_or(INFINITY) <= now) OpenLink(i);
  }
}

double DirectNodes::due_uptime() const {
  double due = INFINITY;
  for (const Link& link : links_) due = std::min(due, link.reopen_uptime.value_or(due));
  return due;
}

void DirectNodes::BeginRound() {
  first_update_uptime_.reset();
  for (Link& link : links_) link.heard_in_round = false;
}

bool DirectNodes::round_is_complete() const {
  return std::ranges::all_of(
      links_, [](const Link& link) { return link.heard_in_round || !link.failure.ok(); });
}

bool DirectNodes::all_heard() const { return std::ranges::all_of(links_, &Link::is_heard); }

NodeState DirectNodes::StateOf(size_t index) const {
  const Link& link = links_[index];
  NodeState state{.is_heard = link.is_heard(),
                  .failure = link.failure,
                  .next_before_sequence = link.next_before_sequence};
  if (link.answer_uptime && !link.failure.ok())
    state.age_seconds = clock_.Uptime() - *link.answer_uptime;
  return state;
}

}  // namespace jobtop
