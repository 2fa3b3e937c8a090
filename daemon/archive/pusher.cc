#include "daemon/archive/pusher.h"

#include <spdlog/spdlog.h>

#include <random>

#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kGatheringSeconds = 0.2;
constexpr double kFirstRetrySeconds = 0.5;
constexpr double kLongestRetrySeconds = 60;
constexpr double kPushSeconds = 20;
constexpr size_t kMostUnstoredBytes = 200 * kKiB;

}  // namespace

Pusher::Pusher(const Config& config, NodeAddress archive, CallSeal seal,
               const LiveParts& live_parts, History& history)
    : config_(config),
      archive_(std::move(archive)),
      seal_(std::move(seal)),
      live_parts_(live_parts),
      history_(history) {
  history_.OnNews([this] { news_.Raise(); });
  thread_ = std::thread(&Pusher::KeepPushing, this);
}

Pusher::~Pusher() {
  history_.OnNews(nullptr);
  stop_.Raise();
  thread_.join();
}

bool Pusher::Fits(const Config& config) const {
  const auto key = [](const Config& each) {
    return std::tie(each.archive.address, each.archive.checkpoint_interval_seconds,
                    each.auth.munge_socket, each.auth.service_user);
  };
  return key(config) == key(config_);
}

bool Pusher::AddUnstored(v1::PushRequest& push, Sent& sent) const {
  std::vector<SharedPart> closed;
  std::vector<v1::Facts> ended;
  history_.GetUnstored(closed, ended);
  size_t bytes = 0;
  const auto add = [&bytes](const auto& record, auto& list) {
    if (bytes <= kMostUnstoredBytes) *list.Add() = record;
    return std::exchange(bytes, bytes + record.ByteSizeLong()) <= kMostUnstoredBytes;
  };
  for (const SharedPart& record : closed) {
    if (sent_.parts.contains(record->part.sequence()) || add(record->part, *push.mutable_parts()))
      sent.parts.insert(record->part.sequence());
  }
  for (const v1::Facts& facts : ended) {
    const std::pair key(facts.job_id(), facts.start_time());
    if (sent_.facts.contains(key) || add(facts, *push.mutable_facts())) sent.facts.insert(key);
  }
  for (const SharedPart& record :
       live_parts_.Find([](const v1::Part& part) { return part.scheduler() != kUntracked; })) {
    const v1::Part& part = record->part;
    const auto last = sent_.checkpoint_times.find(part.sequence());
    double& time = sent.checkpoint_times[part.sequence()] =
        last == sent_.checkpoint_times.end() ? part.start_time() : last->second;
    if (part.end_time() - time >= config_.archive.checkpoint_interval_seconds / 2 &&
        add(part, *push.mutable_parts()))
      time = part.end_time();
  }
  return bytes > kMostUnstoredBytes;
}

absl::StatusOr<v1::PushResponse> Pusher::Send(const v1::PushRequest& push) const {
  RETURN_IF_ERROR(CheckSpareDescriptors());
  FanOut fan_out(seal_, kPushSeconds);
  fan_out.Start({.node = archive_, .method = kPushMethod, .request = push.SerializeAsString()});
  while (!WaitReadable(stop_.fd(), 0)) {
    WaitReadable({fan_out.fd(), stop_.fd()}, kPushSeconds);
    const std::vector<FanOut::Event> events = fan_out.TakeEvents();
    if (events.empty()) continue;
    RETURN_IF_ERROR(events[0].reply.status());
    v1::PushResponse response;
    if (response.ParseFromString(*events[0].reply)) return response;
    return absl::InternalError("the archive's answer cannot be read");
  }
  return absl::CancelledError();
}

absl::StatusOr<bool> Pusher::PushSome() {
  const Timed timed({"archive_push", "Push"});
  v1::PushRequest push;
  push.mutable_node()->set_name(config_.daemon.node_name);
  if (!bookmark_) {
    ASSIGN_OR_RETURN(const v1::PushResponse response, Send(push));
    bookmark_ = response.bookmark();
  }
  push.set_previous_bookmark(*bookmark_);
  push.set_bookmark(*bookmark_);
  ASSIGN_OR_RETURN(bool more, history_.AddToPush(push));
  Sent sent;
  if (AddUnstored(push, sent)) {
    more = true;
    push.mutable_node()->clear_complete_periods();
  }
  ASSIGN_OR_RETURN(const v1::PushResponse response, Send(push));
  sent_ = std::move(sent);
  bookmark_ = response.bookmark();
  return more || response.bookmark() != push.bookmark();
}

void Pusher::KeepPushing() {
  // So that a cluster's nodes do not all come back at once.
  std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution<double> spread(0.5, 1);
  double pause = 0;
  while (true) {
    news_.Clear();
    const absl::StatusOr<bool> more = PushSome();
    if (absl::IsCancelled(more.status())) return;
    status_.Set(std::make_shared<absl::Status>(more.status()));
    if (!more.ok()) CountIncident(Incident::kPushError);
    if (!more.ok() && pause == 0)
      spdlog::warn(
          "cannot push to the archive on {}: {}; finished jobs wait on this node until it answers",
          archive_.name, EscapeForTerminal(more.status().message()));
    if (more.ok() && pause > 0) spdlog::info("the archive on {} answers again", archive_.name);
    pause = more.ok() ? 0 : std::clamp(2 * pause, kFirstRetrySeconds, kLongestRetrySeconds);
    if (more.ok() && *more) continue;
    if (more.ok())
      WaitReadable({news_.fd(), stop_.fd()},
                   config_.archive.checkpoint_interval_seconds * spread(random));
    if (WaitReadable(stop_.fd(), more.ok() ? kGatheringSeconds : pause * spread(random))) return;
  }
}

}  // namespace jobtop
