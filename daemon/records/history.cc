#include "daemon/records/history.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/records/disk.h"
#include "daemon/records/packing.h"
#include "daemon/records/pruning.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr size_t kMaxUnsavedBytes = 8 * kMiB;
constexpr size_t kMaxUnsavedFacts = 2000;
constexpr double kWriteWaitSeconds = 0.05;
constexpr double kReadWaitSeconds = 0.5;

uint64_t MaxBytesOf(const Config::Store& config) {
  if (config.max_bytes || config.directory.empty())
    return config.max_bytes.value_or(kSmallStoreBytes);
  std::error_code error;
  const uint64_t bytes =
      std::filesystem::file_size(config.directory + "/" + NodeSchema().file, error);
  return DefaultStoreBytes(FileSystemOf(config.directory), error ? 0 : bytes + 8 * kMiB);
}

}  // namespace

History::History(const Config::Store& config, Instant start, bool feeds_archive)
    : start_(start), complete_since_time_(start.wall) {
  SetLimits(config, feeds_archive);
}

absl::StatusOr<std::unique_ptr<History>> History::Open(const Config::Store& config, Instant start,
                                                       bool feeds_archive) {
  auto history = std::make_unique<History>(config, start, feeds_archive);
  if (config.directory.empty()) return history;
  const StateFolder& folder = history->folder_.emplace(config.directory);
  absl::Status status = history->OpenDatabase();
  if (absl::IsUnavailable(status) || absl::IsInternal(status)) {
    absl::StatusOr<std::unique_ptr<Sqlite>> reader = folder.OpenToRead();
    if (absl::IsFailedPrecondition(reader.status())) return reader.status();
    if (reader.ok()) history->SetReader(*std::move(reader));
  }
  status.Update(history->LoadEarlierState());
  if (absl::IsDataLoss(status)) status = history->ReplaceDamaged(status);
  if (absl::IsFailedPrecondition(status)) return status;
  const absl::MutexLock lock(&history->mutex_);
  history->ReportWriting(status);
  // This starts a write, because limits may have changed and time has passed.
  ++history->additions_;
  history->thread_ = std::thread(&History::KeepWriting, history.get());
  return history;
}

History::~History() {
  if (thread_.joinable()) {
    {
      const absl::MutexLock lock(&mutex_);
      stopping_ = true;
      ++additions_;  // The last write records when this daemon's period ended.
    }
    thread_.join();
    reader_.reset();
    if (writer_ != nullptr) writer_->FlushLogOnClose(true);
  }
  // With neither a store nor an archive, nobody expects jobs to outlast the daemon.
  if (!folder_ && !account_.pushed()) return;
  for (const SharedPart& record : unsaved_) account_.MarkDroppedFromMemory(record->part, Now());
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
  DamagedRows damaged;
  reader_mutex_.Lock();
  absl::StatusOr<StoredState> loaded =
      reader_ == nullptr ? StoredState() : LoadState(*reader_, damaged);
  reader_mutex_.Unlock();
  StoredState state = loaded.ok() ? *std::move(loaded) : StoredState();
  last_sequence_ = state.last_sequence;
  found_checkpoints_ = std::move(state.checkpoints);
  const absl::MutexLock lock(&mutex_);
  earlier_periods_ = std::move(state.periods);
  account_.Resume(std::move(state.node), state.known_damage);
  NoteDamage(damaged);
  return loaded.status();  // NOLINT(bugprone-use-after-move): only its value has been moved.
}

void History::AbandonDatabase() {
  writer_.reset();
  reader_mutex_.Lock();
  reader_.reset();
  {
    const absl::MutexLock lock(&mutex_);
    damage_ = absl::OkStatus();
    unsaved_damage_.clear();
    account_.MarkDatabaseLost(Now());
    ForgetUpTo(Instant::Now().wall);
  }
  reader_mutex_.Unlock();
}

