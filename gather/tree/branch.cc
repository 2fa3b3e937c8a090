#include "gather/tree/branch.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "gather/tree/node_state.h"
#include "gather/tree/tree_shape.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

// How late a head may be to say that it has begun, and then with each sign of life, before another
// node is asked as well. Both are shares of the timeout, which a site with a slow network raises.
constexpr double kShareToBegin = 0.125;
constexpr double kShareToNextSign = 0.2;
// A head that has served for this long is no longer counted as having failed when it stops.
constexpr double kLastingSeconds = 30;
// The time that an answer needs to reach the level above.
constexpr double kHopSeconds = 0.15;

// Whether the head has reached no node but itself. It is likelier then to lack a route or a name
// server than to be the only node that is up.
bool IsCutOff(const v1::GatherResponse& response) {
  const auto& replies = response.replies();
  const auto is_unreached = [](const v1::NodeReply& reply) {
    const absl::Status failure = StateInReply(reply).failure;
    return !failure.ok() && !absl::IsPermissionDenied(failure) && !absl::IsInvalidArgument(failure);
  };
  return replies.size() > 2 && std::ranges::count_if(replies, is_unreached) >= replies.size() - 1;
}

}  // namespace

std::function<double(const std::string&)> SilenceOfHead(double timeout_seconds) {
  return [timeout_seconds](const std::string& /*reply*/) {
    return timeout_seconds + kSecondsBetweenLaterSigns;
  };
}

TreePlace PlaceOfBranch(const v1::GatherBranchRequest& request, double uptime) {
  TreePlace place{.user = request.caller(), .depth = request.depth() + 1};
  place.max_bytes = std::min<size_t>(place.max_bytes, request.max_bytes());
  if (request.deadline_seconds() > 0 && !IsWatch(request.gather()))
    place.deadline_uptime = uptime + request.deadline_seconds();
  return place;
}

TreeRequest RequestOfBranch(const v1::GatherBranchRequest& request, uint16_t port) {
  TreeRequest branch{.gather = request.gather()};
  for (int i = 0; i < request.hosts_size(); ++i) {
    branch.nodes.push_back(
        {.name = request.gather().nodes(i), .host = request.hosts(i), .port = port});
  }
  return branch;
}

void Branch::Open(TreeRequest request) {
  std::string serialized = request.gather.SerializeAsString();
  if (outcome_ != Outcome::kWorking || (!open_ids_.empty() && serialized == serialized_request_))
    return;
  // While the old call is open, the branches whose questions are unchanged go on as they are, and
  // the new call shares their gatherings.
  std::optional<size_t> old_id = std::exchange(old_id_, std::nullopt);
  if (!old_id && head_has_answered_ && !open_ids_.empty())
    old_id = open_ids_.extract(open_ids_.begin()).value();
  Close();
  old_id_ = old_id;
  request_ = std::move(request);
  serialized_request_ = std::move(serialized);
  heads_asked_ = 0;
  AskNextHead();
}

void Branch::CloseOldCall() {
  if (old_id_) calls_.Cancel(*old_id_);
  old_id_.reset();
}

void Branch::Close() {
  CloseOldCall();
  for (const size_t id : std::exchange(open_ids_, {})) calls_.Cancel(id);
  overdue_uptime_ = INFINITY;
  update_uptime_.reset();
}

void Branch::Poll() {
  if (clock_.Uptime() >= overdue_uptime_) AskNextHead();
}

FanOut::Call Branch::CallTo(const NodeAddress& head) const {
  v1::GatherBranchRequest branch;
  v1::GatherRequest& gather = *branch.mutable_gather() = request_.gather;
  // A new head's partial answer must not replace the old head's whole one.
  if (!latest_.replies().empty()) gather.clear_eager();
  FanOut::Call call{.node = head,
                    .method = place_.user ? kGatherBranchMethod : kGatherMethod,
                    .max_silence = SilenceOfHead(timeout_seconds_),
                    .is_private = AsksForPrivateText(gather)};
  if (!place_.user) {
    call.request = gather.SerializeAsString();
    return call;
  }
  for (const NodeAddress& node : request_.nodes) branch.add_hosts(node.host);
  branch.set_caller(*place_.user);
  branch.set_depth(place_.depth);
  branch.set_max_bytes(place_.max_bytes);
  if (std::isfinite(place_.deadline_uptime)) {
    const double left = std::max(place_.deadline_uptime - clock_.Uptime(), kHopSeconds / 10);
    branch.set_deadline_seconds(std::max(left - kHopSeconds, left / 2));
  }
  call.request = branch.SerializeAsString();
  return call;
}

void Branch::AskNextHead() {
  overdue_uptime_ = INFINITY;
  const std::optional<size_t> head =
      HeadOfBranch(request_.nodes.size(), place_.depth, heads_asked_);
  if (!head) {
    // Slow heads are waited for, since thousands of direct calls would be slower still.
    if (open_ids_.empty()) GiveUp(Outcome::kNoHead);
    return;
  }
  ++heads_asked_;
  head_has_answered_ = false;
  asked_uptime_ = clock_.Uptime();
  overdue_uptime_ = asked_uptime_ + kShareToBegin * timeout_seconds_;
  open_ids_.insert(
      calls_.Start(CallTo(request_.nodes[*head]), std::bind_front(&Branch::HandleEvent, this)));
}

void Branch::HandleEvent(const FanOut::Event& event) {
  if (event.id == old_id_) return;
  v1::GatherResponse response;
  const bool is_usable =
      event.reply.ok() && response.ParseFromString(*event.reply) &&
      (response.replies().empty() || response.replies_size() == request_.gather.nodes_size()) &&
      !IsCutOff(response);
  if (!is_usable) {
    calls_.Cancel(event.id);
    open_ids_.erase(event.id);
    // Every node would refuse for the same reason.
    if (absl::IsPermissionDenied(event.reply.status())) return GiveUp(Outcome::kNoHead);
    if (head_has_answered_ && clock_.Uptime() >= asked_uptime_ + kLastingSeconds) heads_asked_ = 0;
    return AskNextHead();
  }
  for (const size_t id : std::exchange(open_ids_, {event.id})) {
    if (id != event.id) calls_.Cancel(id);
  }
  if (response.too_large()) return GiveUp(Outcome::kTooLarge);
  if (!response.replies().empty()) HandleAnswer(std::move(response));
  overdue_uptime_ = head_has_answered_ ? INFINITY
                                       : clock_.Uptime() + kSecondsBetweenFirstSigns +
                                             kShareToNextSign * timeout_seconds_;
}

void Branch::HandleAnswer(v1::GatherResponse response) {
  head_has_answered_ = true;
  CloseOldCall();
  if (!IsWatch(request_.gather)) Close();
  latest_ = std::move(response);
  all_heard_ = std::ranges::all_of(
      latest_.replies(), [](const v1::NodeReply& reply) { return StateInReply(reply).is_heard; });
  if (!update_uptime_) update_uptime_ = clock_.Uptime();
}

void Branch::GiveUp(Outcome outcome) {
  Close();
  outcome_ = outcome;
  latest_ = {};
}

}  // namespace jobtop
