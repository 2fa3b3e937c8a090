#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "jobtop/v1/admin_service.pb.h"

namespace jobtop {

// Ends each period of the process's timings on a thread of its own, and writes it if the log is on.
// Thread-safe.
class PerfLogger {
 public:
  // `name` is that of the usual file.
  PerfLogger(Config::PerfLog config, std::string name);
  ~PerfLogger();
  PerfLogger(const PerfLogger&) = delete;
  PerfLogger& operator=(const PerfLogger&) = delete;

  // What Set has done stands unless `config` has changed. It never waits for a disk.
  void Configure(const Config::PerfLog& config);

  absl::StatusOr<v1::PerfLogSettings> Set(v1::PerfLogSettings wish);
  v1::GetPerfLogResponse Show();

  // How the last write of the present log went.
  absl::Status status();

 private:
  void KeepLogging();
  void Adopt(v1::PerfLogSettings settings);
  v1::PerfLogSettings Completed(v1::PerfLogSettings settings) const;
  v1::PerfPeriod TakePeriod(bool start_next);
  void EndPeriod(std::unique_lock<std::mutex>& lock);

  const std::string name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Config::PerfLog config_;
  v1::PerfLogSettings settings_;
  absl::Status status_;
  double start_uptime_;    // Of the period.
  double end_uptime_ = 0;  // Of the log.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace jobtop
