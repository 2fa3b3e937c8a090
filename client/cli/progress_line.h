#pragma once

#include <cstddef>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// A line on standard error that says how far some long work has come. It appears only on a
// terminal, and only after half a second. It is erased when the object is destroyed, and when a
// signal ends the program.
class ProgressLine {
 public:
  ProgressLine() = default;  // This one never appears.
  explicit ProgressLine(std::string text);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // `text` must be short, and plain ASCII.
  void Show(std::string text) ABSL_LOCKS_EXCLUDED(mutex_);
  // Shows how many jobs a stage has dealt with, and of how many unless `total` is 0.
  void Count(const char* stage, size_t done, size_t total) ABSL_LOCKS_EXCLUDED(mutex_);

  // Erases the line until more is shown, so that something else can be printed.
  void Hide() ABSL_LOCKS_EXCLUDED(mutex_);
  // Erases the line for good.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void KeepDrawing() ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Mutex mutex_;
  std::string text_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
