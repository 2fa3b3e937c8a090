#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "daemon/sampling/profile/process_profile.h"
#include "daemon/sampling/profile/profiler.h"
#include "daemon/sampling/profile/rank_times.h"

namespace jobtop {

// Returns the CPU time of a process, even if the sample has put off reading its files.
ProcessProfile::CpuTimes CpuTimesOf(const TrackedProcess& process);

// A process that has had a sample, or is a rank. It gets its samples from the profiler for as long
// as it exists, and keeps the map of its code up to date.
class ProfiledProcess {
 public:
  // `profiler` must outlive the object. Only CPU time beyond `start` is profiled.
  ProfiledProcess(Profiler& profiler, pid_t pid, const TrackedProcess& process,
                  ProcessProfile::CpuTimes start);
  ~ProfiledProcess() { profiler_.Release(pid_, profile_); }
  ProfiledProcess(const ProfiledProcess&) = delete;
  ProfiledProcess& operator=(const ProfiledProcess&) = delete;

  // Whether `process` is this one, and not a later one with its pid.
  bool Is(const TrackedProcess& process) const { return process.StartUptime() == start_uptime_; }

  // Returns a read of the process's map, if that is worth its cost. ApplyMapRead takes the result,
  // and returns the CPU time that the read took.
  bool WantsMap(const TrackedProcess& process, double uptime) const;
  std::shared_ptr<GuardedReads::Read> MakeMapRead(std::shared_ptr<const ProcFs> proc);
  double ApplyMapRead(double uptime);

  // These return the uses of the CPU time since the last Advance, and add them to the process's
  // rank. Finish is for a process that has gone.
  CpuSplit Advance(const TrackedProcess& process, double uptime, RankTimes& ranks);
  CpuSplit Finish(RankTimes& ranks);

  ProcessProfile& profile() { return profile_; }
  const ProcessProfile& profile() const { return profile_; }

  // These three are as of the last Advance.
  double cpus() const { return cpus_; }
  double seconds_held_back() const { return seconds_held_back_; }
  const std::optional<v1::Rank>& rank() const { return rank_; }

 private:
  struct MapRead;

  void AddToRank(const CpuSplit& seconds, RankTimes& ranks);

  Profiler& profiler_;
  const pid_t pid_;
  const std::optional<double> start_uptime_;
  std::string name_;
  ProcessProfile profile_;
  std::shared_ptr<MapRead> map_read_;
  std::optional<double> map_uptime_;
  std::optional<double> kept_since_uptime_;  // Since when samples have waited for a map.
  std::optional<v1::Rank> rank_;
  CpuSplit before_rank_;  // What was counted before the rank was known.
  double cpus_ = 0;
  double seconds_held_back_ = 0;
};

}  // namespace jobtop
