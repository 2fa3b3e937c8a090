#include "daemon/archive/archive_writer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"

namespace jobtop {
namespace {

// A node tries again within a minute, and so does the archive's own thread. A task that has not
// failed for longer has been taken over by another daemon.
constexpr double kFailureLastsSeconds = 120;

// A transaction usually takes a fraction of a second.
constexpr double kStuckSeconds = 10;

}  // namespace

absl::Status ArchiveWriter::Open() {
  absl::StatusOr<std::unique_ptr<Database>> opened = engine_.OpenToWrite();
  if (absl::IsFailedPrecondition(opened.status())) return opened.status();
  if (opened.ok()) database_ = *std::move(opened);
  return absl::OkStatus();
}

absl::Status ArchiveWriter::RunTransaction(const std::function<absl::Status(Database&)>& work) {
  if (database_ == nullptr || database_->IsLost()) {
    database_.reset();  // The server may still hold the lock for that connection.
    ASSIGN_OR_RETURN(database_, engine_.OpenToWrite());
  }
  RETURN_IF_ERROR(engine_.CheckWritesLast());
  return database_->Transact([&] { return work(*database_); });
}

absl::StatusOr<std::string> ArchiveWriter::Store(PackedPush push,
                                                 const std::string& configured_cluster) {
  Waiting own{.push = std::move(push)};
  const absl::MutexLock lock(&mutex_);
  pushes_.push_back(&own);
  const auto is_done_or_next = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return own.is_done || (!is_busy_ && (waiting_tasks_ == 0 || !was_push_last_));
  };
  mutex_.Await(absl::Condition(&is_done_or_next));
  if (own.is_done) return own.push.bookmark;

  const std::vector<Waiting*> group = std::exchange(pushes_, {});
  std::vector<PackedPush*> pushes;
  pushes.reserve(group.size());
  for (Waiting* each : group) pushes.push_back(&each->push);
  is_busy_ = was_push_last_ = true;
  busy_since_uptime_ = Uptime();
  mutex_.Unlock();
  const absl::Status status = RunTransaction([&](Database& database) {
    return StorePushes(database, pushes, configured_cluster, clock_.Now().wall);
  });
  mutex_.Lock();
  is_busy_ = false;
  // A full disk can still take a push that only asks for its bookmark.
  const bool has_records = std::ranges::any_of(pushes, [](const PackedPush* each) {
    return !each->parts.empty() || !each->request->facts().empty();
  });
  if (!status.ok()) refusal_uptime_ = clock_.Uptime();
  if (has_records) have_records_failed_ = !status.ok();
  if (!status.ok() || !have_records_failed_) NoteOutcome("store records", status);
  for (Waiting* each : group) {
    if (!status.ok()) each->push.bookmark = absl::UnavailableError(status.message());
    each->is_done = true;
  }
  return own.push.bookmark;
}

absl::Status ArchiveWriter::Transact(const std::string& task,
                                     const std::function<absl::Status(Database&)>& work) {
  const absl::MutexLock lock(&mutex_);
  const auto is_next = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !is_busy_ && (pushes_.empty() || was_push_last_);
  };
  ++waiting_tasks_;
  mutex_.Await(absl::Condition(&is_next));
  --waiting_tasks_;
  is_busy_ = true;
  was_push_last_ = false;
  busy_since_uptime_ = Uptime();
  mutex_.Unlock();
  absl::Status status = RunTransaction(work);
  mutex_.Lock();
  is_busy_ = false;
  NoteOutcome(task, status);
  return status;
}

void ArchiveWriter::NoteOutcome(const std::string& task, const absl::Status& status) {
  if (status.ok()) {
    if (failure_of_task_.erase(task) > 0 && failure_of_task_.empty())
      spdlog::info("the archive can write to {} again", engine_.name());
    return;
  }
  CountIncident(Incident::kStoreError);
  last_failure_uptime_ = clock_.Uptime();
  const std::string cause =
      absl::StrCat("cannot ", task, " in ", engine_.name(), ": ", status.message());
  // A database that is down fails every task alike.
  const bool is_known = std::ranges::any_of(failure_of_task_, [&status](const auto& each) {
    return absl::EndsWith(each.second.status.message(), status.message());
  });
  if (!is_known) spdlog::error("{}", EscapeForTerminal(cause));
  failure_of_task_[task] = {.status = absl::UnavailableError(cause),
                            .uptime = last_failure_uptime_};
}

absl::Status ArchiveWriter::status() const {
  const auto cannot_store = [this](absl::string_view cause) {
    return absl::UnavailableError(
        absl::StrCat("cannot store records in ", engine_.name(), ": ", cause));
  };
  if (const absl::Status room = engine_.CheckRoom(); !room.ok())
    return cannot_store(room.message());
  const absl::MutexLock lock(&mutex_);
  for (const auto& [task, failure] : failure_of_task_) {
    if (clock_.Uptime() - failure.uptime < kFailureLastsSeconds) return failure.status;
  }
  if (!is_busy_ || Uptime() - busy_since_uptime_ < kStuckSeconds) return absl::OkStatus();
  return cannot_store(absl::StrCat("a write has been waiting for over ", kStuckSeconds, " s"));
}

bool ArchiveWriter::may_lack_records() const {
  if (!status().ok()) return true;
  const absl::MutexLock lock(&mutex_);
  return clock_.Uptime() - refusal_uptime_ < kFailureLastsSeconds;
}

double ArchiveWriter::last_failure_uptime() const {
  const absl::MutexLock lock(&mutex_);
  return last_failure_uptime_;
}

}  // namespace jobtop
