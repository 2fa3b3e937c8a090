#include "daemon/sampling/discovery/process_finder.h"

#include <sys/inotify.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr uid_t kFirstPersonalUid = 1000;

// A new process has this long to change its user or its program.
constexpr double kSettlingSeconds = 1;
// A launcher's child has this long to show its job.
constexpr double kUnknownChildSeconds = 10;

// After a change in a launcher's spool, the finder scans again and again, with delays that grow
// from the first of these to the last.
constexpr double kFirstScanSeconds = 0.005;
constexpr double kLastScanSeconds = 0.6;

// Untracked processes that start within this time of each other are counted together.
constexpr double kCohortSeconds = 10;
constexpr size_t kMaxCohortsOfUser = 8;

class UntrackedLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return kUntracked; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& /*path*/) const override {
    return std::nullopt;
  }
  Place PlaceOf(const std::vector<absl::string_view>& /*path*/) const override { return {}; }
  bool IsHelper(const Place& /*place*/, absl::string_view /*name*/, uid_t /*uid*/) const override {
    return false;
  }
  std::optional<v1::Claims> ClaimsIn(absl::string_view /*environment*/) const override {
    return v1::Claims();
  }
};

std::shared_ptr<const Place> UntrackedPlace() {
  static const auto kPlace = std::make_shared<const Place>();
  return kPlace;
}

std::shared_ptr<ProcessScope> IfOpen(const std::weak_ptr<ProcessScope>& weak) {
  std::shared_ptr<ProcessScope> scope = weak.lock();
  return scope != nullptr && !scope->ended() ? scope : nullptr;
}

// The finder has at most one read of a kind under way for each process, so each counts on its own.
// With a common count, two stuck launches would hide every later job.
StuckCount OwnStuckCount() { return std::make_shared<std::atomic<int>>(0); }

}  // namespace

// Adds the watch on a launcher's spool, which can be on a dead file server.
struct ProcessFinder::SpoolLookup final : GuardedReads::Read {
  explicit SpoolLookup(std::function<int()> function) : look_up(std::move(function)) {}
  void Perform() override { id = look_up(); }

  const std::function<int()> look_up;
  int id = -1;
};

ProcessFinder::ProcessFinder(std::shared_ptr<const ProcFs> proc,
                             std::vector<const JobLayout*> layouts, std::string cgroup_root,
                             Events& events, const Clock& clock)
    : proc_(std::move(proc)),
      classifier_(proc_, std::move(layouts), std::move(cgroup_root)),
      events_(events),
      clock_(clock) {}

std::vector<FoundJob> ProcessFinder::FindNewJobs(double uptime, bool is_tick) {
  if (is_tick || uptime >= due_uptime_) Scan(uptime);
  if (uptime >= due_uptime_) {
    due_uptime_ = probe_delay_ < kLastScanSeconds ? uptime + probe_delay_ : INFINITY;
    probe_delay_ *= 1.5;
  }
  return std::exchange(found_, {});
}

void ProcessFinder::BringUpToDate() {
  // One scan serves all jobs of a sample.
  constexpr double kFreshSeconds = 0.002;
  if (const double now = clock_.Uptime(); now - scan_uptime_.value_or(0) > kFreshSeconds) Scan(now);
}

bool ProcessFinder::TryUpdateFromBirths() {
  constexpr size_t kMostEntriesBetweenListings = 1024;
  const std::string before = std::exchange(task_counters_, proc_->ReadTaskCounters());
  counters_move_ = counters_move_ || (!before.empty() && before != task_counters_);
  if (counters_move_ && before == task_counters_) return true;
  if (before.empty() || exits_ == nullptr || !proc_->has_own_pids() || !jobs_.empty() ||
      !cohorts_.empty() || entries_since_listing_ > kMostEntriesBetweenListings)
    return false;
  exits_->Drain();
  const std::optional<std::vector<pid_t>> pids = exits_->TakeNewOutsiders();
  if (!pids) return false;
  for (const pid_t pid : *pids) {
    const std::optional<Directory::Attributes> folder = proc_->root().Stat(absl::StrCat(pid));
    const auto known = entries_.find(pid);
    if (!folder || (known != entries_.end() && known->second.inode == folder->inode)) continue;
    // A process is classified by its parent, which may have been born in a job that has ended.
    const std::optional<ProcTies> ties = proc_->ReadTies(pid);
    if (ties && !entries_.contains(ties->parent)) return false;
    AddEntry({.pid = pid, .inode = folder->inode});
    ++entries_since_listing_;
  }
  return true;
}

