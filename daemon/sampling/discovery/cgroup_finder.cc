#include "daemon/sampling/discovery/cgroup_finder.h"

#include <spdlog/spdlog.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

constexpr size_t kMaxBranches = 4096;
constexpr size_t kMaxBranchDepth = 10;
constexpr double kFullScanSeconds = 60;

bool OnlyTrustedCanWrite(const Directory::Attributes& directory) {
  return (directory.owner == 0 || directory.owner == geteuid()) && !directory.others_can_write;
}

}  // namespace

CgroupFinder::CgroupFinder(Directory root, std::vector<const JobLayout*> layouts,
                           std::string node_name, std::shared_ptr<const ProcFs> proc,
                           Events& events)
    : root_(std::move(root)),
      root_is_unified_(root_.Stat("cgroup.controllers").has_value()),
      layouts_(std::move(layouts)),
      node_name_(std::move(node_name)),
      node_kills_(std::make_shared<NodeOomKills>(std::move(proc))),
      events_(events) {
  WatchForChildren("");
}

std::vector<FoundJob> CgroupFinder::FindNewJobs(double uptime, bool is_tick) {
  node_kills_->Expire();  // The sampler calls this before each round of samples.
  const bool is_first_scan = !last_full_scan_;
  if (is_first_scan || (is_tick && uptime - *last_full_scan_ >= kFullScanSeconds)) {
    last_full_scan_ = uptime;
    changed_ = branches_;
    std::erase_if(scopes_, [](const auto& entry) { return entry.second.expired(); });
  } else if (is_tick && warned_) {
    for (const std::string& path : branches_) {
      if (known_[path].watch == nullptr) changed_.insert(path);
    }
  }
  if (changed_.empty() && changed_children_.empty()) return {};

  // All removals come first, so that a job that was requeued between two scans starts a new part.
  std::vector<Candidate> candidates;
  for (const std::string& path : std::exchange(changed_, {})) {
    if (branches_.contains(path)) Scan(path, candidates);
  }
  for (const auto& [branch, child] : std::exchange(changed_children_, {})) {
    if (branches_.contains(branch)) Recheck(child, candidates);
  }
  std::vector<FoundJob> found;
  for (const Candidate& candidate : candidates) Admit(candidate, uptime, found);
  for (FoundJob& job : found) job.start_seen = !is_first_scan;
  return found;
}

void CgroupFinder::Scan(const std::string& path, std::vector<Candidate>& candidates) {
  const absl::StatusOr<std::vector<Directory::Entry>> listing = root_.Subdirectories(path);
  if (!listing.ok() && !IsGone(listing.status())) return ScanAllAtNextTick();
  const std::string prefix = path.empty() ? "" : path + "/";
  std::map<std::string, ino_t> children;
  for (const Directory::Entry& entry : listing.value_or(std::vector<Directory::Entry>())) {
    children.emplace(prefix + entry.name, entry.inode);
  }

  std::vector<std::string> gone;
  for (auto each = known_.upper_bound(prefix);
       each != known_.end() && absl::StartsWith(each->first, prefix); ++each) {
    if (each->first.find('/', prefix.size()) != std::string::npos) continue;
    if (!children.contains(each->first)) gone.push_back(each->first);
  }
  for (const std::string& child : gone) Forget(child);
  for (const auto& [child, inode] : children) {
    const auto known = known_.find(child);
    if (known == known_.end() || known->second.inode != inode) Recheck(child, candidates);
  }
}

// The inode in a listing is only a hint: for a mount point it is that of the directory underneath.
void CgroupFinder::Recheck(const std::string& path, std::vector<Candidate>& candidates) {
  const std::optional<Directory::Attributes> attributes = root_.Stat(path);
  if (const auto known = known_.find(path); known != known_.end()) {
    if (attributes && attributes->inode == known->second.inode) return;
    Forget(path);
  }
  if (attributes) Examine(path, *attributes, candidates);
}

