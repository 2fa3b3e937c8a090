// How the sampler learns of jobs, and of what belongs to each.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <vector>

#include <cmath>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/sampling/processes/exit_router.h"
#include "daemon/sampling/processes/process_group.h"
#include "jobtop/store/checkpoint.pb.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// The extent of one job on this node. No call can be stalled by the job.
class JobScope {
 public:
  // What has happened since it was last asked.
  struct Changes {
    bool grew = false;    // A process or a place was added.
    bool shrank = false;  // A place was removed, so the job may be about to end.
  };

  virtual ~JobScope() = default;

  // Empty places are listed too.
  virtual std::vector<ProcessGroup> ListGroups() = 0;

  // Places that have been made since the last call, even those that no listing has seen.
  virtual std::vector<Place> TakeNewPlaces() { return {}; }

  // Counters cover the whole stay, and never fall. A field is empty if it cannot be read now.
  // `may_be_last` asks for what a later reading would otherwise catch up on.
  virtual CgroupReading ReadTotals(bool /*may_be_last*/) { return {}; }

  // A cheap look at its memory cgroup. Empty unless that may have changed since it was last read.
  virtual std::optional<CgroupMemory> PollMemory() { return std::nullopt; }

  // About how many files it has read since the last call, besides a fixed few.
  virtual size_t TakeExtraReads() { return 0; }

  // Restore is true if this is the stay that was saved. It comes before any reading.
  virtual void Save(store::Scope& /*saved*/) const {}
  virtual bool Restore(const store::Scope& /*saved*/) { return false; }

  virtual bool has_cgroups() const { return false; }

  virtual Changes TakeChanges() { return {}; }

  // True once the scheduler has begun to remove the job, and once it has finished.
  virtual bool ending() const { return false; }
  virtual bool ended() const { return false; }

  // A moment by which it had ended, if it is known to have done so before that was noticed.
  virtual double latest_end_uptime() const { return INFINITY; }
};

struct FoundJob {
  const JobLayout* layout = nullptr;
  JobName name;
  std::shared_ptr<JobScope> scope;
  bool start_seen = true;              // False if it was there before the finder was.
  std::optional<double> start_uptime;  // If it was found a little late.
};

class JobFinder {
 public:
  virtual ~JobFinder() = default;

  // The jobs that have appeared since the last call. It is cheap if no event has come.
  virtual std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) = 0;

  // Makes the next call look for what no event tells of.
  virtual void ScanAtNextCall() {}

  // When it wants another call.
  virtual double due_uptime() const { return INFINITY; }

  // `exits` must outlive its use.
  virtual void UseExits(ExitRouter* /*exits*/) {}

  // Tells it that this scheduler has just made a cgroup for a job.
  virtual void NoteCgroupOf(const JobLayout& /*layout*/) {}
};

}  // namespace jobtop
