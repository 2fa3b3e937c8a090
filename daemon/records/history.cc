#include "daemon/records/history.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxUnsavedBytes = 8 * kMiB;
constexpr size_t kMaxUnsavedFacts = 2000;
constexpr size_t kMaxPartsOfBatch = 16;  // Keeps the write-ahead log small.
constexpr std::chrono::seconds kRetryPause(2);
constexpr std::chrono::milliseconds kWritePatience(50);
constexpr std::chrono::milliseconds kReadPatience(500);

size_t BytesOf(const SharedPart& record) { return record->part.SpaceUsedLong(); }

}  // namespace

History::History(const Config::Store& config, Instant start)
    : max_bytes_(config.max_bytes),
      max_age_seconds_(config.max_age_seconds),
      start_(start),
      complete_since_time_(start.wall) {}

absl::StatusOr<std::unique_ptr<History>> History::Open(const Config::Store& config, Instant start) {
  auto history = std::make_unique<History>(config, start);
  if (config.directory.empty()) return history;
  const StateFolder& folder = history->folder_.emplace(config.directory);
  const auto load = [&history]() -> absl::Status {
    if (history->reader_ == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(StoredState state, LoadState(*history->reader_));
    history->last_sequence_ = state.last_sequence;
    history->found_checkpoints_ = std::move(state.checkpoints);
    history->earlier_periods_ = std::move(state.periods);
    return absl::OkStatus();
  };
  absl::Status status = history->OpenDatabase();
  if (absl::IsUnavailable(status)) {
    absl::StatusOr<std::unique_ptr<Sqlite>> reader = folder.OpenToRead();
    if (absl::IsFailedPrecondition(reader.status())) return reader.status();
    if (reader.ok()) history->reader_ = *std::move(reader);
  }
  status.Update(load());
  if (absl::IsDataLoss(status)) status = history->ReplaceDamaged(status);
  if (absl::IsFailedPrecondition(status)) return status;
  history->ReportWriting(status);
  history->additions_ = 1;  // The limits may have changed, and time has passed.
  history->thread_ = std::thread(&History::KeepWriting, history.get());
  return history;
}

History::~History() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++additions_;  // The end of its period.
    changed_.notify_all();
  }
  thread_.join();
  reader_.reset();
  if (writer_ != nullptr) writer_->TidyOnClose(true);
}

absl::Status History::OpenDatabase() {
  if (!folder_) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> writer, folder_->OpenToWrite());
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> reader, folder_->OpenToRead());
  writer_ = std::move(writer);
  const std::lock_guard lock(reader_mutex_);
  reader_ = std::move(reader);
  return absl::OkStatus();
}

void History::AbandonDatabase() {
  writer_.reset();
  const std::lock_guard reading(reader_mutex_);
  reader_.reset();
  const std::lock_guard lock(mutex_);
  damage_ = absl::OkStatus();
  ForgetUpTo(Now());
}

absl::Status History::ReplaceDamaged(const absl::Status& damage) {
  if (!folder_) return absl::OkStatus();
  AbandonDatabase();
  ASSIGN_OR_RETURN(const std::string aside, folder_->SetAside());
  spdlog::error("{} is damaged: {}; it is kept as {}, and a new one is started",
                folder_->database_path(), EscapeForTerminal(damage.message()), aside);
  return OpenDatabase();
}

// A clock that is set forward by mistake must not age every record.
double History::Now() const {
  const Instant now = Instant::Now();
  return std::min(now.wall, start_.wall + (now.uptime - start_.uptime));
}

void History::ForgetUpTo(double end_time) {
  complete_since_time_ = std::max(complete_since_time_, end_time);
  std::erase_if(earlier_periods_,
                [end_time](const v1::Period& p) { return p.end_time() < end_time; });
  for (v1::Period& period : earlier_periods_) {
    period.set_start_time(std::max(period.start_time(), end_time));
  }
}

