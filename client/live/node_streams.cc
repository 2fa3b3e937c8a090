#include "client/live/node_streams.h"

#include <algorithm>
#include <cmath>

#include "common/clock.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kRedialSeconds = 2;
constexpr double kStaleAnswerSeconds = 60;

// Waking for each answer of so many nodes costs more than reading it.
constexpr size_t kManyNodes = 64;
constexpr double kRestSeconds = 0.03;

// Timelines are large, so nodes send them only now and then.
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

NodeStreams::NodeStreams(const Cluster& cluster)
    : fan_out_(cluster.nodes().NewFanOut()),
      timeout_seconds_(cluster.config().network.timeout_seconds) {}

void NodeStreams::Follow(const std::vector<NodeAddress>& nodes,
                         const std::vector<v1::WatchPartsRequest>& requests) {
  std::vector<Link> old_links = std::exchange(links_, {});
  std::vector<NodeAnswer> old_answers = std::exchange(answers_, {});
  std::map<std::string, size_t> old_index;
  for (size_t i = 0; i < old_links.size(); ++i) old_index[old_links[i].node.name] = i;
  link_of_call_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const auto old = old_index.extract(nodes[i].name)) {
      links_.push_back(std::move(old_links[old.mapped()]));
      answers_.push_back(std::move(old_answers[old.mapped()]));
    } else {
      links_.push_back({.node = nodes[i]});
      answers_.push_back(
          AnswerOf(nodes[i], absl::UnavailableError("the node has not answered yet")));
    }
    Link& link = links_.back();
    link.period_seconds = requests[i].period_seconds();
    const std::string request = requests[i].SerializeAsString();
    if (std::exchange(link.request, request) != request) HangUp(link);
    if (link.call) {
      link_of_call_[*link.call] = i;
    } else if (!link.redial_uptime) {
      Dial(link, i);
    }
  }
  for (const auto& [name, index] : old_index) HangUp(old_links[index]);
}

void NodeStreams::Dial(Link& link, size_t index) {
  link.call = ++calls_;
  link.redial_uptime.reset();
  link_of_call_[calls_] = index;
  fan_out_->Start({.id = calls_,
                   .node = link.node,
                   .method = kWatchPartsMethod,
                   .request = link.request,
                   .max_silence = SilenceOfWatch(link.period_seconds, timeout_seconds_)});
}

void NodeStreams::HangUp(Link& link) {
  if (!link.call) return;
  fan_out_->Cancel(*link.call);
  link_of_call_.erase(*link.call);
  link.call.reset();
  link.heard_in_round = false;
}

void NodeStreams::HangUp() {
  for (Link& link : links_) {
    HangUp(link);
    link.redial_uptime.reset();
  }
}

void NodeStreams::Take(const FanOut::Event& event, Link& link, NodeAnswer& answer) {
  absl::StatusOr<v1::NodeReport> report = ParseWatchEvent(event);
  const bool was_failing = !std::exchange(link.failure, report.status()).ok();
  if (!first_news_uptime_ && (report.ok() || !was_failing)) first_news_uptime_ = Uptime();
  if (!report.ok()) {
    HangUp(link);
    link.redial_uptime = Uptime() + kRedialSeconds;
    if (link.answer_uptime <= Uptime() - kStaleAnswerSeconds - link.period_seconds)
      answer.report = report;
    return;
  }
  if (answer.report.ok()) KeepTimelines(*answer.report, *report);
  constexpr double kLongestIntervalSeconds = 3600;
  answer_seconds_ = std::fmax(
      answer_seconds_,
      link.period_seconds + std::fmin(report->node().interval_seconds(), kLongestIntervalSeconds));
  answer = AnswerOf(link.node, std::move(report));
  link.answer_uptime = Uptime();
  link.heard_in_round = true;
}

void NodeStreams::Attend() {
  const std::vector<FanOut::Event> events = fan_out_->TakeEvents();
  rest_uptime_.reset();
  if (!events.empty() && links_.size() > kManyNodes) rest_uptime_ = Uptime() + kRestSeconds;
  for (const FanOut::Event& event : events) {
    const auto found = link_of_call_.find(event.id);
    if (found == link_of_call_.end()) continue;
    const size_t index = found->second;
    Take(event, links_[index], answers_[index]);
  }
  const double now = Uptime();
  for (size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].redial_uptime.value_or(INFINITY) <= now) Dial(links_[i], i);
  }
}

int NodeStreams::fd() const {
  const int fd = fan_out_->fd();  // This also sends what waits for a relay.
  return rest_uptime_ ? -1 : fd;
}

double NodeStreams::due_uptime() const {
  double due = rest_uptime_.value_or(INFINITY);
  for (const Link& link : links_) due = std::min(due, link.redial_uptime.value_or(due));
  return due;
}

void NodeStreams::BeginRound() {
  first_news_uptime_.reset();
  for (Link& link : links_) link.heard_in_round = false;
}

bool NodeStreams::round_is_complete() const {
  return std::ranges::all_of(
      links_, [](const Link& link) { return link.heard_in_round || !link.failure.ok(); });
}

bool NodeStreams::all_heard() const {
  return std::ranges::all_of(
      links_, [](const Link& link) { return link.answer_uptime || !link.failure.ok(); });
}

std::map<std::string, Silence> NodeStreams::Silences() const {
  std::map<std::string, Silence> silences;
  for (size_t i = 0; i < links_.size(); ++i) {
    const Link& link = links_[i];
    if (link.answer_uptime && link.failure.ok()) continue;
    Silence& silence = silences[answers_[i].name];
    silence.problem = std::string(link.failure.message());
    silence.is_refusal = absl::IsPermissionDenied(link.failure);
    if (link.answer_uptime) silence.age_seconds = Uptime() - *link.answer_uptime;
  }
  return silences;
}

}  // namespace jobtop