absl::Status History::ReplaceDamaged(const absl::Status& damage) {
  if (!folder_) return absl::OkStatus();
  AbandonDatabase();
  ASSIGN_OR_RETURN(const std::string aside, folder_->SetAside());
  spdlog::error("{} is damaged: {}; it is kept as {}, and a new one is started",
                folder_->database_path(), EscapeForTerminal(damage.message()), aside);
  {
    const absl::MutexLock lock(&mutex_);
    status_.set_aside_path = aside;
  }
  return OpenDatabase();
}

// The wall time, but no later than the uptime allows. A clock that is set forward by mistake must
// not make the node vouch for the future.
double History::Now() const {
  const Instant now = Instant::Now();
  return std::min(now.wall, start_.wall + (now.uptime - start_.uptime));
}

void History::ForgetUpTo(double end_time) {
  forgotten_time_ = std::max(forgotten_time_, end_time);
  complete_since_time_ = std::max(complete_since_time_, end_time);
  std::erase_if(earlier_periods_,
                [end_time](const v1::Period& p) { return p.end_time() < end_time; });
  for (v1::Period& period : earlier_periods_) {
    period.set_start_time(std::max(period.start_time(), end_time));
  }
}

void History::ForgetPart(double end_time) {
  // Schedulers give times in whole seconds, so a brief job can seem to start after its part ended.
  constexpr double kMarginSeconds = 2;
  // Now() would lag behind the parts if the clock was slow when the daemon started.
  ForgetUpTo(std::min(end_time, Instant::Now().wall) + kMarginSeconds);
}

void History::AddClosed(const SharedPart& exact) {
  auto record = std::make_shared<PartRecord>(*exact);
  // A job that ended unseen stays exactly as in its checkpoint, of which the archive has a copy.
  if (!HasGap(record->part.provenance(), v1::GAP_INTERRUPTED)) RoundTimeline(record->part);
  {
    const absl::MutexLock lock(&mutex_);
    unsaved_checkpoints_.erase(record->part.sequence());
    unsaved_bytes_ += BytesOf(record);
    unsaved_.push_back(std::move(record));
    for (; unsaved_bytes_ > kMaxUnsavedBytes; unsaved_.pop_front()) {
      CountIncident(Incident::kDroppedPart);
      account_.MarkDroppedFromMemory(unsaved_.front()->part, Now());
      unsaved_bytes_ -= BytesOf(unsaved_.front());
      complete_since_time_ = std::max(complete_since_time_, unsaved_.front()->part.end_time());
    }
    if (on_new_records_ && (!folder_ || failing_)) on_new_records_();
    ++additions_;
  }
  // With no folder there is no writing thread to do this.
  if (!folder_) log_.Flush(Uptime());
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
  if (unsaved_facts_.size() > kMaxUnsavedFacts) {
    log_.Add(StoreLog::Event::kDroppedFromMemory, PartTally::Of(unsaved_facts_.front().end_time()));
    unsaved_facts_.pop_front();
  }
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
  ReadStored([&](Sqlite& database, DamagedRows& damaged) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<v1::Facts> stored, FindFacts(database, job_id, damaged));
    found.insert(found.end(), stored.begin(), stored.end());
    return absl::OkStatus();
  }).IgnoreError();
  return found;
}

void History::OnNewRecords(std::function<void()> callback) {
  const absl::MutexLock lock(&mutex_);
  on_new_records_ = std::move(callback);
}

std::string History::store_id() {
  const absl::MutexLock lock(&mutex_);
  return account_.store_id();
}

absl::StatusOr<bool> History::AddToPush(v1::PushRequest& push) {
  // The last period's end is fixed before the read, because parts can be added during it. The
  // starts are taken after the read, because parts can be deleted or found damaged during it.
  double end_time = Instant::Now().wall;
  {
    const absl::MutexLock lock(&mutex_);
    if (folder_ && !failing_ && !unsaved_.empty()) end_time = unsaved_.front()->part.start_time();
  }
  bool more = false;
  const absl::Status read = ReadStored([&](Sqlite& database, DamagedRows& damaged) -> absl::Status {
    ASSIGN_OR_RETURN(more, AddStoredSince(database, push, damaged));
    return absl::OkStatus();
  });
  const absl::MutexLock lock(&mutex_);
  account_.AddLossesTo(push);
  RETURN_IF_ERROR(read);
  if (more) return true;
  auto& periods = *push.mutable_node()->mutable_complete_periods();
  periods.Assign(earlier_periods_.begin(), earlier_periods_.end());
  if (end_time < complete_since_time_) return false;
  periods.Add()->set_start_time(complete_since_time_);
  periods.rbegin()->set_end_time(end_time);
  return false;
}

