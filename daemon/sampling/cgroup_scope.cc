#include "daemon/sampling/cgroup_scope.h"

#include <sys/inotify.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

// A job's owner can make cgroups within it, so these bound the work that one job can cause.
constexpr size_t kMaxSubgroups = 2048;
constexpr size_t kMaxSubgroupDepth = 12;

// Schedulers track processes with the freezer, and other hierarchies can lack some.
int MembershipRank(const Hierarchy& hierarchy) {
  if (hierarchy.freezer) return 0;
  if (hierarchy.unified) return 1;
  if (hierarchy.cpuacct) return 2;
  return hierarchy.memory ? 3 : 4;
}

// Calls `visit` with each counter of two readings, but for CPU time.
template <typename Visitor>
void ForEachCounter(const CgroupReading& from, CgroupReading& to, Visitor visit) {
  visit(from.throttled_seconds, to.throttled_seconds);
  visit(from.oom_kills, to.oom_kills);
  visit(from.cpu_wait_seconds, to.cpu_wait_seconds);
  visit(from.memory_wait_seconds, to.memory_wait_seconds);
  visit(from.io_wait_seconds, to.io_wait_seconds);
}

// Adds to the counters that `total` has and, if `create`, to the others too.
void AddCounters(const CgroupReading& addend, bool create, CgroupReading& total) {
  ForEachCounter(addend, total, [create](const auto& from, auto& to) {
    if (from && (to || create)) to = to.value_or(0) + *from;
  });
  if (!addend.cpu || (!total.cpu && !create)) return;
  const CpuTime other = total.cpu.value_or(CpuTime());
  total.cpu = CpuTime{.seconds = other.seconds + addend.cpu->seconds};
  const std::optional<double> share = addend.cpu->user_share;
  if ((share || other.user_share) && total.cpu->seconds > 0) {
    total.cpu->user_share = (addend.cpu->seconds * share.value_or(other.user_share.value_or(0)) +
                             other.seconds * other.user_share.value_or(share.value_or(0))) /
                            total.cpu->seconds;
  }
}

// Copies the fields that are known.
void Overlay(const CgroupReading& from, CgroupReading& to) {
  const auto copy = [](const auto& value, auto& field) {
    if (value) field = value;
  };
  ForEachCounter(from, to, copy);
  copy(from.cpu, to.cpu);
  copy(from.memory, to.memory);
  copy(from.huge_page_bytes, to.huge_page_bytes);
  copy(from.charged_peak_bytes, to.charged_peak_bytes);
  copy(from.memory_limit_bytes, to.memory_limit_bytes);
  if (!from.cpus.empty()) to.cpus = from.cpus;
}

}  // namespace

void CgroupScope::AddTree(const std::string& key, Hierarchy hierarchy, Directory directory) {
  const auto after = std::ranges::find_if(trees_, [&hierarchy](const Tree& tree) {
    return MembershipRank(tree.reader.hierarchy()) > MembershipRank(hierarchy);
  });
  trees_.insert(after, Tree{.key = key, .reader = CgroupReader(hierarchy, std::move(directory))});
  news_.grew = true;
  ending_ = false;
}

void CgroupScope::RemoveTree(const std::string& key) {
  const auto tree = std::ranges::find(trees_, key, &Tree::key);
  if (tree == trees_.end()) return;
  const CgroupReading counters = std::move(tree->counters);
  const Hierarchy hierarchy = tree->reader.hierarchy();
  trees_.erase(tree);
  // A hierarchy that is mounted twice must count once.
  if (std::ranges::none_of(trees_,
                           [&](const Tree& t) { return t.reader.hierarchy() == hierarchy; })) {
    AddCounters(counters, /*create=*/true, banked_);
  }
  news_.shrank = true;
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
  }
  if (subgroup.watch == nullptr) subgroup.watch = WatchSubgroup(tree, path);
  if (subgroup.watch == nullptr) tree.subgroups_changed = true;
  if (components.size() == kMaxSubgroupDepth) return;

  const auto children = tree.reader.directory().Subdirectories(path);
  if (!children.ok()) return;
  for (const Directory::Entry& child : *children) {
    if (tree.subgroups.size() == kMaxSubgroups) return;
    Walk(tree, absl::StrCat(path, path.empty() ? "" : "/", child.name), child.inode, old);
  }
}

Events::Watch CgroupScope::WatchSubgroup(Tree& tree, const std::string& path) {
  return events_.OnChange(absl::StrCat(tree.reader.directory().path(), "/", path),
                          IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY,
                          [this, &tree](uint32_t mask, absl::string_view name) {
                            if ((mask & (IN_ISDIR | IN_Q_OVERFLOW)) != 0) {
                              tree.subgroups_changed = true;
                              ((mask & IN_CREATE) != 0 ? news_.grew : news_.shrank) = true;
                            } else if (name == "cgroup.procs" || name == "tasks") {
                              news_.grew = true;
                            } else if (name == "cgroup.events") {
                              news_.shrank = true;  // It has become empty, or has ceased to be.
                            }
                          });
}

std::vector<ProcessGroup> CgroupScope::ListGroups() {
  std::vector<ProcessGroup> groups;
  bool found_processes = false;
  for (Tree& tree : trees_) {
    UpdateSubgroups(tree);
    if (found_processes) continue;
    for (const auto& [path, subgroup] : tree.subgroups) {
      groups.push_back({.place = subgroup.place, .pids = tree.reader.ReadPids(path)});
      found_processes = found_processes || !groups.back().pids.empty();
    }
  }
  return groups;
}

void CgroupScope::CountOomKillsV1(Tree& tree) {
  // Kills are rare, so one look at the node's count usually saves one at every subgroup.
  const std::optional<uint64_t> node_kills = proc_->ReadOomKills();
  if (oom_kills_v1_ && node_kills && node_kills == node_oom_kills_) return;
  node_oom_kills_ = node_kills;
  UpdateSubgroups(tree);
  for (auto& [path, subgroup] : tree.subgroups) {
    const std::optional<uint64_t> kills = tree.reader.ReadLocalOomKills(path);
    if (!kills || *kills < subgroup.oom_kills) continue;
    oom_kills_v1_ = oom_kills_v1_.value_or(0) + *kills - std::exchange(subgroup.oom_kills, *kills);
  }
}

CgroupReading CgroupScope::ReadTree(Tree& tree) {
  CgroupReading reading = tree.reader.Read();
  if (reading.cpu && tree.counters.cpu && reading.cpu->seconds < tree.counters.cpu->seconds) {
    AddCounters({.cpu = tree.counters.cpu}, /*create=*/true, banked_);  // Root has reset it.
  }
  Overlay(reading, tree.counters);
  return reading;
}

CgroupReading CgroupScope::ReadTotals() {
  CgroupReading totals;
  for (Tree& tree : trees_) Overlay(ReadTree(tree), totals);
  AddCounters(banked_, /*create=*/false, totals);
  const auto memory_v1 =
      std::ranges::find_if(trees_, [](const Tree& tree) { return tree.reader.hierarchy().memory; });
  if (memory_v1 != trees_.end()) CountOomKillsV1(*memory_v1);
  if (oom_kills_v1_) totals.oom_kills = oom_kills_v1_;
  return totals;
}

}  // namespace jobtop
