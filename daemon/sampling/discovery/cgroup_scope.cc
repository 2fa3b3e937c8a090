#include "daemon/sampling/discovery/cgroup_scope.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "daemon/sampling/discovery/cgroup_readings.h"

namespace jobtop {
namespace {

// A job's owner can make cgroups within it, so these bound the work that one job can cause.
constexpr size_t kMaxSubgroups = 2048;
constexpr size_t kMaxSubgroupDepth = 12;

// All of root's programs share as few as 8,192 inotify watches. Once the daemon has half of those,
// only the first few cgroups of a tree get one, so that no job can leave its neighbours without.
constexpr size_t kPlentyOfWatches = 4096;
constexpr size_t kFewWatchesOfTree = 8;

// Schedulers track processes with the freezer, and other hierarchies can lack some.
int MembershipRank(const Hierarchy& hierarchy) {
  if (hierarchy.freezer) return 0;
  if (hierarchy.unified) return 1;
  if (hierarchy.cpuacct) return 2;
  return hierarchy.memory ? 3 : 4;
}

}  // namespace

CgroupScope::CgroupScope(const JobLayout& layout, std::shared_ptr<NodeOomKills> node_kills,
                         Events& events)
    : layout_(layout),
      node_kills_(std::move(node_kills)),
      events_(events),
      cpu_count_(static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN))) {}

void CgroupScope::AddTree(const std::string& key, Hierarchy hierarchy, Directory directory) {
  const auto after = std::ranges::find_if(trees_, [&hierarchy](const Tree& tree) {
    return MembershipRank(tree.reader.hierarchy()) > MembershipRank(hierarchy);
  });
  const ino_t inode = directory.Stat("").value_or(Directory::Attributes()).inode;
  trees_.insert(
      after,
      Tree{.key = key, .inode = inode, .reader = CgroupReader(hierarchy, std::move(directory))});
  for (Tree& tree : trees_) tree.subgroups_changed = true;  // Another may now be the first.
  Report({.grew = true});
  ending_ = false;
}

void CgroupScope::RemoveTree(const std::string& key) {
  const auto tree = std::ranges::find(trees_, key, &Tree::key);
  if (tree == trees_.end()) return;
  const CgroupReading counters = std::move(tree->counters);
  const Hierarchy hierarchy = tree->reader.hierarchy();
  trees_.erase(tree);
  for (Tree& other : trees_) other.subgroups_changed = true;
  // A hierarchy that is mounted twice must count once.
  if (std::ranges::none_of(trees_,
                           [&](const Tree& t) { return t.reader.hierarchy() == hierarchy; })) {
    AddCounters(counters, /*create=*/true, retired_);
  }
  Report({.shrank = true, .lost_cpu_counter = counters.cpu.has_value()});
  ending_ = true;
}

void CgroupScope::UpdateSubgroups(Tree& tree) {
  if (!std::exchange(tree.subgroups_changed, false)) return;
  Subgroups old = std::exchange(tree.subgroups, {});
  Walk(tree, "", 0, old);
}

void CgroupScope::Walk(Tree& tree, const std::string& path, ino_t inode, Subgroups& old) {
  const std::vector<absl::string_view> components = absl::StrSplit(path, '/', absl::SkipEmpty());
  Subgroup& subgroup = tree.subgroups[path];
  if (const auto before = old.find(path); before != old.end() && before->second.inode == inode) {
    subgroup = std::move(before->second);
  } else {
    subgroup.inode = inode;
    subgroup.place = std::make_shared<const Place>(layout_.PlaceOf(components));
    if (components.size() == 1) NoteNewChild(path);
  }
  if (!WantsWatch(tree, components.size())) {
    subgroup.watch = nullptr;
    if (path.empty()) tree.subgroups_changed = true;
  } else if (subgroup.watch == nullptr) {
    subgroup.watch = WatchSubgroup(tree, path);
    if (subgroup.watch == nullptr) tree.subgroups_changed = true;
  }
  if (components.size() == kMaxSubgroupDepth) return;

  const auto children = tree.reader.directory().Subdirectories(path);
  if (!children.ok()) {
    if (IsGone(children.status())) return;
    tree.subgroups_changed = true;
    return tree.subgroups.merge(old);
  }
  for (const Directory::Entry& child : *children) {
    if (tree.subgroups.size() == kMaxSubgroups) return;
    Walk(tree, absl::StrCat(path, path.empty() ? "" : "/", child.name), child.inode, old);
  }
}

// On cgroup v1, every hierarchy repeats the same news. So only the tree that lists the processes is
// watched in full. The memory tree is watched down to its steps, whose tasks have OOM kills to
// read. Without pidfds, the removal of a task's CPU cgroup is the last warning before the job's
// goes.
bool CgroupScope::WantsWatch(const Tree& tree, size_t depth) const {
  const Hierarchy& hierarchy = tree.reader.hierarchy();
  return &tree == &trees_.front() || hierarchy.unified || (hierarchy.memory && depth <= 1) ||
         (hierarchy.cpuacct && !events_.can_watch_exits());
}