void ProcessFinder::AddEntry(const ProcFs::Listed& process) {
  // A scan can be held up, so a process may be far younger than the scan that finds it.
  entries_[process.pid] = {.inode = process.inode, .seen_uptime = clock_.Uptime()};
  unsettled_.insert(process.pid);
  sessions_.erase(process.pid);
}

void ProcessFinder::Scan(double uptime) {
  if (!TryUpdateFromBirths() && !List()) return task_counters_.clear();

  has_drained_ = false;
  const std::vector<pid_t> pids = TakeUnsettled();
  for (const pid_t pid : pids) FindLaunch(pid, entries_[pid], uptime);
  reads_.Run();
  WatchSpools();
  for (const pid_t pid : pids) {
    Entry& entry = entries_[pid];
    if (entry.read == nullptr || !entry.read->TakeResult()) continue;
    if (const std::optional<Launched>& job = entry.read->job) AdmitLaunch(pid, entry, *job);
    entry.read = nullptr;
  }
  for (const pid_t pid : pids) {
    Entry& entry = entries_[pid];
    Classify(pid, entry, uptime);
    if (!entry.is_settled) unsettled_.insert(pid);
  }
  EndFinishedScopes();
  scan_uptime_ = clock_.Uptime();
}

bool ProcessFinder::List() {
  const std::vector<ProcFs::Listed> listed = proc_->ListProcesses();
  if (listed.empty() && proc_->root().is_live()) return false;
  std::map<pid_t, Entry> before = std::exchange(entries_, {});
  for (const ProcFs::Listed& process : listed) {
    const auto known = before.find(process.pid);
    if (known != before.end() && known->second.inode != process.inode) {
      // Inodes change now and then without cause, and what has joined a job must stay in it.
      const ProcTies now = proc_->ReadTies(process.pid).value_or(ProcTies());
      const ProcTies& then = known->second.ties;
      const bool is_same = now.real_uid == then.real_uid &&
                           (now.session == then.session || now.session == process.pid);
      if (is_same && known->second.kind == Kind::kMember) known->second.inode = process.inode;
    }
    if (known != before.end() && known->second.inode == process.inode) {
      entries_.insert(entries_.end(), before.extract(known));
      continue;
    }
    AddEntry(process);
  }
  entries_since_listing_ = 0;
  for (const auto& [pid, entry] : before) {
    if (const std::shared_ptr<ProcessScope> scope = entry.scope.lock()) scope->Remove(pid);
  }
  return true;
}

// Returns the unsettled processes that are still there, with parents before their children.
std::vector<pid_t> ProcessFinder::TakeUnsettled() {
  std::set<pid_t> waiting;
  for (const pid_t pid : std::exchange(unsettled_, {})) {
    const auto entry = entries_.find(pid);
    if (entry == entries_.end() || entry->second.is_settled) continue;
    std::optional<ProcTies> ties = proc_->ReadTies(pid);
    if (!ties) continue;
    entry->second.ties = *std::move(ties);
    waiting.insert(pid);
  }
  std::vector<pid_t> pids;
  while (!waiting.empty()) {
    const auto start = static_cast<ptrdiff_t>(pids.size());
    for (pid_t pid = *waiting.begin(); waiting.erase(pid) > 0; pid = entries_[pid].ties.parent)
      pids.push_back(pid);
    std::reverse(pids.begin() + start, pids.end());
  }
  return pids;
}

ProcessFinder::Entry* ProcessFinder::ParentOf(const Entry& entry) {
  const auto parent = entries_.find(entry.ties.parent);
  return parent == entries_.end() ? nullptr : &parent->second;
}

bool ProcessFinder::TryAsLauncher(pid_t pid, Entry& entry) {
  const std::optional<Launcher> launcher =
      entry.ties.real_uid == 0 ? classifier_.AsLauncher(pid) : std::nullopt;
  if (!launcher) return false;
  entry.kind = Kind::kLauncher;
  entry.launcher = *launcher;
  const std::string spool = launcher->layout->SpoolOf(launcher->program);
  const Entry* parent = ParentOf(entry);
  if (spool.empty() || (parent != nullptr && parent->kind == Kind::kLauncher)) return true;
  std::shared_ptr<SpoolLookup>& lookup = spool_lookups_[pid];
  if (lookup != nullptr) return true;
  lookup = std::make_shared<SpoolLookup>(
      events_.MakeLookup(absl::StrCat(proc_->root().path(), "/", pid, "/cwd/", spool),
                         IN_CREATE | IN_DELETE | IN_MOVE));
  reads_.Add(lookup, OwnStuckCount());
  return true;
}

