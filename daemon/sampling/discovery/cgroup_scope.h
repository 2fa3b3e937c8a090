#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/runtime/events.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/discovery/node_oom_kills.h"

namespace jobtop {

// The scope of a job that has cgroups: one tree on cgroup v2, and one in each hierarchy on v1. The
// scope ends when its last tree is removed.
class CgroupScope final : public JobScope {
 public:
  CgroupScope(const JobLayout& layout, std::shared_ptr<NodeOomKills> node_kills, Events& events);

  // CgroupFinder calls these. `key` is the tree's path from the cgroup root.
  void AddTree(const std::string& key, Hierarchy hierarchy, Directory directory);
  void RemoveTree(const std::string& key);

  std::vector<ProcessGroup> ListGroups() override;
  std::vector<Place> TakeNewPlaces() override;
  CgroupReading ReadTotals(bool may_be_last) override;
  std::optional<CgroupMemory> PollMemory() override;
  size_t TakeExtraReads() override { return std::exchange(extra_reads_, 0); }
  void Save(store::Scope& saved) const override;
  bool Restore(const store::Scope& saved) override;
  bool has_cgroups() const override { return true; }
  bool ending() const override { return ending_; }
  bool ended() const override { return trees_.empty(); }

 private:
  // The job's own cgroup, or one below it.
  struct Subgroup {
    ino_t inode = 0;
    std::shared_ptr<const Place> place;
    Events::Watch watch;
    std::vector<pid_t> pids;  // As of the last time that they could be read.
    uint64_t oom_kills = 0;   // Only cgroup v1 sets this.
    uint64_t faults = 0;      // The page faults that were counted in or below this cgroup.
  };
  using Subgroups = std::map<std::string, Subgroup>;  // By path from the job's cgroup.

  struct Tree {
    std::string key;
    ino_t inode = 0;
    CgroupReader reader;
    Subgroups subgroups;
    bool subgroups_changed = true;
    bool has_memory = false;
    CgroupReading counters;  // The last value of each counter that could be read.
  };

  void UpdateSubgroups(Tree& tree);
  void Walk(Tree& tree, const std::string& path, ino_t inode, Subgroups& old);
  bool WantsWatch(const Tree& tree, size_t depth) const;
  Events::Watch WatchSubgroup(Tree& tree, const std::string& path);
  void NoteNewChild(absl::string_view name);
  void CountOomKillsV1(Tree& tree, bool may_be_last);
  CgroupReading ReadTree(Tree& tree, bool may_be_last);
  void CorrectStaleLevels(Tree& tree, bool may_be_last, CgroupMemory& memory);
  std::optional<MemoryLevels> SumLeaves(Tree& tree);

  const JobLayout& layout_;
  const std::shared_ptr<NodeOomKills> node_kills_;
  Events& events_;
  std::list<Tree> trees_;  // The trees that list processes best come first.
  CgroupReading retired_;  // The counters of trees that were removed or reset.
  std::optional<uint64_t> oom_kills_v1_;
  std::optional<uint64_t> node_oom_kills_;
  std::optional<CgroupMemory> last_memory_;
  std::set<std::string> new_children_;  // New cgroups directly below the job's.
  uint64_t leaf_faults_ = 0;
  size_t extra_reads_ = 0;
  size_t cpu_count_;  // The size of the job's cpuset, or else of the node.
  bool ending_ = false;
};

}  // namespace jobtop
