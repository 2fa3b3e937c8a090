#pragma once

#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/config.h"
#include "jobtop/v1/admin_service.pb.h"

namespace jobtop {

// The performance log. A thread of its own ends each period of the process's timings, and writes
// the period to a file if the log is on. Thread-safe.
class PerfLogger {
 public:
  // `name` is the file's name when a caller gives none.
  PerfLogger(Config::PerfLog config, std::string name);
  ~PerfLogger();
  PerfLogger(const PerfLogger&) = delete;
  PerfLogger& operator=(const PerfLogger&) = delete;

  // Applies a reloaded configuration. Settings from Set stay unless `config` has changed. Never
  // waits for a disk.
  void Configure(const Config::PerfLog& config);

  // Ends the current period, and turns the log on or off. Returns the settings with their defaults
  // filled in. Fails if the file cannot be written.
  absl::StatusOr<v1::PerfLogSettings> Set(v1::PerfLogSettings requested);
  v1::GetPerfLogResponse Show();

  // The outcome of the last write to the present log.
  absl::Status status();

 private:
  void KeepLogging() ABSL_LOCKS_EXCLUDED(mutex_);
  void Adopt(v1::PerfLogSettings settings) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::PerfLogSettings WithDefaults(v1::PerfLogSettings settings) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::PerfPeriod MeasurePeriod(bool start_next) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Releases the mutex while it writes.
  void EndPeriod() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string name_;
  absl::Mutex mutex_;
  Config::PerfLog config_ ABSL_GUARDED_BY(mutex_);
  v1::PerfLogSettings settings_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  double start_uptime_ ABSL_GUARDED_BY(mutex_);    // When the current period began.
  double end_uptime_ ABSL_GUARDED_BY(mutex_) = 0;  // When the log turns itself off.
  bool should_wake_ ABSL_GUARDED_BY(mutex_) =
      false;  // The settings have changed, or the logger is stopping.
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