void ProcessFinder::WatchSpools() {
  const auto scan_soon = [this](uint32_t /*mask*/, absl::string_view /*name*/) {
    probe_delay_ = kFirstScanSeconds;
    due_uptime_ = std::min(due_uptime_, clock_.Uptime() + kFirstScanSeconds);
  };
  std::erase_if(spool_lookups_, [&](const auto& each) {
    const auto& [pid, lookup] = each;
    if (lookup->busy()) return false;
    Events::Watch watch = events_.OnLookedUpChange(lookup->id, scan_soon);
    if (const auto entry = entries_.find(pid); entry != entries_.end())
      entry->second.spool_watch = std::move(watch);
    return true;
  });
}

// Sets the entry's kind to kLauncher, to kWaiting with a read planned, or to kNew.
void ProcessFinder::FindLaunch(pid_t pid, Entry& entry, double uptime) {
  constexpr pid_t kKernelThreads = 2;
  if (std::exchange(entry.kind, Kind::kNew) == Kind::kLauncher && entry.ties.real_uid != 0)
    entry.seen_uptime = clock_.Uptime();
  Entry* parent = ParentOf(entry);
  const std::shared_ptr<ProcessScope> parents = parent == nullptr ? nullptr : IfOpen(parent->scope);
  if ((parents != nullptr && parents->is_job()) ||
      (entry.ties.parent == kKernelThreads && entry.ties.session == 0))
    return;
  if (TryAsLauncher(pid, entry) || parent == nullptr) return;
  // A script may have turned into the launcher since it was seen.
  if (parent->kind == Kind::kSystem && entry.ties.parent > 1)
    TryAsLauncher(entry.ties.parent, *parent);
  if (parent->kind != Kind::kLauncher || uptime - entry.seen_uptime > kUnknownChildSeconds) return;
  if (const JobLayout* layout = classifier_.LayoutOfCgroup(pid)) {
    layouts_with_cgroups_.insert(layout);
    return;
  }
  entry.kind = Kind::kWaiting;
  if (entry.read != nullptr && entry.read->busy()) return;
  entry.read = std::make_shared<LaunchRead>();
  entry.read->proc = proc_;
  entry.read->launcher = parent->launcher;
  entry.read->pid = pid;
  entry.read->ties = entry.ties;
  entry.read->uses_cgroups = layouts_with_cgroups_.contains(parent->launcher.layout);
  reads_.Add(entry.read, OwnStuckCount());
}

void ProcessFinder::AdmitLaunch(pid_t pid, Entry& entry, const Launched& job) {
  const JobLayout* layout = entry.read->launcher.layout;
  Entry* parent = ParentOf(entry);
  // The process may have been put into a cgroup while it was being read.
  if (parent == nullptr || classifier_.LayoutOfCgroup(pid) != nullptr) return;
  const uid_t uid = entry.ties.real_uid;
  const std::string key =
      absl::StrCat(layout->scheduler(), "/", job.job_id, "/", job.by_launcher ? 0 : uid);
  if (const auto earlier = IfOpen(jobs_[key]); earlier && job.place.role == v1::ROLE_LEADER)
    earlier->EndIfRerun(entry.read->start_uptime);
  std::shared_ptr<ProcessScope> scope = IfOpen(jobs_[key]);
  if (scope == nullptr) {
    jobs_[key] = scope = std::make_shared<ProcessScope>(key, static_cast<Registry&>(*this));
    found_.push_back({.layout = layout,
                      .name = {.job_id = job.job_id, .uid = uid},
                      .scope = scope,
                      .start_seen = scan_uptime_.has_value(),
                      .start_uptime = entry.read->start_uptime});
  }
  const Destination destination{.scope = scope, .place = std::make_shared<const Place>(job.place)};
  Join(pid, entry, destination);
  if (job.group) groups_[*job.group] = destination;
  const pid_t anchor = job.by_launcher ? entry.ties.parent : pid;
  if (job.by_launcher && scope->Holds(anchor)) return;
  if (job.by_launcher) {
    Place above = job.place;
    above.holds_tasks = false;
    above.predates_job = !job.is_aftermath;
    scope->Add(anchor, parent->ties.session, std::make_shared<const Place>(above));
    parent->kind = Kind::kMember;
    parent->is_settled = true;
    parent->scope = scope;
    parent->place = destination.place;
  }
  scope->Anchor(anchor,
                events_.OnExit(anchor,
                               [this, anchor, held = scope.get()] {
                                 held->NoteExit(anchor);
                                 ScanAtNextCall();
                               }),
                job.marker);
}