Events::Watch CgroupScope::WatchSubgroup(Tree& tree, const std::string& path) {
  if (tree.subgroups.size() > kFewWatchesOfTree &&
      events_.directory_watch_count() >= kPlentyOfWatches)
    return nullptr;
  return events_.OnChange(
      absl::StrCat(tree.reader.directory().path(), "/", path),
      IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY,
      [this, &tree, is_top = path.empty()](uint32_t mask, absl::string_view name) {
        if ((mask & (IN_ISDIR | IN_Q_OVERFLOW)) != 0) {
          tree.subgroups_changed = true;
          if (is_top && (mask & IN_CREATE) != 0) NoteNewChild(name);
          Report({.grew = (mask & (IN_CREATE | IN_Q_OVERFLOW)) != 0,
                  .shrank = (mask & IN_CREATE) == 0});
        } else if ((mask & IN_MODIFY) != 0 && (name == "cgroup.procs" || name == "tasks")) {
          Report({.grew = true});
        } else if (name == "cgroup.events") {
          Report({.shrank = true});  // The cgroup has become empty, or has ceased to be.
        }
      });
}

void CgroupScope::NoteNewChild(absl::string_view name) {
  if (new_children_.size() < kMaxSubgroups) new_children_.emplace(name);
}

std::vector<Place> CgroupScope::TakeNewPlaces() {
  std::vector<Place> places;
  for (const std::string& name : std::exchange(new_children_, {}))
    places.push_back(layout_.PlaceOf({name}));
  return places;
}

std::vector<ProcessGroup> CgroupScope::ListGroups() {
  std::vector<ProcessGroup> groups;
  bool found_processes = false;
  for (Tree& tree : trees_) {
    if (!found_processes || WantsWatch(tree, 0)) UpdateSubgroups(tree);
    if (found_processes) continue;
    for (auto& [path, subgroup] : tree.subgroups) {
      if (auto pids = tree.reader.ReadPids(path)) subgroup.pids = *std::move(pids);
      groups.push_back({.place = subgroup.place, .pids = subgroup.pids});
      found_processes = found_processes || !groups.back().pids.empty();
    }
  }
  return groups;
}

void CgroupScope::CountOomKillsV1(Tree& tree, bool may_be_last) {
  // Kills are rare, so one read of the node's count usually saves a read in every subgroup.
  if (may_be_last) node_kills_->Expire();
  const std::optional<uint64_t> node_kills = node_kills_->Get();
  if (oom_kills_v1_ && node_kills && node_kills == node_oom_kills_) return;
  node_oom_kills_ = node_kills;
  tree.subgroups_changed = true;  // The deeper cgroups are not watched.
  UpdateSubgroups(tree);
  for (auto& [path, subgroup] : tree.subgroups) {
    const std::optional<uint64_t> kills = tree.reader.ReadLocalOomKills(path);
    if (!kills || *kills < subgroup.oom_kills) continue;
    oom_kills_v1_ = oom_kills_v1_.value_or(0) + *kills - std::exchange(subgroup.oom_kills, *kills);
  }
}

std::optional<MemoryLevels> CgroupScope::SumLeaves(Tree& tree) {
  UpdateSubgroups(tree);
  std::optional<MemoryLevels> sum;
  for (auto& [path, subgroup] : tree.subgroups) {
    const auto below = tree.subgroups.lower_bound(path + "/");
    if (path.empty() || (below != tree.subgroups.end() && below->first.starts_with(path + "/"))) {
      continue;
    }
    extra_reads_ += 2;
    const std::optional<MemoryLevels> levels = tree.reader.ReadLevels(path);
    if (!levels) continue;
    // A cgroup's count includes those of the cgroups that were below it before it became a leaf.
    const uint64_t new_faults = Excess(levels->faults, subgroup.faults);
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/', end - 1)) {
      const auto holder = tree.subgroups.find(path.substr(0, end));
      if (holder != tree.subgroups.end()) holder->second.faults += new_faults;
    }
    leaf_faults_ += new_faults;
    if (!sum) sum.emplace();
    sum->used_bytes += levels->used_bytes;
    sum->tmpfs_bytes += levels->tmpfs_bytes;
    sum->cache_bytes = sum->cache_bytes.value_or(0) + levels->cache_bytes.value_or(0);
    sum->kernel_bytes += levels->kernel_bytes;
    sum->lazy_free_bytes += levels->lazy_free_bytes;
  }
  return sum;
}

