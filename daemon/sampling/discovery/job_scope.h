// The interfaces through which the sampler learns of jobs, and of what belongs to each.
#pragma once

#include <sys/types.h>

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/sampling/processes/exit_router.h"
#include "daemon/sampling/processes/process_group.h"
#include "jobtop/store/checkpoint.pb.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// The extent of one job on this node: its cgroups, or else a list of its processes. The job cannot
// stall any call.
class JobScope {
 public:
  // What has happened since the last TakeChanges.
  struct Changes {
    bool grew = false;              // A process or a place was added.
    bool shrank = false;            // A place was removed, so the job may be about to end.
    bool lost_cpu_counter = false;  // That place was the cgroup that counted the job's CPU time.
  };

  virtual ~JobScope() = default;

  // Lists the job's processes by place. Empty places are listed too.
  virtual std::vector<ProcessGroup> ListGroups() = 0;

  // Returns the places that were made since the last call, even those that no listing has seen.
  virtual std::vector<Place> TakeNewPlaces() { return {}; }

  // Reads the job's cgroups. The counters cover the whole part, and never fall. A field is empty if
  // it cannot be read now. With `may_be_last`, the scope also reads what a later reading would
  // otherwise catch up on.
  virtual CgroupReading ReadTotals(bool /*may_be_last*/) { return {}; }

  // Polls the job's memory cgroup cheaply. Returns nothing unless the memory may have changed since
  // it was last read.
  virtual std::optional<CgroupMemory> PollMemory() { return std::nullopt; }

  // Returns about how many files the scope has read since the last call, besides a fixed few.
  virtual size_t TakeExtraReads() { return 0; }

  // Restore returns true if this scope is the one that was saved. Call it before any reading.
  virtual void Save(store::Scope& /*saved*/) const {}
  virtual bool Restore(const store::Scope& /*saved*/) { return false; }

  virtual bool has_cgroups() const { return false; }

  // The listener is called whenever there are new changes, and when the scope ends.
  void set_listener(std::function<void()> listener) { listener_ = std::move(listener); }
  Changes TakeChanges() { return std::exchange(changes_, {}); }

  // ending() is true once the scheduler has begun to remove the job, and ended() once it has
  // finished.
  virtual bool ending() const { return false; }
  virtual bool ended() const { return false; }

  // A moment by which the job had ended, if it is known to have done so before that was noticed.
  double latest_end_uptime() const { return latest_end_uptime_; }

  // Says that this scope has ended, and that the job's next attempt started at that time.
  void NoteNextAttempt(double start_uptime) {
    // This gap keeps the parts of two attempts from overlapping, though each converts uptimes to
    // wall times on its own.
    constexpr double kApartSeconds = 0.001;
    latest_end_uptime_ = start_uptime - kApartSeconds;
  }

 protected:
  void Report(Changes changes) {
    changes_.grew |= changes.grew;
    changes_.shrank |= changes.shrank;
    changes_.lost_cpu_counter |= changes.lost_cpu_counter;
    NotifyListener();
  }
  void NotifyListener() const {
    if (listener_) listener_();
  }

 private:
  Changes changes_;
  double latest_end_uptime_ = INFINITY;
  std::function<void()> listener_;
};

struct FoundJob {
  const JobLayout* layout = nullptr;
  JobName name;
  std::shared_ptr<JobScope> scope;
  bool start_seen = true;              // False if the job was there before the finder was.
  std::optional<double> start_uptime;  // Set if the job was found a little after it started.
};

// Finds new jobs in one way. Only the sampling thread may use a finder.
class JobFinder {
 public:
  virtual ~JobFinder() = default;

  // Returns the jobs that have appeared since the last call. The call is cheap if no event has
  // come.
  virtual std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) = 0;

  // Makes the next FindNewJobs search for jobs that no event announces.
  virtual void ScanAtNextCall() {}

  // When the finder wants FindNewJobs to be called again. Infinite means never.
  virtual double due_uptime() const { return INFINITY; }

  // Lends the finder the router of exit records, which must outlive its use.
  virtual void UseExits(ExitRouter* /*exits*/) {}

  // Tells the finder that this scheduler has just made a cgroup for a job.
  virtual void NoteCgroupOf(const JobLayout& /*layout*/) {}
};

}  // namespace jobtop
