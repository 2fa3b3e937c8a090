#include "client/live/node_streams.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gather/node_caller.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kReopenSeconds = 2;
constexpr double kStaleAnswerSeconds = 60;

// With more nodes than this, waking for each answer costs more than reading it. Their answers are
// read in batches instead.
constexpr size_t kManyNodes = 64;
constexpr double kBatchSeconds = 0.03;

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

class FanOutTransport final : public StreamTransport {
 public:
  explicit FanOutTransport(std::unique_ptr<FanOut> fan_out) : fan_out_(std::move(fan_out)) {}

  void Start(FanOut::Call call) override { fan_out_->Start(std::move(call)); }
  void Cancel(size_t id) override { fan_out_->Cancel(id); }
  int fd() const override { return fan_out_->fd(); }
  std::vector<FanOut::Event> TakeEvents() override { return fan_out_->TakeEvents(); }

 private:
  const std::unique_ptr<FanOut> fan_out_;
};

}  // namespace

std::unique_ptr<StreamTransport> StreamTransport::Through(std::unique_ptr<FanOut> fan_out) {
  return std::make_unique<FanOutTransport>(std::move(fan_out));
}

NodeStreams::NodeStreams(std::unique_ptr<StreamTransport> transport, double timeout_seconds,
                         const Clock& clock)
    : transport_(std::move(transport)), timeout_seconds_(timeout_seconds), clock_(clock) {}

void NodeStreams::Open(const std::vector<NodeAddress>& nodes,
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
    if (std::exchange(link.request, request) != request) CloseLink(link);
    if (link.call) {
      link_of_call_[*link.call] = i;
    } else if (!link.reopen_uptime) {
      OpenLink(link, i);
    }
  }
  for (const auto& [name, index] : old_index) CloseLink(old_links[index]);
}

void NodeStreams::OpenLink(Link& link, size_t index) {
  link.call = ++calls_;
  link.reopen_uptime.reset();
  link_of_call_[calls_] = index;
  transport_->Start({.id = calls_,
                     .node = link.node,
                     .method = kWatchPartsMethod,
                     .request = link.request,
                     .max_silence = SilenceOfWatch(link.period_seconds, timeout_seconds_),
                     .is_private = AsksForProcesses(kWatchPartsMethod, link.request)});
}

void NodeStreams::CloseLink(Link& link) {
  if (!link.call) return;
  transport_->Cancel(*link.call);
  link_of_call_.erase(*link.call);
  link.call.reset();
  link.heard_in_round = false;
}

void NodeStreams::CloseAll() {
  for (Link& link : links_) {
    CloseLink(link);
    link.reopen_uptime.reset();
  }
}

void NodeStreams::HandleEvent(const FanOut::Event& event, Link& link, NodeAnswer& answer) {
  absl::StatusOr<v1::NodeReport> report = ParseWatchEvent(event);
  const bool was_failing = !std::exchange(link.failure, report.status()).ok();
  if (!first_update_uptime_ && (report.ok() || !was_failing))
    first_update_uptime_ = clock_.Uptime();
  if (!report.ok()) {
    CloseLink(link);
    link.reopen_uptime = clock_.Uptime() + kReopenSeconds;
    if (link.answer_uptime <= clock_.Uptime() - kStaleAnswerSeconds - link.period_seconds)
      answer.report = report;
    return;
  }
  if (answer.report.ok()) KeepTimelines(*answer.report, *report);
  constexpr double kLongestIntervalSeconds = 3600;
  answer_seconds_ = std::fmax(
      answer_seconds_,
      link.period_seconds + std::fmin(report->node().interval_seconds(), kLongestIntervalSeconds));
  answer = AnswerOf(link.node, std::move(report));
  link.answer_uptime = clock_.Uptime();
  link.heard_in_round = true;
}

void NodeStreams::Poll() {
  const std::vector<FanOut::Event> events = transport_->TakeEvents();
  batch_uptime_.reset();
  if (!events.empty() && links_.size() > kManyNodes)
    batch_uptime_ = clock_.Uptime() + kBatchSeconds;
  for (const FanOut::Event& event : events) {
    const auto found = link_of_call_.find(event.id);
    if (found == link_of_call_.end()) continue;
    const size_t index = found->second;
    HandleEvent(event, links_[index], answers_[index]);
  }
  const double now = clock_.Uptime();
  for (size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].reopen_uptime.value_or(INFINITY) <= now) OpenLink(links_[i], i);
  }
}

int NodeStreams::fd() const {
  const int fd = transport_->fd();  // This also sends the calls that wait for a relay.
  return batch_uptime_ ? -1 : fd;
}

double NodeStreams::due_uptime() const {
  double due = batch_uptime_.value_or(INFINITY);
  for (const Link& link : links_) due = std::min(due, link.reopen_uptime.value_or(due));
  return due;
}

void NodeStreams::BeginRound() {
  first_update_uptime_.reset();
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

std::map<std::string, SilentNode> NodeStreams::Silences() const {
  std::map<std::string, SilentNode> silences;
  for (size_t i = 0; i < links_.size(); ++i) {
    const Link& link = links_[i];
    if (link.answer_uptime && link.failure.ok()) continue;
    SilentNode& silence = silences[answers_[i].name];
    silence.problem = std::string(link.failure.message());
    silence.is_refusal = absl::IsPermissionDenied(link.failure);
    if (link.answer_uptime) silence.age_seconds = clock_.Uptime() - *link.answer_uptime;
  }
  return silences;
}

}  // namespace jobtop
