#include "daemon/records/history.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxUnsavedBytes = 8 * kMiB;
constexpr size_t kMaxUnsavedFacts = 2000;
constexpr size_t kMaxPartsOfBatch = 16;  // Small batches keep the write-ahead log small.
constexpr double kWriteRetrySeconds = 2;
constexpr double kWriteWaitSeconds = 0.05;
constexpr double kReadWaitSeconds = 0.5;

absl::Status DiskIsStuck() { return absl::UnavailableError("the node's disk does not respond"); }

size_t BytesOf(const SharedPart& record) { return record->part.SpaceUsedLong(); }

}  // namespace

History::History(const Config::Store& config, Instant start)
    : max_bytes_(config.max_bytes.value_or(64'000'000)),
      max_age_seconds_(config.max_age.seconds.value_or(1e12)),
      start_(start),
      complete_since_time_(start.wall) {}

absl::StatusOr<std::unique_ptr<History>> History::Open(const Config::Store& config, Instant start) {
  auto history = std::make_unique<History>(config, start);
  if (config.directory.empty()) return history;
  const StateFolder& folder = history->folder_.emplace(config.directory);
  absl::Status status = history->OpenDatabase();
  if (absl::IsUnavailable(status)) {
    absl::StatusOr<std::unique_ptr<Sqlite>> reader = folder.OpenToRead();
    if (absl::IsFailedPrecondition(reader.status())) return reader.status();
    if (reader.ok()) history->SetReader(*std::move(reader));
  }
  status.Update(history->LoadEarlierState());
  if (absl::IsDataLoss(status)) status = history->ReplaceDamaged(status);
  if (absl::IsFailedPrecondition(status)) return status;
  const absl::MutexLock lock(&history->mutex_);
  history->ReportWriting(status);
  history->additions_ =
      1;  // This starts a write, because limits may have changed and time has passed.
  history->thread_ = std::thread(&History::KeepWriting, history.get());
  return history;
}

History::~History() {
  if (!thread_.joinable()) return;
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    ++additions_;  // The last write records when this daemon's period ended.
  }
  thread_.join();
  reader_.reset();
  if (writer_ != nullptr) writer_->FlushLogOnClose(true);
}

absl::Status History::OpenDatabase() {
  if (!folder_) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> writer, folder_->OpenToWrite());
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> reader, folder_->OpenToRead());
  writer_ = std::move(writer);
  SetReader(std::move(reader));
  return absl::OkStatus();
}

void History::SetReader(std::unique_ptr<Sqlite> reader) {
  reader_mutex_.Lock();
  reader_ = std::move(reader);
  reader_mutex_.Unlock();
}

absl::Status History::LoadEarlierState() {
  reader_mutex_.Lock();
  absl::StatusOr<StoredState> state = reader_ == nullptr ? StoredState() : LoadState(*reader_);
  reader_mutex_.Unlock();
  RETURN_IF_ERROR(state.status());
  last_sequence_ = state->last_sequence;
  found_checkpoints_ = std::move(state->checkpoints);
  const absl::MutexLock lock(&mutex_);
  earlier_periods_ = std::move(state->periods);
  return absl::OkStatus();
}

void History::AbandonDatabase() {
  writer_.reset();
  reader_mutex_.Lock();
  reader_.reset();
  {
    const absl::MutexLock lock(&mutex_);
    damage_ = absl::OkStatus();
    ForgetUpTo(Now());
  }
  reader_mutex_.Unlock();
}

absl::Status History::ReplaceDamaged(const absl::Status& damage) {
  if (!folder_) return absl::OkStatus();
  AbandonDatabase();
  ASSIGN_OR_RETURN(const std::string aside, folder_->SetAside());
  spdlog::error("{} is damaged: {}; it is kept as {}, and a new one is started",
                folder_->database_path(), EscapeForTerminal(damage.message()), aside);
  return OpenDatabase();
}

// The wall time, but no later than the uptime allows. A clock that is set forward by mistake must
// not age every record.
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
  const absl::MutexLock lock(&mutex_);
  unsaved_checkpoints_.erase(record->part.sequence());
  unsaved_bytes_ += BytesOf(record);
  unsaved_.push_back(std::move(record));
  for (; unsaved_bytes_ > kMaxUnsavedBytes; unsaved_.pop_front()) {
    CountIncident(Incident::kDroppedPart);
    unsaved_bytes_ -= BytesOf(unsaved_.front());
    complete_since_time_ = std::max(complete_since_time_, unsaved_.front()->part.end_time());
  }
  if (on_new_records_ && (!folder_ || failing_)) on_new_records_();
  ++additions_;
}

void History::AddCheckpoint(store::Checkpoint checkpoint) {
  auto shared = std::make_shared<const store::Checkpoint>(std::move(checkpoint));
  const absl::MutexLock lock(&mutex_);
  unsaved_checkpoints_[shared->part().sequence()] = shared;
  ++additions_;
}

void History::AddFacts(v1::Facts facts) {
  const absl::MutexLock lock(&mutex_);
  unsaved_facts_.push_back(std::move(facts));
  if (unsaved_facts_.size() > kMaxUnsavedFacts) unsaved_facts_.pop_front();
  if (on_new_records_ && (!folder_ || failing_)) on_new_records_();
  ++additions_;
}