void CgroupScope::CorrectStaleLevels(Tree& tree, bool may_be_last, CgroupMemory& memory) {
  // memory.stat can lag by 2 s. That normally shows because the charge has moved, but at the limit
  // the charge stays flat, and a stale count of faults never shows in it. So at the limit, and in
  // what may be the last reading, the leaves are read anyway if they are few.
  constexpr size_t kFewSubgroups = 32;
  memory.cpu_count = cpu_count_;
  const bool cannot_tell =
      may_be_last || IsAtLimit(memory) || (last_memory_ && IsAtLimit(*last_memory_));
  if (IsStale(memory) || (cannot_tell && tree.subgroups.size() <= kFewSubgroups)) {
    const std::optional<MemoryLevels> leaves = SumLeaves(tree);
    // The charge is read again, so that memory that was freed while the leaves were being read does
    // not seem to be missing from them.
    if (const std::optional<uint64_t> later = tree.reader.ReadCharge().bytes) {
      memory.charge.bytes = std::min(memory.charge.bytes, later);
    }
    CorrectLevels(leaves, memory);
  }
  memory.levels.unattributed_bytes = UnattributedBytes(memory);
  memory.levels.faults = std::max(memory.levels.faults, leaf_faults_);
  tree.has_memory = true;
  last_memory_ = memory;
}

std::optional<CgroupMemory> CgroupScope::PollMemory() {
  const auto tree = std::ranges::find_if(trees_, &Tree::has_memory);
  if (tree == trees_.end() || !last_memory_ ||
      !MayHaveMoved(*last_memory_, tree->reader.ReadCharge())) {
    return std::nullopt;
  }
  extra_reads_ += 6;
  std::optional<CgroupMemory> memory = tree->reader.ReadMemory();
  if (memory) CorrectStaleLevels(*tree, /*may_be_last=*/false, *memory);
  return memory;
}

CgroupReading CgroupScope::ReadTree(Tree& tree, bool may_be_last) {
  CgroupReading reading = tree.reader.Read();
  if (!reading.cpus.empty()) cpu_count_ = reading.cpus.size();
  if (reading.memory) CorrectStaleLevels(tree, may_be_last, *reading.memory);
  if (reading.cpu && tree.counters.cpu && reading.cpu->seconds < tree.counters.cpu->seconds) {
    // Root has reset the counter.
    AddCounters({.cpu = tree.counters.cpu}, /*create=*/true, retired_);
  }
  Overlay(reading, tree.counters);
  return reading;
}

CgroupReading CgroupScope::ReadTotals(bool may_be_last) {
  CgroupReading totals;
  for (Tree& tree : trees_) Overlay(ReadTree(tree, may_be_last), totals);
  AddCounters(retired_, /*create=*/false, totals);
  const auto memory_v1 =
      std::ranges::find_if(trees_, [](const Tree& tree) { return tree.reader.hierarchy().memory; });
  if (memory_v1 != trees_.end()) CountOomKillsV1(*memory_v1, may_be_last);
  if (oom_kills_v1_) totals.oom_kills = oom_kills_v1_;
  return totals;
}

void CgroupScope::Save(store::Scope& saved) const {
  *saved.mutable_banked() = SavedCounters(retired_);
  if (oom_kills_v1_) saved.set_oom_kills_v1(*oom_kills_v1_);
  for (const Tree& tree : trees_) {
    store::Scope::Tree& entry = *saved.add_trees();
    entry.set_path(tree.key);
    entry.set_inode(tree.inode);
    *entry.mutable_counters() = SavedCounters(tree.counters);
    for (const auto& [path, subgroup] : tree.subgroups) {
      if (subgroup.oom_kills > 0) {
        (*saved.mutable_oom_kills_of_inode())[subgroup.inode] = subgroup.oom_kills;
      }
    }
  }
}

bool CgroupScope::Restore(const store::Scope& saved) {
  std::map<const store::Scope::Tree*, Tree*> same;
  for (const store::Scope::Tree& entry : saved.trees()) {
    const auto tree = std::ranges::find(trees_, entry.path(), &Tree::key);
    if (tree == trees_.end() || tree->inode != entry.inode()) continue;
    // Some kernels give a new cgroup the inode number of a removed one.
    const std::optional<CpuTime> cpu = tree->reader.Read().cpu;
    if (cpu && cpu->seconds < entry.counters().cpu_seconds()) return false;
    same[&entry] = &*tree;
  }
  if (same.empty()) return false;

  retired_ = RestoredCounters(saved.banked());
  if (saved.has_oom_kills_v1()) oom_kills_v1_ = saved.oom_kills_v1();
  for (const store::Scope::Tree& entry : saved.trees()) {
    if (!same.contains(&entry)) {
      AddCounters(RestoredCounters(entry.counters()), /*create=*/true, retired_);
      continue;
    }
    Tree& tree = *same[&entry];
    tree.counters = RestoredCounters(entry.counters());
    UpdateSubgroups(tree);
    for (auto& [path, subgroup] : tree.subgroups) {
      const auto kills = saved.oom_kills_of_inode().find(subgroup.inode);
      if (kills != saved.oom_kills_of_inode().end()) subgroup.oom_kills = kills->second;
    }
  }
  return true;
}

}  // namespace jobtop