void History::AddClosed(SharedPart record) {
  const std::lock_guard lock(mutex_);
  unsaved_checkpoints_.erase(record->part.sequence());
  unsaved_bytes_ += BytesOf(record);
  unsaved_.push_back(std::move(record));
  for (; unsaved_bytes_ > kMaxUnsavedBytes; unsaved_.pop_front()) {
    CountIncident(Incident::kDroppedPart);
    unsaved_bytes_ -= BytesOf(unsaved_.front());
    complete_since_time_ = std::max(complete_since_time_, unsaved_.front()->part.end_time());
  }
  if (on_news_ && (!folder_ || failing_)) on_news_();
  ++additions_;
  changed_.notify_all();
}

void History::AddCheckpoint(store::Checkpoint checkpoint) {
  auto shared = std::make_shared<const store::Checkpoint>(std::move(checkpoint));
  const std::lock_guard lock(mutex_);
  unsaved_checkpoints_[shared->part().sequence()] = shared;
  ++additions_;
  changed_.notify_all();
}

void History::AddFacts(v1::Facts facts) {
  const std::lock_guard lock(mutex_);
  unsaved_facts_.push_back(std::move(facts));
  if (unsaved_facts_.size() > kMaxUnsavedFacts) unsaved_facts_.pop_front();
  if (on_news_ && (!folder_ || failing_)) on_news_();
  ++additions_;
  changed_.notify_all();
}

std::vector<v1::Facts> History::FactsOf(const std::string& job_id) {
  std::vector<v1::Facts> found;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::copy_if(unsaved_facts_, std::back_inserter(found),
                         [&job_id](const v1::Facts& facts) { return facts.job_id() == job_id; });
  }
  const std::unique_lock reading(reader_mutex_, kReadPatience);
  if (!reading || reader_ == nullptr) return found;
  const absl::StatusOr<std::vector<v1::Facts>> stored = FindFacts(*reader_, job_id);
  if (stored.ok()) found.insert(found.end(), stored->begin(), stored->end());
  return found;
}

void History::OnNews(std::function<void()> on_news) {
  const std::lock_guard lock(mutex_);
  on_news_ = std::move(on_news);
}

absl::StatusOr<bool> History::AddToPush(v1::PushRequest& push) {
  std::vector<v1::Period> periods;
  {
    const std::lock_guard lock(mutex_);
    periods = earlier_periods_;
    periods.emplace_back().set_start_time(complete_since_time_);
    const bool some_wait = folder_ && !failing_ && !unsaved_.empty();
    periods.back().set_end_time(some_wait ? unsaved_.front()->part.start_time()
                                          : Instant::Now().wall);
  }
  const std::unique_lock reading(reader_mutex_, kReadPatience);
  if (!reading) return absl::UnavailableError("the node's disk does not respond");
  ASSIGN_OR_RETURN(const bool more, reader_ == nullptr ? false : AddStoredSince(*reader_, push));
  if (!more)
    push.mutable_node()->mutable_complete_periods()->Assign(periods.begin(), periods.end());
  return more;
}

void History::SetLimits(const Config::Store& config) {
  max_bytes_ = config.max_bytes;
  max_age_seconds_ = config.max_age_seconds;
}

bool History::is_failing() {
  const std::lock_guard lock(mutex_);
  return failing_;
}

void History::GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts) {
  const std::lock_guard lock(mutex_);
  if (folder_ && !failing_) return;
  parts.assign(unsaved_.begin(), unsaved_.end());
  facts.assign(unsaved_facts_.begin(), unsaved_facts_.end());
}