void History::MarkPushed(const v1::PushRequest& push, const std::string& bookmark) {
  std::set<uint64_t> sequences;
  for (const v1::Part& part : push.parts()) {
    if (part.closed()) sequences.insert(part.sequence());
  }
  {
    const absl::MutexLock lock(&mutex_);
    account_.MarkPushed(push, bookmark, Now());
    for (const SharedPart& record : unsaved_) {
      if (sequences.contains(record->part.sequence())) account_.MarkPushedFromMemory(record->part);
    }
  }
  log_.Flush(Uptime());
}

void History::SetLimits(const Config::Store& config, bool feeds_archive) {
  if (!config.max_age.slip.empty()) {
    spdlog::warn(R"(store.max_age {}, so no job is deleted for its age; write days, as in "30d")",
                 EscapeForTerminal(config.max_age.slip));
  }
  const uint64_t max_bytes = MaxBytesOf(config);
  const absl::MutexLock lock(&mutex_);
  status_.has_folder = !config.directory.empty();
  status_.max_bytes = max_bytes;
  status_.max_age = config.max_age;
  account_.set_feeds_archive(feeds_archive);
}

StoreStatus History::Status() {
  const absl::MutexLock lock(&mutex_);
  StoreStatus status = status_;
  status.is_written = additions_saved_ == additions_;
  account_.Describe(Now(), status);
  return status;
}

void History::GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts) {
  const absl::MutexLock lock(&mutex_);
  if (folder_ && !failing_) return;
  parts.assign(unsaved_.begin(), unsaved_.end());
  facts.assign(unsaved_facts_.begin(), unsaved_facts_.end());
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
  const absl::Status read = ReadStored([&](Sqlite& database, DamagedRows& damaged) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<SharedPart> stored, FindParts(database, filter, damaged));
    found.insert(found.end(), stored.begin(), stored.end());
    return absl::OkStatus();
  });
  const absl::MutexLock lock(&mutex_);
  if (absl::IsInternal(read) && status_.reading.ok())
    spdlog::error("cannot search the store: {}", EscapeForTerminal(read.message()));
  if (read.ok() || absl::IsInternal(read)) status_.reading = read;
  info.set_complete_since_time(read.ok() ? complete_since_time_ : Now());
  if (read.ok())
    info.mutable_complete_periods()->Assign(earlier_periods_.begin(), earlier_periods_.end());
  return found;
}

absl::Status History::ReadStored(const std::function<absl::Status(Sqlite&, DamagedRows&)>& read) {
  if (!reader_mutex_.TryLockFor(kReadWaitSeconds))
    return absl::UnavailableError("the node's disk does not respond");
  Sqlite* const database = reader_.get();
  DamagedRows damaged;
  absl::Status status = database == nullptr
                            ? absl::OkStatus()
                            : database->Read([&] { return read(*database, damaged); });
  // The reader stays locked, so that damage is never blamed on a database that has replaced this
  // one.
  if (!status.ok() || !damaged.empty()) {
    const absl::MutexLock lock(&mutex_);
    if (absl::IsDataLoss(status)) damage_ = status;
    if (!status.ok()) CountIncident(Incident::kStoreError);
    NoteDamage(damaged);
  }
  reader_mutex_.Unlock();
  return status;
}

void History::NoteDamage(const DamagedRows& rows) {
  for (const DamagedRow& row : rows) {
    if (row.key.first == DamagedRow::Kind::kPart) ForgetPart(row.end_time);
    if (!account_.MarkDamaged(row, Now())) continue;
    unsaved_damage_.push_back(row);
    ++additions_;
    if (on_new_records_) on_new_records_();
  }
}

}  // namespace jobtop
