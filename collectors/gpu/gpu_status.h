#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// What the doctor needs to know of the reading of GPUs. Thread-safe.
class GpuStatus {
 public:
  // The GPUs that were found when the driver was last opened, or why that failed. Empty until then.
  using Opening = std::optional<absl::StatusOr<std::vector<GpuIdentity>>>;

  const std::shared_ptr<GpuCalls>& calls() const { return calls_; }

  Opening opening() const ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    return opening_;
  }
  void set_opening(Opening opening) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    opening_ = std::move(opening);
  }

  // Whether a job that is known to have GPUs has had to go without their figures.
  bool has_unread_job() const { return has_unread_job_; }
  void NoteUnreadJob() { has_unread_job_ = true; }

 private:
  std::atomic<bool> has_unread_job_ = false;
  const std::shared_ptr<GpuCalls> calls_ = std::make_shared<GpuCalls>();
  mutable absl::Mutex mutex_;
  Opening opening_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
