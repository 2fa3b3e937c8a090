#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "collectors/procfs/proc_files.h"

namespace jobtop {

// CPU time and I/O, as a process counts them.
struct Work {
  double cpu_seconds = 0;
  ProcIo io;

  Work& operator+=(const Work& other);
};

// The counters of one process that the kernel adds its children's to when it waits for them: its
// I/O, and its children's CPU time. What was already counted for a child must not count again.
class InheritedCounters {
 public:
  // Takes a new reading, and returns the work in it that has not been counted anywhere yet.
  Work Advance(const ProcStat& stat, const std::optional<ProcIo>& io);

  // Says that a child has gone, of whose work `counted` was counted. If this process turns out not
  // to have waited for it, nothing is taken off.
  void Expect(const Work& counted);

  // Whether it needs another reading to settle that.
  bool expecting() const { return readings_left_ > 0; }

  // What was counted for it and its children, should its own parent wait for it now.
  Work Counted() const;

 private:
  Work last_;
  Work expected_;
  uint64_t waited_faults_ = 0;
  bool waited_before_ = false;
  int readings_left_ = 0;
};

}  // namespace jobtop
