#include "daemon/sampling/discovery/process_scope.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace jobtop {

struct ProcessScope::MarkerRead final : GuardedReads::Read {
  explicit MarkerRead(std::string file) : path(std::move(file)) {}
  // A soft NFS mount gives these two errors while its server is down.
  void Perform() override {
    is_gone = access(path.c_str(), F_OK) != 0 && errno != EIO && errno != ETIMEDOUT;
  }

  const std::string path;
  bool is_gone = false;
};

void ProcessScope::Add(pid_t pid, pid_t session, std::shared_ptr<const Place> place) {
  Member& member = members_[pid];
  member.session = session;
  member.place = std::move(place);
}

void ProcessScope::Remove(pid_t pid) { members_.erase(pid); }

std::optional<pid_t> ProcessScope::AnyMember() const {
  const auto anchor =
      std::ranges::find_if(members_, [](const auto& entry) { return entry.second.is_anchor; });
  if (anchor != members_.end()) return anchor->first;
  return members_.empty() ? std::nullopt : std::optional(members_.begin()->first);
}

std::vector<pid_t> ProcessScope::Members() const {
  std::vector<pid_t> pids;
  pids.reserve(members_.size());
  for (const auto& [pid, member] : members_) pids.push_back(pid);
  return pids;
}

void ProcessScope::Anchor(pid_t pid, Events::Watch watch, const std::string& marker) {
  members_[pid].is_anchor = true;
  members_[pid].watch = std::move(watch);
  if (members_[pid].place->role == v1::ROLE_LEADER && !script_) script_ = pid;
  marker_ = marker.empty() ? nullptr : std::make_shared<MarkerRead>(marker);
  Report({.grew = true});
}

void ProcessScope::NoteExit(pid_t anchor) {
  if (const auto member = members_.find(anchor); member != members_.end())
    member->second.exited = true;
}

bool ProcessScope::HasRunning(bool only_anchors) const {
  return std::ranges::any_of(members_, [only_anchors](const auto& entry) {
    return !entry.second.exited && (entry.second.is_anchor || !only_anchors);
  });
}

void ProcessScope::PlanMarkerRead(GuardedReads& reads) {
  if (ended_ || marker_ == nullptr || marker_->busy() || HasRunning(/*only_anchors=*/true)) return;
  if (HasRunning(/*only_anchors=*/false)) reads.Add(marker_, stuck_);
}

void ProcessScope::EndIfFinished() {
  if (HasRunning(/*only_anchors=*/is_job())) return;
  ended_ = ended_ || !HasRunning(/*only_anchors=*/false) || marker_ == nullptr ||
           (!marker_->busy() && marker_->is_gone);
  if (ended_) NotifyListener();
}

void ProcessScope::EndIfRerun(std::optional<double> start_uptime) {
  if (!script_) return;
  if (const auto script = members_.find(*script_);
      script != members_.end() && !script->second.exited)
    return;
  ended_ = true;
  NotifyListener();
  if (start_uptime) NoteNextAttempt(*start_uptime);
}

std::vector<ProcessGroup> ProcessScope::ListGroups() {
  registry_.BringUpToDate();
  std::vector<ProcessGroup> groups;
  if (!is_job()) {
    static const auto kElsewhere = std::make_shared<const Place>();
    if (std::vector<pid_t> pids = registry_.ReleaseAdopted(*this); !pids.empty())
      groups.push_back({.place = kElsewhere, .pids = std::move(pids), .has_moved = true});
  }
  std::map<const Place*, size_t> index;
  for (const auto& [pid, member] : members_) {
    const auto [entry, is_new] = index.emplace(member.place.get(), groups.size());
    if (is_new) groups.push_back({.place = member.place});
    groups[entry->second].pids.push_back(pid);
  }
  return groups;
}

void ProcessScope::Save(store::Scope& saved) const {
  saved.set_key(key_);
  for (const auto& [pid, member] : members_) {
    (*saved.mutable_session_of_member())[pid] = member.session;
    if (member.is_anchor) saved.add_anchors(pid);
  }
}

bool ProcessScope::Restore(const store::Scope& saved) {
  const auto is_here = [this](uint32_t pid) { return Holds(static_cast<pid_t>(pid)); };
  if (!is_job() || saved.key() != key_ || std::ranges::none_of(saved.anchors(), is_here))
    return false;
  for (const auto& [pid, session] : saved.session_of_member()) {
    if (!is_here(pid))
      registry_.Rejoin(static_cast<pid_t>(pid), static_cast<pid_t>(session), shared_from_this());
  }
  return true;
}

}  // namespace jobtop