// Finds the job of a process whose parent is in none: by a group that marks the job, by its
// session, or by the job in which it was forked.
ProcessFinder::Destination ProcessFinder::DestinationByTies(pid_t pid, const Entry& entry) {
  const auto is_open = [](const Destination& destination) {
    return IfOpen(destination.scope) != nullptr;
  };
  for (const gid_t group : entry.ties.groups) {
    if (const auto found = groups_.find(group);
        found != groups_.end() && is_open(found->second) && !classifier_.IsOnOtherHost(pid))
      return found->second;
  }
  if (const auto found = sessions_.find(entry.ties.session);
      found != sessions_.end() && is_open(found->second))
    return found->second;
  if (exits_ == nullptr || jobs_.empty()) return {};
  if (!std::exchange(has_drained_, true)) exits_->Drain();
  const ExitInbox* born_in = exits_->JobOf(pid);
  for (auto job = jobs_.begin(); born_in != nullptr && job != jobs_.end(); ++job) {
    const std::shared_ptr<ProcessScope> scope = IfOpen(job->second);
    const std::optional<pid_t> member = scope == nullptr ? std::nullopt : scope->AnyMember();
    if (member && exits_->JobOf(*member) == born_in)
      return {.scope = scope, .place = entries_[*member].place};
  }
  // The router follows a job only from its first sample on.
  for (const pid_t ancestor : exits_->ForkedBy(pid)) {
    const auto found = entries_.find(ancestor);
    const std::shared_ptr<ProcessScope> scope =
        found == entries_.end() ? nullptr : IfOpen(found->second.scope);
    if (scope != nullptr && scope->is_job()) return {.scope = scope, .place = found->second.place};
  }
  return {};
}

ProcessFinder::Destination ProcessFinder::CohortOf(uid_t uid, double uptime) {
  static const UntrackedLayout kLayout;
  if (const size_t count = cohorts_.count(uid); count > 0) {
    const Cohort& latest = std::prev(cohorts_.upper_bound(uid))->second;
    if (IfOpen(latest.scope) != nullptr &&
        (uptime - latest.start_uptime < kCohortSeconds || count >= kMaxCohortsOfUser))
      return {.scope = latest.scope, .place = UntrackedPlace()};
  }
  const auto scope = std::make_shared<ProcessScope>("", static_cast<Registry&>(*this));
  // Processes from before the first scan may be weeks old, so their cohort takes no later ones in.
  cohorts_.emplace(uid,
                   Cohort{.scope = scope,
                          .start_uptime = scan_uptime_ ? uptime : uptime - kCohortSeconds + 0.001});
  found_.push_back({.layout = &kLayout,
                    .name = {.job_id = kUntracked, .uid = uid},
                    .scope = scope,
                    .start_seen = scan_uptime_.has_value()});
  return {.scope = scope, .place = UntrackedPlace()};
}

void ProcessFinder::Classify(pid_t pid, Entry& entry, double uptime) {
  const bool is_old = uptime - entry.seen_uptime >= kSettlingSeconds;
  const Entry* parent = ParentOf(entry);
  const Kind parents_kind = parent == nullptr ? Kind::kSystem : parent->kind;
  // A launcher's copy of itself can take minutes to become the job.
  if (entry.kind == Kind::kLauncher) entry.is_settled = is_old && parents_kind != Kind::kLauncher;
  const std::shared_ptr<ProcessScope> parents = parent == nullptr ? nullptr : IfOpen(parent->scope);
  if (entry.kind != Kind::kMember && parents != nullptr && parents->is_job())
    return Join(pid, entry, {.scope = parents, .place = parent->place});
  if (entry.kind != Kind::kNew) return;
  if (parents_kind == Kind::kWaiting) {
    entry.kind = Kind::kWaiting;
    return;
  }
  // A process that an ended job has left behind is not counted for that job, or for any other. Nor
  // is the work of taking a job's stacks.
  const bool inherits = parents_kind == Kind::kIgnored ||
                        (parents_kind == Kind::kMember && parents == nullptr) ||
                        (entry.ties.real_uid == 0 && classifier_.IsProbe(pid));
  if (const Destination destination = inherits ? Destination() : DestinationByTies(pid, entry);
      destination.place != nullptr)
    return Join(pid, entry, destination);
  if (parents != nullptr) return Join(pid, entry, {.scope = parents, .place = UntrackedPlace()});
  if (!inherits && entry.ties.real_uid < kFirstPersonalUid) {
    entry.kind = Kind::kSystem;
    entry.is_settled = is_old || entry.ties.real_uid != 0;
  } else if (inherits || classifier_.LayoutOfCgroup(pid) != nullptr ||
             classifier_.IsOnOtherHost(pid) || classifier_.IsExiting(pid)) {
    entry.kind = Kind::kIgnored;
    entry.is_settled = true;
  } else {
    Join(pid, entry, CohortOf(entry.ties.real_uid, uptime));
  }
}

