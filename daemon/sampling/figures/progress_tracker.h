#pragma once

#include <cstdint>
#include <optional>

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Notes when a job uses a CPU and when it writes, from the counters of each sample.
//
// A job that hangs often wakes once more when it is killed, to print an error and run its epilogue.
// So activity that ends an unusually long silence counts only once the job has kept it up, or has
// lived on for longer than a scheduler takes to kill it.
class ProgressTracker {
 public:
  // `start_time` is when the job started, and `time` is when `usage` was read. Both are wall-clock
  // times.
  void Observe(double start_time, double time, const v1::Usage& usage);

  v1::Progress progress() const;

  // Carries on from the part in an earlier daemon's checkpoint.
  void Restore(const v1::Part& part);

 private:
  struct Record {
    std::optional<double> first_time;
    std::optional<double> last_time;
    uint64_t intervals = 0;
    double longest_pause_seconds = 0;
  };

  // The times of one kind of activity.
  class Series {
   public:
    Series() = default;
    explicit Series(const Record& record) : confirmed_(record), all_(record) {}

    void Observe(double start_time, double time, bool is_active);
    const Record& confirmed() const { return confirmed_; }

   private:
    Record confirmed_;
    Record all_;
    std::optional<double> woke_time_;  // Set while `all_` holds activity that is not confirmed.
    double counted_time_ = 0;          // When `intervals` last rose.
  };

  Series cpu_;
  Series writes_;
  std::optional<double> cpu_time_;  // When the job had used `cpu_seconds_`.
  double cpu_seconds_ = 0;
  uint64_t written_bytes_ = 0;
};

}  // namespace jobtop
