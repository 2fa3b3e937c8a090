#include "daemon/archive/pusher.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <random>

#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/archive/public_text.h"
#include "model/events.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// Records that come within this time of each other travel in one push.
constexpr double kBatchingSeconds = 0.2;
constexpr double kFirstRetrySeconds = 0.5;
constexpr double kLongestRetrySeconds = 60;
constexpr double kPushSeconds = 20;
constexpr double kReturnSeconds = 600;
constexpr size_t kMostUnstoredBytes = 200 * kKiB;

absl::StatusOr<std::string> AwaitReply(FanOut& fan_out, FanOut::Call call, const Wakeup& stop) {
  fan_out.Start(std::move(call));
  while (!WaitReadable(stop.fd(), 0)) {
    WaitReadable({fan_out.fd(), stop.fd()}, kPushSeconds);
    std::vector<FanOut::Event> events = fan_out.TakeEvents();
    if (!events.empty()) return std::move(events[0].reply);
  }
  return absl::CancelledError();
}

// Anybody who holds the port can claim to be too old for TLS. So the archive must first prove who
// it is, in a call that tells it nothing.
absl::StatusOr<std::string> PushInClear(FanOut& fan_out, const NodeAddress& archive,
                                        v1::PushRequest push, const Wakeup& stop) {
  RETURN_IF_ERROR(
      AwaitReply(fan_out, {.node = archive, .method = "/grpc.health.v1.Health/Check"}, stop)
          .status());
  static std::once_flag once;
  std::call_once(once, [&archive] {
    spdlog::warn("the archive on {} is too old for TLS, so records go to it in clear; upgrade it",
                 archive.name);
  });
  KeepOnlyPublicText(push);
  return AwaitReply(
      fan_out, {.node = archive, .method = kPushMethod, .request = push.SerializeAsString()}, stop);
}

absl::StatusOr<v1::PushResponse> CallPush(const NodeAddress& archive, const CallSeal& seal,
                                          const v1::PushRequest& push, const Wakeup& stop) {
  RETURN_IF_ERROR(CheckSpareDescriptors());
  FanOut fan_out(seal, kPushSeconds);
  absl::StatusOr<std::string> reply = AwaitReply(fan_out,
                                                 {.node = archive,
                                                  .method = kPushMethod,
                                                  .request = push.SerializeAsString(),
                                                  .is_private = true},
                                                 stop);
  if (absl::IsUnimplemented(reply.status())) reply = PushInClear(fan_out, archive, push, stop);
  RETURN_IF_ERROR(reply.status());
  v1::PushResponse response;
  if (response.ParseFromString(*reply)) return response;
  return absl::InternalError("the archive's answer cannot be read");
}

// Counts each failure, but logs only the first of a series, and the recovery.
void ReportPush(const std::string& archive, const absl::Status& status, bool was_failing,
                bool has_others) {
  if (!status.ok()) CountIncident(Incident::kPushError);
  if (!status.ok() && !was_failing)
    spdlog::warn("cannot push to the archive on {}: {}; {}", archive,
                 EscapeForTerminal(CauseOf(status)),
                 has_others ? "trying its other daemons"
                            : "this node keeps as many jobs as it has room for, and logs any loss");
  if (status.ok() && was_failing) spdlog::info("the archive on {} answers again", archive);
}

// Turns the list so that a cluster's nodes prefer each daemon about equally.
std::vector<Pusher::Destination> PreferredFirst(std::vector<Pusher::Destination> archives,
                                                const std::string& node_name) {
  const size_t first = std::hash<std::string>()(node_name) % archives.size();
  std::rotate(archives.begin(), archives.begin() + static_cast<ptrdiff_t>(first), archives.end());
  return archives;
}

// Removes the losses from `push` if they are those that were `sent` before, and returns them.
std::string OmitKnownLosses(v1::PushRequest& push, const std::string& sent) {
  std::string losses;
  for (const v1::Loss& loss : push.losses()) loss.AppendToString(&losses);
  if (losses == sent) push.clear_losses();
  return losses;
}

std::vector<SharedPart> OpenJobParts(const LiveParts& live_parts) {
  return live_parts.Find([](const v1::Part& part) { return part.scheduler() != kUntracked; });
}

}  // namespace

Pusher::Destination Pusher::RemoteArchive(const NodeAddress& address, const CallSeal& seal) {
  return {.name = address.name, .send = std::bind_front(CallPush, address, seal)};
}

