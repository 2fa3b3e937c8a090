#pragma once

#include <cstdint>
#include <optional>

#include "collectors/procfs/proc_files.h"

namespace jobtop {

// CPU time, page faults and I/O, as a process counts them.
struct Work {
  double cpu_seconds = 0;
  uint64_t faults = 0;
  ProcIo io;
  double run_queue_seconds = 0;  // A parent never inherits this.

  Work& operator+=(const Work& other);
};

// The counters of one process that the kernel adds its children's to when it waits for them: its
// I/O, and its children's CPU time and faults. What was counted for a child must not count again.
class InheritedCounters {
 public:
  InheritedCounters() = default;
  // Carries on from what last() and Expected() gave.
  InheritedCounters(const Work& last, const Work& expected) : last_(last) { Expect(expected); }

  // Takes a new reading, and returns the work in it that has not been counted anywhere yet.
  Work Advance(const ProcStat& stat, const std::optional<ProcIo>& io);

  // Whether that reading may hold a child's I/O.
  bool may_have_waited() const { return may_have_waited_; }

  // Says that a child has gone, of whose work `counted` was counted. If this process turns out not
  // to have waited for it, nothing is taken off.
  void Expect(const Work& counted);

  // Whether it needs another reading to settle that.
  bool expecting() const { return readings_left_ > 0; }

  // Says that this much of its own I/O, which no reading has shown yet, was counted.
  void CountAhead(const ProcIo& io) { last_ += {.io = io}; }

  // Together, what was counted for it and its children, should its own parent wait for it now.
  const Work& last() const { return last_; }
  Work Expected() const;

 private:
  Work last_;
  Work expected_;
  Work
      overdue_;  // Expected before the last reading, which may have been from just before the wait.
  bool waited_before_ = false;
  bool may_have_waited_ = false;
  int readings_left_ = 0;
};

}  // namespace jobtop
