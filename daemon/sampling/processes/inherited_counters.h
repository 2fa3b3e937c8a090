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
  bool operator==(const Work&) const = default;
};

// The counters of one process to which the kernel adds a child's when the process waits for it
// (kernel/exit.c): its I/O, and its children's CPU time and faults. What was counted for the child
// must not count again in the parent.
class InheritedCounters {
 public:
  InheritedCounters() = default;
  // Carries on from what last() and Expected() returned.
  InheritedCounters(const Work& last, const Work& expected) : last_(last) { Expect(expected); }

  // Takes a new reading, and returns the work in it that has not been counted anywhere yet.
  Work Advance(const ProcStat& stat, const std::optional<ProcIo>& io);

  // Whether the last reading may hold a child's I/O.
  bool may_have_waited() const { return may_have_waited_; }

  // Says that a child has gone, and that `counted` of its work was counted. If this process turns
  // out not to have waited for the child, nothing is taken off.
  void Expect(const Work& counted);

  // Whether another reading is needed to see if the process has waited for such a child.
  bool expecting() const { return readings_left_ > 0; }

  // Says that this much of the process's own I/O, which no reading has shown yet, was counted.
  void CountAhead(const ProcIo& io) { last_ += {.io = io}; }

  // The sum of these two is what was counted for the process and its children, should its own
  // parent wait for it now.
  const Work& last() const { return last_; }
  Work Expected() const;

 private:
  Work last_;
  Work expected_;
  // What was expected before the last reading, which may have been taken just before the wait.
  Work overdue_;
  bool waited_before_ = false;
  bool may_have_waited_ = false;
  int readings_left_ = 0;
};

}  // namespace jobtop
