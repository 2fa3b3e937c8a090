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

// Records that come within this time of each other travel in one push.
constexpr double kBatchingSeconds = 0.2;
constexpr double kFirstRetrySeconds = 0.5;
constexpr double kLongestRetrySeconds = 60;
constexpr double kPushSeconds = 20;
constexpr size_t kMostUnstoredBytes = 200 * kKiB;

absl::StatusOr<v1::PushResponse> CallPush(const NodeAddress& archive, const CallSeal& seal,
                                          const v1::PushRequest& push, const Wakeup& stop) {
  RETURN_IF_ERROR(CheckSpareDescriptors());
  FanOut fan_out(seal, kPushSeconds);
  fan_out.Start({.node = archive, .method = kPushMethod, .request = push.SerializeAsString()});
  while (!WaitReadable(stop.fd(), 0)) {
    WaitReadable({fan_out.fd(), stop.fd()}, kPushSeconds);
    const std::vector<FanOut::Event> events = fan_out.TakeEvents();
    if (events.empty()) continue;
    RETURN_IF_ERROR(events[0].reply.status());
    v1::PushResponse response;
    if (response.ParseFromString(*events[0].reply)) return response;
    return absl::InternalError("the archive's answer cannot be read");
  }
  return absl::CancelledError();
}

// Counts each failure, but logs only the first of a series, and the recovery.
void ReportPush(const std::string& archive, const absl::Status& status, bool was_failing) {
  if (!status.ok()) CountIncident(Incident::kPushError);
  if (!status.ok() && !was_failing)
    spdlog::warn(
        "cannot push to the archive on {}: {}; finished jobs wait on this node until it answers",
        archive, EscapeForTerminal(status.message()));
  if (status.ok() && was_failing) spdlog::info("the archive on {} answers again", archive);
}

}  // namespace

Pusher::Destination Pusher::RemoteArchive(const NodeAddress& address, const CallSeal& seal) {
  return {.name = address.name, .send = std::bind_front(CallPush, address, seal)};
}

Pusher::Pusher(const Config& config, Destination archive, const LiveParts& live_parts,
               History& history, Clock& clock)
    : config_(config),
      archive_(std::move(archive)),
      live_parts_(live_parts),
      history_(history),
      clock_(clock) {
  history_.OnNewRecords([this] {
    const absl::MutexLock lock(&mutex_);
    has_new_records_ = true;
  });
  thread_ = std::thread(&Pusher::KeepPushing, this);
}

Pusher::~Pusher() {
  history_.OnNewRecords(nullptr);
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  stop_.Raise();
  thread_.join();
}

absl::Status Pusher::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

bool Pusher::Fits(const Config& config) const {
  const auto key = [](const Config& each) {
    return std::tie(each.archive.addresses, each.archive.checkpoint_interval_seconds,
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

absl::StatusOr<bool> Pusher::PushSome() {
  const Timed timed({"archive_push", "Push"});
  v1::PushRequest push;
  push.mutable_node()->set_name(config_.daemon.node_name);
  if (!bookmark_) {
    ASSIGN_OR_RETURN(const v1::PushResponse response, archive_.send(push, stop_));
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
  ASSIGN_OR_RETURN(const v1::PushResponse response, archive_.send(push, stop_));
  sent_ = std::move(sent);
  bookmark_ = response.bookmark();
  return more || response.bookmark() != push.bookmark();
}

void Pusher::KeepPushing() {
  // Each wait is shortened at random, so that a cluster's nodes do not all call at once.
  std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution<double> spread(0.5, 1);
  double pause = 0;
  const auto should_wake = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return has_new_records_ || stopping_;
  };
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    has_new_records_ = false;
    mutex_.Unlock();
    const absl::StatusOr<bool> more = PushSome();
    // The log is written outside the lock, which the sampling thread takes when a job ends.
    if (!absl::IsCancelled(more.status())) ReportPush(archive_.name, more.status(), pause > 0);
    mutex_.Lock();
    if (absl::IsCancelled(more.status())) return;
    status_ = more.status();
    pause = more.ok() ? 0 : std::clamp(2 * pause, kFirstRetrySeconds, kLongestRetrySeconds);
    if (more.ok() && *more) continue;
    if (more.ok()) {
      clock_.Await(mutex_, absl::Condition(&should_wake),
                   clock_.Uptime() + config_.archive.checkpoint_interval_seconds * spread(random));
    }
    clock_.Await(mutex_, absl::Condition(&stopping_),
                 clock_.Uptime() + (more.ok() ? kBatchingSeconds : pause * spread(random)));
  }
}

}  // namespace jobtop
