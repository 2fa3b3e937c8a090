#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/config.h"
#include "common/worker_pool.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Tells `jobtop doctor` whether a node's daemon can ask its scheduler. Anybody can run the doctor,
// so a good result is reused for scheduler.query_interval. Thread-safe.
class SchedulerCheck {
 public:
  // `recent_failure` is the outcome of the daemon's last query about a job. The call waits up to
  // 1.5 s.
  std::vector<v1::Diagnosis> Diagnose(const Config::Scheduler& config, const std::string& host,
                                      const absl::Status& recent_failure);

 private:
  WorkerPool checks_{1};
  absl::Mutex mutex_;
  std::shared_future<std::vector<v1::Diagnosis>> result_ ABSL_GUARDED_BY(mutex_);
  double started_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
