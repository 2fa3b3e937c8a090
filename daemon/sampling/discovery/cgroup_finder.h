#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "collectors/directory.h"
#include "daemon/runtime/events.h"
#include "daemon/sampling/discovery/cgroup_scope.h"
#include "daemon/sampling/discovery/job_scope.h"

namespace jobtop {

// Finds jobs by their cgroups, anywhere below a v1, v2 or hybrid root. So that no user can forge a
// job, the finder enters only directories in which nobody but root, or the daemon's own user, can
// make another.
class CgroupFinder final : public JobFinder {
 public:
  // If several node daemons of a scheduler share this machine, and `node_name` is that of one, the
  // others' jobs are left out. `events` and the layouts must outlive the finder.
  CgroupFinder(Directory root, std::vector<const JobLayout*> layouts, std::string node_name,
               std::shared_ptr<const ProcFs> proc, Events& events);

  std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) override;

 private:
  // A directory that is a job's cgroup, or a branch: one that may come to hold jobs.
  struct Known {
    ino_t inode = 0;
    Events::Watch watch;
    std::weak_ptr<CgroupScope> job;
  };

  // A new directory whose path matches a layout.
  struct Candidate {
    std::string path;
    const JobLayout* layout = nullptr;
    JobName name;
  };

  void Scan(const std::string& path, std::vector<Candidate>& candidates);
  void ScanAllAtNextTick() { last_full_scan_ = -INFINITY; }
  void Recheck(const std::string& path, std::vector<Candidate>& candidates);
  void Examine(const std::string& path, const Directory::Attributes& attributes,
               std::vector<Candidate>& candidates);
  void WatchForChildren(const std::string& path);
  void Forget(const std::string& path);
  void Admit(const Candidate& candidate, double uptime, std::vector<FoundJob>& found);
  std::optional<Hierarchy> HierarchyOf(const std::string& path) const;

  const Directory root_;
  const bool root_is_unified_;
  const std::vector<const JobLayout*> layouts_;
  const std::string node_name_;
  const std::shared_ptr<NodeOomKills> node_kills_;
  Events& events_;

  std::map<std::string, Known> known_;  // By path from the root, which is "".
  std::set<std::string> branches_;      // The known paths that are not jobs.
  std::set<std::string> changed_;       // Branches to list again.
  // The paths of branches and of their children that were made or removed.
  std::set<std::pair<std::string, std::string>> changed_children_;
  // By a key that is the same for a job's cgroups in all hierarchies.
  std::map<std::string, std::weak_ptr<CgroupScope>> scopes_;
  bool own_name_seen_ = false;
  bool warned_ = false;
  std::optional<double> last_full_scan_;
};

}  // namespace jobtop
