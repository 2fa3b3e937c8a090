// Tells mapped files that a job keeps going back to from those that it streams through.
#pragma once

#include <cstdint>
#include <optional>

namespace jobtop {

// The kernel does not say which mapped pages a process has touched again, unless it is asked to
// forget which it has touched, and that could cost the job its cache. So this class goes by growth.
// A job that streams brings in new pages in step with its CPU time, while a job that goes back to
// its files brings in ever fewer.
class MappedReuse {
 public:
  struct Sample {
    uint64_t mapped_bytes = 0;
    double cpu_seconds = 0;      // The job's total.
    uint64_t fetched_bytes = 0;  // The job's total from storage, other than through read calls.
  };

  // Takes each sample in turn, and returns how many of its mapped bytes the job needs.
  uint64_t Add(const Sample& sample);

  // Carries on with a job that was known to need this much.
  void Restore(uint64_t reused_bytes) { reused_bytes_ = reused_bytes; }

 private:
  struct Point {
    double cpu_seconds = 0;
    uint64_t new_bytes = 0;
  };

  // A period in which more is mapped than the job is known to go back to.
  struct Growth {
    Sample start;
    uint64_t most_bytes = 0;
    Point latest;     // Counted from `start`.
    Point long_mark;  // Where the long and the short span began that will be judged next.
    Point short_mark;
  };

  uint64_t KnownBytes() const;

  // Whether the rate of new bytes since `mark` has fallen to `share` of the rate before it. The
  // function judges, and moves the mark, only once the CPU time has grown by `age_factor`.
  static bool HasSlowed(Point now, double age_factor, double share, Point& mark);
  static Point Extend(const Sample& sample, Growth& growth);

  std::optional<Sample> last_;
  std::optional<Growth> growth_;
  uint64_t reused_bytes_ = 0;
};

}  // namespace jobtop
