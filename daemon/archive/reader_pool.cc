#include "daemon/archive/reader_pool.h"

#include "absl/cleanup/cleanup.h"
#include "common/clock.h"
#include "common/status.h"

namespace jobtop {

absl::Status ReaderPool::Read(const std::function<absl::Status(Database&)>& work) {
  constexpr double kWaitSeconds = 20;
  std::unique_ptr<Database> database;
  {
    const absl::MutexLock lock(&mutex_);
    const auto has_room = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return free_ > 0; };
    if (!Clock::Real().Await(mutex_, absl::Condition(&has_room), Uptime() + kWaitSeconds))
      return absl::ResourceExhaustedError("it is busy with other reports; try again later");
    --free_;
    if (!idle_.empty()) {
      database = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  const absl::Cleanup give_back = [&] {
    const absl::MutexLock lock(&mutex_);
    ++free_;
    if (database != nullptr && !database->IsLost()) idle_.push_back(std::move(database));
  };
  const auto read = [&] { return work(*database); };
  if (database != nullptr) {
    absl::Status status = database->Read(read);
    if (!database->IsLost()) return status;
  }
  ASSIGN_OR_RETURN(database, engine_.OpenToRead());
  return database->Read(read);
}

}  // namespace jobtop
