#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "collectors/gpu/gpu_library.h"
#include "daemon/runtime/guarded_reads.h"

namespace jobtop {

// Makes all the calls to the GPUs' library, on a thread that may hang.
class GpuReader final : public GuardedReads::Read {
 public:
  // What the next Perform does besides reading.
  struct Task {
    bool lists_anew = false;
    std::function<bool()> numbers_by_device_file;  // Needed with `lists_anew`.
  };

  // The lists are in the scheduler's order.
  struct Result {
    // The figures since the last Perform. Empty if the driver was not open.
    std::vector<GpuReading> readings;
    // If the driver was opened afresh after those readings, the readings with which the next are to
    // be compared, or the reason why it could not be opened.
    std::optional<absl::StatusOr<std::vector<GpuReading>>> fresh;
    bool is_attached = false;
    std::set<std::string> closed_cards;
  };

  GpuReader(KernelRoots roots, std::shared_ptr<GpuCalls> calls)
      : roots_(std::move(roots)), calls_(std::move(calls)) {}

  // These two may be used only while the read is not busy.
  void set_task(Task task) { task_ = std::move(task); }
  const Result& result() const { return result_; }

  // Says what Perform is to leave open: nothing, or every card but these. It may be called at any
  // time, so that a job which ends during a slow reading frees its cards when that reading does.
  void SetClosedCards(std::optional<std::set<std::string>> closed_cards)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the errors that are known by now. It may be called at any time, because an error often
  // ends its job, which cannot wait for a slow reading.
  std::vector<GpuEvent> TakeEvents() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Perform() override;
  std::vector<GpuReading> ReadInOrder();
  absl::StatusOr<std::vector<GpuReading>> Attach(const std::set<std::string>& closed_cards);

  const KernelRoots roots_;
  const std::shared_ptr<GpuCalls> calls_;
  Task task_;
  Result result_;
  std::unique_ptr<GpuLibrary> library_;
  bool numbers_by_device_file_ = false;

  absl::Mutex mutex_;
  std::optional<std::set<std::string>> wanted_ ABSL_GUARDED_BY(mutex_);
  std::vector<GpuEvent> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