Pusher::Pusher(const Config& config, std::vector<Destination> archives, const LiveParts& live_parts,
               History& history, Clock& clock)
    : config_(config),
      archives_(PreferredFirst(std::move(archives), config.daemon.node_name)),
      live_parts_(live_parts),
      history_(history),
      clock_(clock) {
  history_.OnNewRecords([this] { Wake(); });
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

void Pusher::Wake() {
  const absl::MutexLock lock(&mutex_);
  has_new_records_ = true;
}

absl::Status Pusher::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

bool Pusher::Fits(const Config& config) const {
  const auto key = [](const Config& each) {
    return std::tie(each.archive.addresses, each.archive.cluster,
                    each.archive.checkpoint_interval_seconds, each.auth.munge_socket,
                    each.auth.service_user);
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
  for (const SharedPart& record : OpenJobParts(live_parts_)) {
    const v1::Part& part = record->part;
    const auto last = sent_.checkpoint_times.find(part.sequence());
    double& time = sent.checkpoint_times[part.sequence()] =
        last == sent_.checkpoint_times.end() ? part.start_time() : last->second;
    const auto told = sent_.news_times.find(part.sequence());
    double& news_time = sent.news_times[part.sequence()] =
        told == sent_.news_times.end() ? 0 : told->second;
    const bool has_news = NewsTimeOf(part) > news_time;
    const bool is_due = part.end_time() - time >= config_.archive.checkpoint_interval_seconds / 2;
    if ((!has_news && !is_due) || !add(part, *push.mutable_parts())) continue;
    time = part.end_time();
    news_time = NewsTimeOf(part);
    if (has_news) push.add_job_ids_with_news(part.job_id());
  }
  return bytes > kMostUnstoredBytes;
}

// A job can be over for its scheduler while its part is still open here. If the node then died, the
// archive would take it to have been idle in that job.
void Pusher::EndPeriodsBeforeUnsent(const std::vector<SharedPart>& open,
                                    v1::PushRequest& push) const {
  std::set<uint64_t> sent_now;
  for (const v1::Part& part : push.parts()) sent_now.insert(part.sequence());
  double end_time = INFINITY;
  for (const SharedPart& record : open) {
    const v1::Part& part = record->part;
    const auto last = sent_.checkpoint_times.find(part.sequence());
    const bool was_sent = last != sent_.checkpoint_times.end() && last->second > part.start_time();
    if (!was_sent && !sent_now.contains(part.sequence()))
      end_time = std::min(end_time, part.start_time());
  }
  auto& periods = *push.mutable_node()->mutable_complete_periods();
  while (!periods.empty() && periods.rbegin()->start_time() > end_time) periods.RemoveLast();
  if (!periods.empty())
    periods.rbegin()->set_end_time(std::min(periods.rbegin()->end_time(), end_time));
}

absl::StatusOr<bool> Pusher::PushSome(const Destination& archive) {
  const Timed timed({"archive_push", "Push"});
  v1::PushRequest push;
  push.mutable_node()->set_name(config_.daemon.node_name);
  // A node can get the scheduler's configuration only after this daemon has started.
  push.set_cluster(OwnClusterName(config_));
  push.set_store_id(history_.store_id());
  if (!bookmark_) {
    ASSIGN_OR_RETURN(const v1::PushResponse response, archive.send(push, stop_));
    bookmark_ = response.bookmark();
    history_.MarkPushed(push, response.bookmark());
  }
  push.set_previous_bookmark(*bookmark_);
  push.set_bookmark(*bookmark_);
  const std::vector<SharedPart> open = OpenJobParts(live_parts_);
  // A store that cannot be read must not hold back the records that are in memory.
  const absl::StatusOr<bool> more_stored = history_.AddToPush(push);
  if (!more_stored.ok() && store_status_.ok())
    spdlog::error("cannot read the store to push it: {}",
                  EscapeForTerminal(more_stored.status().message()));
  store_status_ = more_stored.status();
  Sent sent{.losses = OmitKnownLosses(push, std::exchange(sent_.losses, ""))};
  const bool more_unstored = AddUnstored(push, sent);
  if (more_unstored) push.mutable_node()->clear_complete_periods();
  EndPeriodsBeforeUnsent(open, push);
  ASSIGN_OR_RETURN(const v1::PushResponse response, archive.send(push, stop_));
  history_.MarkPushed(push, response.bookmark());
  sent_ = std::move(sent);
  bookmark_ = response.bookmark();
  // An archive that stands elsewhere may have been restored, and so may lack the losses too.
  const bool stands_elsewhere = response.bookmark() != push.bookmark();
  if (stands_elsewhere) sent_.losses.clear();
  return more_stored.value_or(false) || more_unstored || stands_elsewhere;
}

absl::StatusOr<bool> Pusher::PushToAny() {
  if (clock_.Uptime() >= return_uptime_) current_ = 0;
  absl::StatusOr<bool> more;
  for (size_t tried = 1; tried <= archives_.size(); ++tried) {
    more = PushSome(archives_[current_]);
    if (absl::IsCancelled(more.status())) break;
    ReportPush(archives_[current_].name, more.status(), is_failing_[current_],
               /*has_others=*/tried < archives_.size());
    is_failing_[current_] = !more.ok();
    if (more.ok()) break;
    current_ = (current_ + 1) % archives_.size();
    return_uptime_ = clock_.Uptime() + kReturnSeconds;
  }
  if (more.ok() && !*more && !store_status_.ok())
    return absl::UnavailableError(
        absl::StrCat("its own store cannot be read: ", store_status_.message()));
  return more;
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
    // This logs outside the lock, which the sampling thread takes when a job ends.
    const absl::StatusOr<bool> more = PushToAny();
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
