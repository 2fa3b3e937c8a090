// The functions of History that run on its writing thread.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/records/history.h"
#include "daemon/records/pruning.h"

namespace jobtop {
namespace {

constexpr size_t kMaxPartsOfBatch = 16;  // Small batches keep the write-ahead log small.
constexpr double kWriteRetrySeconds = 2;

// The store may exceed its share by this much until a part is added after the archive has answered.
// So an upgrade, which adds tables and does not know what the archive has, costs no record.
constexpr int64_t kGraceBytes = 32 * kKiB;

}  // namespace

absl::Status History::Write(StoreBatch batch) {
  const Timed timed({"store", "Write"});
  if (folder_ && writer_ != nullptr && writer_->HasMoved()) {
    spdlog::warn("{} has been removed, so a new one is started", folder_->database_path());
    AbandonDatabase();
    batch.damaged.clear();
    batch.period.set_start_time(Now());
  }
  if (writer_ == nullptr) RETURN_IF_ERROR(OpenDatabase());
  const int64_t log_bytes = LogBytes(Status().max_bytes);
  ASSIGN_OR_RETURN(const int64_t page_bytes, writer_->Number("PRAGMA page_size"));
  // Only finished parts are worth waiting for the disk: a power cut ends running jobs anyway.
  RETURN_IF_ERROR(writer_->RunScript(
      absl::StrCat("PRAGMA synchronous = ", batch.closed.empty() ? "NORMAL" : "FULL",
                   "; PRAGMA journal_size_limit = ", log_bytes,
                   "; PRAGMA wal_autocheckpoint = ", log_bytes / page_bytes)));
  const double now = Now();
  Pruned pruned;
  StoreExtent extent;
  RETURN_IF_ERROR(writer_->Transact([&]() -> absl::Status {
    ASSIGN_OR_RETURN(pruned, WriteAndPrune(batch, now));
    ASSIGN_OR_RETURN(extent, MeasureStore(*writer_));
    return absl::OkStatus();
  }));

  const absl::MutexLock lock(&mutex_);
  account_.MarkCommitted(pruned, extent, now);
  status_.lag_seconds =
      status_.max_age.seconds ? age_clock_.LagSeconds(status_.max_age.seconds.value_or(0)) : 0;
  RemoveWritten(batch);
  if (pruned.has_more && !stopping_) ++additions_;
  if (on_new_records_ && batch.closed.size() + batch.facts.size() + pruned.unpushed.parts > 0)
    on_new_records_();
  return absl::OkStatus();
}

absl::StatusOr<Pruned> History::WriteAndPrune(const StoreBatch& batch, double now) {
  RETURN_IF_ERROR(AdvanceClock(*writer_, Instant::Now(), age_clock_));
  RETURN_IF_ERROR(WriteRecords(*writer_, batch));
  PruneLimits limits;
  {
    const absl::MutexLock lock(&mutex_);
    const std::optional<double> age = status_.max_age.seconds;
    limits = {.database_bytes = DatabaseBytes(status_.max_bytes),
              .oldest_end_time = age ? age_clock_.OldestKeptTime(*age) : -INFINITY,
              .pushed = account_.pushed()};
  }
  if (batch.closed.empty() || (limits.pushed && limits.pushed->part.id == 0))
    limits.database_bytes += kGraceBytes;
  ASSIGN_OR_RETURN(const Pruned pruned, Prune(*writer_, limits));
  store::NodeState state;
  double forgotten_time = 0;
  {
    // The node must stop vouching for the parts before any reader can miss them.
    const absl::MutexLock lock(&mutex_);
    for (const PartTally& gone : {pruned.for_age, pruned.for_room}) {
      if (gone.parts > 0) ForgetPart(gone.last_end_time);
    }
    forgotten_time = forgotten_time_;
    state = account_.StateAfter(pruned, now);
  }
  RETURN_IF_ERROR(
      WritePeriod(*writer_, static_cast<int64_t>(start_.wall * 1e6), batch.period, forgotten_time));
  RETURN_IF_ERROR(WriteNodeState(*writer_, state));
  return pruned;
}

void History::RemoveWritten(const StoreBatch& batch) {
  unsaved_damage_.erase(
      unsaved_damage_.begin(),
      unsaved_damage_.begin() + std::min(std::ssize(batch.damaged), std::ssize(unsaved_damage_)));
  for (const v1::Facts& facts : batch.facts) {
    if (!unsaved_facts_.empty() && unsaved_facts_.front().job_id() == facts.job_id())
      unsaved_facts_.pop_front();
  }
  for (const SharedPart& record : batch.closed) {
    if (unsaved_.empty() || unsaved_.front() != record) continue;
    account_.MarkWritten(record->part);
    unsaved_bytes_ -= BytesOf(record);
    unsaved_.pop_front();
  }
  for (const auto& [sequence, checkpoint] : batch.checkpoints) {
    const auto unsaved = unsaved_checkpoints_.find(sequence);
    if (unsaved != unsaved_checkpoints_.end() && unsaved->second == checkpoint) {
      unsaved_checkpoints_.erase(unsaved);
    }
  }
}

void History::KeepWriting() {
  const absl::MutexLock lock(&mutex_);
  const auto has_work = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return additions_saved_ != additions_ || !damage_.ok();
  };
  while (true) {
    mutex_.Unlock();
    const double log_uptime = log_.Flush(Uptime());
    mutex_.Lock();
    if (failing_)
      Clock::Real().Await(mutex_, absl::Condition(&stopping_), Uptime() + kWriteRetrySeconds);
    if (!Clock::Real().Await(mutex_, absl::Condition(&has_work), log_uptime)) continue;
    const bool writes_all = unsaved_.size() <= kMaxPartsOfBatch;
    const uint64_t additions = additions_;
    const bool stopping = stopping_;
    StoreBatch batch{.facts = {unsaved_facts_.begin(), unsaved_facts_.end()},
                     .checkpoints = unsaved_checkpoints_,
                     .damaged = unsaved_damage_};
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
  status_.writing = status;
  if (!folder_ || std::exchange(failing_, !status.ok()) == !status.ok()) return;
  if (status.ok()) {
    spdlog::info("{} is being written again", folder_->database_path());
  } else {
    spdlog::error(
        "cannot write {}: {}; the latest finished jobs are kept in memory until it can be",
        folder_->database_path(), EscapeForTerminal(status.message()));
  }
}

}  // namespace jobtop
