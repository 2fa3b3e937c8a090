#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// One moment on two clocks, in seconds.
struct Instant {
  // Time since the Unix epoch. The wall clock can be stepped, so never subtract two wall times.
  double wall = 0;
  // Time since boot, which only goes forward. Process start times are on the same clock.
  double uptime = 0;

  static Instant Now();
};

// Seconds since boot, including any time for which the machine was suspended (CLOCK_BOOTTIME).
double Uptime();

// The CPU time of all threads of this process, and that of the calling thread alone.
double OwnCpuSeconds();
double ThreadCpuSeconds();

// The source of time for a class that has timers. Programs pass Clock::Real(), and tests pass the
// FakeClock of tests/support/fake_clock.h. Thread-safe.
class Clock {
 public:
  // The system's clocks. The object is never destroyed.
  static Clock& Real();

  virtual ~Clock() = default;

  virtual Instant Now() const = 0;
  virtual double Uptime() const = 0;

  // Releases `mutex` until `condition` holds or Uptime() reaches `deadline_uptime`, which may be
  // infinite. Returns whether the condition holds.
  //
  // Use this in place of Mutex::AwaitWithTimeout. Abseil 20220623 times its waits by the wall
  // clock, so setting that clock back by an hour would make them an hour longer.
  virtual bool Await(absl::Mutex& mutex, const absl::Condition& condition, double deadline_uptime)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) = 0;
};

}  // namespace jobtop
