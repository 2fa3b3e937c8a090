#pragma once

#include <atomic>
#include <optional>

#include "common/clock.h"
#include "common/config.h"
#include "daemon/archive/archive_writer.h"
#include "daemon/archive/tables/expiry.h"
#include "daemon/records/age_clock.h"

namespace jobtop {

// Deletes the jobs that have reached archive.max_age, once an hour, and logs what it deletes. Not
// thread-safe, except for lag_seconds.
class Expirer {
 public:
  // `writer` and `clock` must outlive this object.
  Expirer(ArchiveWriter& writer, const Clock& clock) : writer_(writer), clock_(clock) {}
  ~Expirer() { EndPass(); }
  Expirer(const Expirer&) = delete;
  Expirer& operator=(const Expirer&) = delete;

  // Does one batch of the work that is due, and returns whether more is left. Call it often.
  bool ExpireSome(const MaxAge& max_age);

  // How much longer than their age jobs are being kept, as AgeClock::LagSeconds says.
  double lag_seconds() const { return lag_seconds_; }

 private:
  absl::Status AdvanceAge();
  absl::Status BeginPass();
  absl::Status Step(Expiry& pass);
  void EndPass();

  ArchiveWriter& writer_;
  const Clock& clock_;
  MaxAge max_age_;
  AgeClock age_clock_;
  double age_uptime_ = 0;   // When the clock is next to be stored.
  double pass_uptime_ = 0;  // When the next pass is due.
  std::optional<Expiry> pass_;
  std::atomic<double> lag_seconds_ = 0;
};

}  // namespace jobtop
