#pragma once

#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/config.h"
#include "common/current.h"
#include "daemon/archive/archive_writer.h"
#include "daemon/archive/expirer.h"
#include "daemon/archive/tables/stored_jobs.h"

namespace jobtop {

// The archive's own thread. It indexes what nodes push, closes the parts of nodes that have fallen
// silent, and deletes the jobs that have reached archive.max_age. Thread-safe.
class Maintainer {
 public:
  // All three must outlive the maintainer.
  Maintainer(ArchiveWriter& writer, const Current<const Config>& config, Clock& clock);
  ~Maintainer();
  Maintainer(const Maintainer&) = delete;
  Maintainer& operator=(const Maintainer&) = delete;

  // Waits until all that has been pushed is indexed, but for no longer than `most_seconds`.
  void CatchUp(double most_seconds);

  double expiry_lag_seconds() const { return expirer_.lag_seconds(); }

 private:
  void KeepMaintaining() ABSL_LOCKS_EXCLUDED(mutex_);

  // Indexes one batch of jobs, and returns whether more are left.
  bool IndexSome(const Config& config, double wait_seconds);

  void CloseSilent(const Config::Archive& config);

  ArchiveWriter& writer_;
  const Current<const Config>& config_;
  Clock& clock_;

  // Only the thread uses these.
  Expirer expirer_;
  size_t batch_jobs_ = StoredJobs::kJobsAtOnce;  // It shrinks while the jobs are large.
  size_t careful_jobs_ = 0;    // This many jobs are indexed one by one, to find a damaged page.
  double silence_uptime_ = 0;  // When to look for silent nodes again.
  bool has_renewed_tries_ = false;

  absl::Mutex mutex_;
  uint64_t asked_ ABSL_GUARDED_BY(mutex_) = 0;  // These two count calls of CatchUp.
  uint64_t served_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

// Logs the jobs that have newly been found damaged.
void LogDamage(const DamagedJobs& jobs);

}  // namespace jobtop