std::vector<v1::Facts> History::FactsOf(const std::string& job_id) {
  std::vector<v1::Facts> found;
  {
    const absl::MutexLock lock(&mutex_);
    std::ranges::copy_if(unsaved_facts_, std::back_inserter(found),
                         [&job_id](const v1::Facts& facts) { return facts.job_id() == job_id; });
  }
  if (!reader_mutex_.TryLockFor(kReadWaitSeconds)) return found;
  const absl::StatusOr<std::vector<v1::Facts>> stored =
      reader_ == nullptr ? std::vector<v1::Facts>() : FindFacts(*reader_, job_id);
  reader_mutex_.Unlock();
  if (stored.ok()) found.insert(found.end(), stored->begin(), stored->end());
  return found;
}

void History::OnNewRecords(std::function<void()> callback) {
  const absl::MutexLock lock(&mutex_);
  on_new_records_ = std::move(callback);
}

absl::StatusOr<bool> History::AddToPush(v1::PushRequest& push) {
  std::vector<v1::Period> periods;
  {
    const absl::MutexLock lock(&mutex_);
    periods = earlier_periods_;
    periods.emplace_back().set_start_time(complete_since_time_);
    const bool has_queued = folder_ && !failing_ && !unsaved_.empty();
    periods.back().set_end_time(has_queued ? unsaved_.front()->part.start_time()
                                           : Instant::Now().wall);
  }
  if (!reader_mutex_.TryLockFor(kReadWaitSeconds)) return DiskIsStuck();
  absl::StatusOr<bool> more = reader_ == nullptr ? false : AddStoredSince(*reader_, push);
  reader_mutex_.Unlock();
  if (more.ok() && !*more)
    push.mutable_node()->mutable_complete_periods()->Assign(periods.begin(), periods.end());
  return more;
}

void History::SetLimits(const Config::Store& config) {
  max_bytes_ = config.max_bytes.value_or(64'000'000);
  max_age_seconds_ = config.max_age.seconds.value_or(1e12);
}

bool History::is_failing() {
  const absl::MutexLock lock(&mutex_);
  return failing_;
}

void History::GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts) {
  const absl::MutexLock lock(&mutex_);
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

  const absl::MutexLock lock(&mutex_);
  ForgetUpTo(pruned_end_time);
  if (on_new_records_ && !(batch.closed.empty() && batch.facts.empty())) on_new_records_();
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
  const absl::MutexLock lock(&mutex_);
  const auto has_work = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return additions_saved_ != additions_ || !damage_.ok();
  };
  while (true) {
    if (failing_)
      Clock::Real().Await(mutex_, absl::Condition(&stopping_), Uptime() + kWriteRetrySeconds);
    mutex_.Await(absl::Condition(&has_work));
    const bool writes_all = unsaved_.size() <= kMaxPartsOfBatch;
    const uint64_t additions = additions_;
    const bool stopping = stopping_;
    StoreBatch batch{.facts = {unsaved_facts_.begin(), unsaved_facts_.end()},
                     .checkpoints = unsaved_checkpoints_};
    batch.closed.assign(unsaved_.begin(),
                        writes_all ? unsaved_.end() : unsaved_.begin() + kMaxPartsOfBatch);
    batch.period.set_start_time(complete_since_time_);
    batch.period.set_end_time(writes_all ? Now() : complete_since_time_);
    absl::Status status = damage_;
    mutex_.Unlock();

    if (status.ok()) status = Write(std::move(batch));
    const bool damaged = absl::IsDataLoss(status);
    if (damaged) status = ReplaceDamaged(status);

    mutex_.Lock();
    if (status.ok() && !damaged && writes_all) additions_saved_ = additions;
    if (!status.ok() || writes_all) ReportWriting(status);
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
    const absl::MutexLock lock(&mutex_);
    const auto is_written = [this, additions = additions_]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !folder_ || failing_ || additions_saved_ >= additions;
    };
    Clock::Real().Await(mutex_, absl::Condition(&is_written), Uptime() + kWriteWaitSeconds);
    std::ranges::copy_if(unsaved_, std::back_inserter(found), [&filter](const SharedPart& record) {
      return filter.Admits(record->part);
    });
  }
  // Memory is read before the disk, because parts move in that direction, so none is missed.
  if (!reader_mutex_.TryLockFor(kReadWaitSeconds)) {
    AddStored(DiskIsStuck(), found, info);
    return found;
  }
  // The reader stays locked, so that damage is never blamed on a database that has replaced this
  // one.
  AddStored(reader_ ? FindParts(*reader_, filter) : std::vector<SharedPart>(), found, info);
  reader_mutex_.Unlock();
  return found;
}

void History::AddStored(const absl::StatusOr<std::vector<SharedPart>>& stored,
                        std::vector<SharedPart>& found, v1::NodeInfo& info) {
  const absl::MutexLock lock(&mutex_);
  if (absl::IsDataLoss(stored.status())) damage_ = stored.status();
  info.set_complete_since_time(stored.ok() ? complete_since_time_ : Now());
  if (!stored.ok()) return;
  info.mutable_complete_periods()->Assign(earlier_periods_.begin(), earlier_periods_.end());
  found.insert(found.end(), stored->begin(), stored->end());
}

}  // namespace jobtop
