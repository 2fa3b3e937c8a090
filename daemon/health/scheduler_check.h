#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/config.h"
#include "common/worker_pool.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Tells `jobtop doctor` whether a node's daemon can ask its scheduler. Anybody can run the doctor,
// so a good result is reused for scheduler.query_interval. Thread-safe.
class SchedulerCheck {
 public:
  // `recent_failure` is the outcome of the daemon's last query about a job. It waits up to 1.5 s.
  std::vector<v1::Diagnosis> Diagnose(const Config::Scheduler& config, const std::string& host,
                                      const absl::Status& recent_failure);

 private:
  WorkerPool checks_{1};
  std::mutex mutex_;
  std::shared_future<std::vector<v1::Diagnosis>> result_;
  double started_uptime_ = 0;
};

}  // namespace jobtop
