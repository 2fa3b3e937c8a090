#pragma once

#include <cstdint>
#include <optional>

namespace jobtop {

// Decides whether one job has lost exit records. The node loses them for all jobs at once, but a
// job in which no process ended meanwhile has lost nothing. So this looks for traces of unrecorded
// ends.
class ExitLosses {
 public:
  // What a sample has counted. The counters cover the whole job so far.
  struct Counts {
    double uptime = 0;
    uint64_t ended_processes = 0;
    uint64_t waited_faults = 0;  // See ProcessTotals.
    double cpu_seconds_of_processes = 0;
    std::optional<double> cpu_seconds_of_cgroup;
    bool is_current = true;  // Every process that has run was read.
  };

  explicit ExitLosses(double start_uptime)
      : earlier_uptime_(start_uptime),
        last_{.uptime = start_uptime},
        baseline_{.uptime = start_uptime} {}

  // In both of these, `whole_since` is ExitRouter::whole_since().
  void NoteUnrecordedEnd(double start_uptime, double whole_since);
  void AddSample(const Counts& counts, double whole_since);

  void MarkLost() { has_lost_ = true; }
  bool has_lost() const { return has_lost_; }

 private:
  bool HasUnexplainedCpuTime(const Counts& counts) const;

  double earlier_uptime_;  // Of the sample before the last.
  Counts last_;
  Counts baseline_;  // The last current sample that lacked no records.
  bool has_lost_ = false;
};

}  // namespace jobtop