void CgroupFinder::Examine(const std::string& path, const Directory::Attributes& attributes,
                           std::vector<Candidate>& candidates) {
  if (!HierarchyOf(path)) return;
  known_[path].inode = attributes.inode;
  const std::vector<absl::string_view> components = absl::StrSplit(path, '/');
  for (const JobLayout* layout : layouts_) {
    if (std::optional<JobName> name = layout->MatchJob(components)) {
      own_name_seen_ = own_name_seen_ || name->node == node_name_;
      candidates.push_back({.path = path, .layout = layout, .name = *std::move(name)});
      return;
    }
  }
  if (!OnlyTrustedCanWrite(attributes) || components.size() > kMaxBranchDepth) return;
  if (branches_.size() >= kMaxBranches) {
    if (!std::exchange(warned_, true)) {
      spdlog::warn("{} has more than {} cgroups outside jobs; jobs in the rest are not seen",
                   root_.path(), kMaxBranches);
    }
    known_.erase(path);
    return;
  }
  WatchForChildren(path);
  Scan(path, candidates);
}

void CgroupFinder::WatchForChildren(const std::string& path) {
  branches_.insert(path);
  Events::Watch& watch = known_[path].watch;
  watch = events_.OnChange(absl::StrCat(root_.path(), "/", path), IN_CREATE | IN_DELETE | IN_MOVE,
                           [this, path](uint32_t mask, absl::string_view name) {
                             // A branch can hold hundreds of jobs, so it is listed only if the
                             // event names no cgroup.
                             if ((mask & IN_ISDIR) != 0 && !name.empty()) {
                               changed_children_.emplace(
                                   path, absl::StrCat(path, path.empty() ? "" : "/", name));
                             } else {
                               changed_.insert(path);
                             }
                           });
  if (watch == nullptr && root_.Stat(path) && !std::exchange(warned_, true)) {
    spdlog::warn(
        "cannot watch {} with inotify, so jobs shorter than the interval may be missed; raise "
        "fs.inotify.max_user_watches and max_user_instances",
        root_.path());
  }
}

void CgroupFinder::Forget(const std::string& path) {
  const auto forget = [this](auto entry) {
    if (const std::shared_ptr<CgroupScope> scope = entry->second.job.lock()) {
      scope->RemoveTree(entry->first);
    }
    branches_.erase(entry->first);
    return known_.erase(entry);
  };
  const std::string prefix = path + "/";
  for (auto each = known_.lower_bound(prefix);
       each != known_.end() && absl::StartsWith(each->first, prefix);) {
    each = forget(each);
  }
  forget(known_.find(path));
}

void CgroupFinder::Admit(const Candidate& candidate, double uptime, std::vector<FoundJob>& found) {
  const JobName& name = candidate.name;
  if (own_name_seen_ && !name.node.empty() && name.node != node_name_) return;
  const auto known = known_.find(candidate.path);
  const std::optional<Hierarchy> hierarchy = HierarchyOf(candidate.path);
  if (known == known_.end() || !hierarchy) return;
  absl::StatusOr<Directory> directory = root_.OpenChild(candidate.path);
  if (!directory.ok()) {
    known_.erase(known);
    if (!IsGone(directory.status())) ScanAllAtNextTick();
    return;
  }

  std::weak_ptr<CgroupScope>& entry =
      scopes_[absl::StrCat(candidate.layout->scheduler(), "/", name.node, "/", name.job_id, "/",
                           name.alias, "/", name.uid.value_or(-1))];
  std::shared_ptr<CgroupScope> scope = entry.lock();
  if (scope == nullptr || scope->ended()) {
    if (scope != nullptr) scope->NoteNextAttempt(uptime);
    entry = scope = std::make_shared<CgroupScope>(*candidate.layout, node_kills_, events_);
    found.push_back(
        {.layout = candidate.layout, .name = name, .scope = scope, .start_uptime = uptime});
  }
  scope->AddTree(candidate.path, *hierarchy, *std::move(directory));
  known->second.job = scope;
}

std::optional<Hierarchy> CgroupFinder::HierarchyOf(const std::string& path) const {
  if (root_is_unified_) return Hierarchy{.unified = true};
  return HierarchyNamed(absl::string_view(path).substr(0, path.find('/')));
}

}  // namespace jobtop