absl::Status History::Write(StoreBatch batch) {
  const Timed timed({"store", "Write"});
  if (folder_ && writer_ != nullptr && writer_->HasMoved()) {
    spdlog::warn("{} has been removed, so a new one is started", folder_->database_path());
    AbandonDatabase();
    batch.period.set_start_time(Now());
  }
  if (writer_ == nullptr) RETURN_IF_ERROR(OpenDatabase());
  batch.period_id = static_cast<int64_t>(start_.wall * 1e6);
  batch.oldest_end_time = Now() - max_age_seconds_;
  batch.max_bytes = max_bytes_;
  ASSIGN_OR_RETURN(const double pruned_end_time, WriteBatch(*writer_, batch));

  const std::lock_guard lock(mutex_);
  ForgetUpTo(pruned_end_time);
  if (on_news_ && !(batch.closed.empty() && batch.facts.empty())) on_news_();
  for (const v1::Facts& facts : batch.facts) {
    if (!unsaved_facts_.empty() && unsaved_facts_.front().job_id() == facts.job_id())
      unsaved_facts_.pop_front();
  }
  for (const SharedPart& record : batch.closed) {
    if (unsaved_.empty() || unsaved_.front() != record) continue;
    unsaved_bytes_ -= BytesOf(record);
    unsaved_.pop_front();
  }
  for (const auto& [sequence, checkpoint] : batch.checkpoints) {
    const auto unsaved = unsaved_checkpoints_.find(sequence);
    if (unsaved != unsaved_checkpoints_.end() && unsaved->second == checkpoint) {
      unsaved_checkpoints_.erase(unsaved);
    }
  }
  return absl::OkStatus();
}

void History::KeepWriting() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (failing_) changed_.wait_for(lock, kRetryPause, [this] { return stopping_; });
    changed_.wait(lock, [this] { return additions_saved_ != additions_ || !damage_.ok(); });
    const bool takes_all = unsaved_.size() <= kMaxPartsOfBatch;
    const uint64_t additions = additions_;
    const bool stopping = stopping_;
    StoreBatch batch{.facts = {unsaved_facts_.begin(), unsaved_facts_.end()},
                     .checkpoints = unsaved_checkpoints_};
    batch.closed.assign(unsaved_.begin(),
                        takes_all ? unsaved_.end() : unsaved_.begin() + kMaxPartsOfBatch);
    batch.period.set_start_time(complete_since_time_);
    batch.period.set_end_time(takes_all ? Now() : complete_since_time_);
    absl::Status status = damage_;
    lock.unlock();

    if (status.ok()) status = Write(std::move(batch));
    const bool damaged = absl::IsDataLoss(status);
    if (damaged) status = ReplaceDamaged(status);

    lock.lock();
    if (status.ok() && !damaged && takes_all) additions_saved_ = additions;
    if (!status.ok() || takes_all) ReportWriting(status);
    changed_.notify_all();
    if (stopping && (!status.ok() || additions_saved_ == additions_)) return;
  }
}

void History::ReportWriting(const absl::Status& status) {
  if (!status.ok()) CountIncident(Incident::kStoreError);
  if (!folder_ || std::exchange(failing_, !status.ok()) == !status.ok()) return;
  if (status.ok()) {
    spdlog::info("{} is being written again", folder_->database_path());
  } else {
    spdlog::error("cannot write {}: {}; finished jobs are kept in memory until it can be",
                  folder_->database_path(), EscapeForTerminal(status.message()));
  }
}

std::vector<SharedPart> History::Find(const PartFilter& filter, v1::NodeInfo& info) {
  std::vector<SharedPart> found;
  {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kWritePatience, [this, additions = additions_] {
      return !folder_ || failing_ || additions_saved_ >= additions;
    });
    std::ranges::copy_if(unsaved_, std::back_inserter(found), [&filter](const SharedPart& record) {
      return filter.Admits(record->part);
    });
  }
  // The disk comes second, since that is the way that parts move.
  absl::StatusOr<std::vector<SharedPart>> stored =
      absl::UnavailableError("the node's disk does not respond");
  const std::unique_lock reading(reader_mutex_, kReadPatience);
  if (reading) stored = reader_ ? FindParts(*reader_, filter) : std::vector<SharedPart>();

  const std::lock_guard lock(mutex_);
  if (absl::IsDataLoss(stored.status())) {
    damage_ = stored.status();
    changed_.notify_all();
  }
  info.set_complete_since_time(stored.ok() ? complete_since_time_ : Now());
  if (!stored.ok()) return found;
  info.mutable_complete_periods()->Assign(earlier_periods_.begin(), earlier_periods_.end());
  found.insert(found.end(), stored->begin(), stored->end());
  return found;
}

}  // namespace jobtop
