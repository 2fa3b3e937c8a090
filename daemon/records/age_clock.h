#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/clock.h"
#include "jobtop/store/records.pb.h"

namespace jobtop {

// Says which records have reached an age, without trusting the wall clock. A record is old only if
// the wall clock says so, and the time for which daemons have run on the database agrees. So a
// clock that jumps ahead, even while no daemon runs, makes nothing old. The price is that records
// outlive their age by the time for which no daemon ran. Not thread-safe.
class AgeClock {
 public:
  // The state for a database that has none yet, and was last in use at `wall_time`.
  static std::string StateAt(double wall_time);

  // Takes the state that the database holds, which is empty at first, and returns the one to store
  // in its place. Daemons that share a database must do that in one transaction. A state that is
  // never stored only makes records live longer.
  std::string Advance(absl::string_view stored, Instant now);

  // The records that ended before this time had reached `age_seconds` at the last Advance.
  double OldestKeptTime(double age_seconds) const;

  // How much longer than `age_seconds` records are being kept, because the wall clock has gained on
  // the running time.
  double LagSeconds(double age_seconds) const {
    return now_.wall - age_seconds - OldestKeptTime(age_seconds);
  }

 private:
  void AddMark(double offset_seconds);

  store::ClockMarks state_;
  Instant now_;
  bool has_advanced_ = false;
  std::optional<double> behind_since_uptime_;
};

}  // namespace jobtop