void ProcessFinder::Join(pid_t pid, Entry& entry, const Destination& destination) {
  const std::shared_ptr<ProcessScope> scope = destination.scope.lock();
  entry.kind = Kind::kMember;
  entry.is_settled = true;
  entry.scope = scope;
  entry.place = destination.place;
  entry.spool_watch = nullptr;
  scope->Add(pid, entry.ties.session, destination.place);
  // No process can enter a session from outside, so a session that a member leads is the job's.
  if (scope->is_job() && entry.ties.session == pid) sessions_[pid] = destination;
}

// pbs_attach, for one, moves a process that was started over ssh into its job's cgroup.
std::vector<pid_t> ProcessFinder::ReleaseAdopted(ProcessScope& untracked) {
  static const auto kAboveJob = std::make_shared<const Place>(Place{.reaps_other_job = true});
  std::vector<pid_t> adopted;
  for (const pid_t pid : untracked.Members()) {
    const auto found = entries_.find(pid);
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    // A process that has not run has done nothing that could count twice.
    const std::optional<double> cpu_seconds = ProcFs::ReadCpuClock(pid);
    if (std::exchange(entry.checked_cpu_seconds, cpu_seconds) == cpu_seconds ||
        classifier_.LayoutOfCgroup(pid) == nullptr)
      continue;
    adopted.push_back(pid);
    untracked.Remove(pid);
    entry.kind = Kind::kIgnored;
    entry.scope.reset();
    // At the process's end, the kernel adds its CPU time to its ancestors' figures for their
    // children (kernel/exit.c). The ancestors must not count that time again.
    for (const Entry* child = &entry; Entry* parent = ParentOf(*child); child = parent) {
      const std::shared_ptr<ProcessScope> scope = IfOpen(parent->scope);
      if (scope == nullptr || scope->is_job() || parent->place == kAboveJob) break;
      parent->place = kAboveJob;
      scope->Add(child->ties.parent, parent->ties.session, kAboveJob);
    }
  }
  return adopted;
}

void ProcessFinder::Rejoin(pid_t pid, pid_t session, const std::shared_ptr<ProcessScope>& scope) {
  const auto entry = entries_.find(pid);
  const std::optional<pid_t> member = scope->AnyMember();
  if (entry == entries_.end() || !member) return;
  const std::shared_ptr<ProcessScope> holder = entry->second.scope.lock();
  const pid_t now = entry->second.ties.session;
  if (holder == nullptr || holder->is_job() || (now != session && now != pid)) return;
  holder->Remove(pid);
  Join(pid, entry->second, {.scope = scope, .place = entries_[*member].place});
}

void ProcessFinder::EndFinishedScopes() {
  for (const auto& [key, weak] : jobs_) {
    if (const std::shared_ptr<ProcessScope> scope = weak.lock()) scope->PlanMarkerRead(reads_);
  }
  reads_.Run();
  const auto has_ended = [](const std::weak_ptr<ProcessScope>& weak) {
    const std::shared_ptr<ProcessScope> scope = weak.lock();
    if (scope != nullptr) scope->EndIfFinished();
    return scope == nullptr || scope->ended();
  };
  std::erase_if(cohorts_, [&](const auto& entry) { return has_ended(entry.second.scope); });
  if (std::erase_if(jobs_, [&](const auto& entry) { return has_ended(entry.second); }) == 0) return;
  const auto is_closed = [](const auto& entry) { return IfOpen(entry.second.scope) == nullptr; };
  absl::erase_if(sessions_, is_closed);
  absl::erase_if(groups_, is_closed);
}

}  // namespace jobtop
