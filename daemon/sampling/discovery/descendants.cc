#include "daemon/sampling/discovery/descendants.h"

#include "absl/container/flat_hash_map.h"
#include "common/run_channel.h"

namespace jobtop {
namespace {

class RunLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "run"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& /*path*/) const override {
    return std::nullopt;
  }
  Place PlaceOf(const std::vector<absl::string_view>& /*path*/) const override { return {}; }
  bool IsHelper(const Place& place, absl::string_view /*name*/, uid_t /*uid*/) const override {
    return !place.holds_tasks;
  }
  std::optional<v1::Claims> ClaimsIn(absl::string_view /*environment*/) const override {
    return std::nullopt;
  }
};

class DescendantsScope final : public JobScope {
 public:
  DescendantsScope(std::shared_ptr<const ProcFs> proc, pid_t ancestor)
      : proc_(std::move(proc)), ancestor_(ancestor) {
    for (const ProcFs::Listed& process : proc_->ListProcesses()) {
      seen_[process.pid] = {.inode = process.inode, .inside = false};
    }
  }

  std::vector<ProcessGroup> ListGroups() override {
    const std::vector<ProcFs::Listed> listing = proc_->ListProcesses();
    SeenProcesses before = std::exchange(seen_, {});
    for (const ProcFs::Listed& process : listing) {
      const auto known = before.find(process.pid);
      const bool same = known != before.end() && known->second.inode == process.inode;
      seen_[process.pid] = same ? known->second : Seen{.inode = process.inode};
    }
    ProcessGroup tasks{.place = tasks_};
    for (const ProcFs::Listed& process : listing) {
      if (IsInside(process.pid).value_or(false)) tasks.pids.push_back(process.pid);
    }
    return {{.place = above_, .pids = {ancestor_}, .waits_for_job = true}, std::move(tasks)};
  }

  // Listing twenty processes costs as much as reading a file.
  size_t TakeExtraReads() override { return seen_.size() / 20; }

 private:
  // A process never enters or leaves the job, so each is examined once.
  struct Seen {
    ino_t inode = 0;
    std::optional<bool> inside;
  };
  using SeenProcesses = absl::flat_hash_map<pid_t, Seen>;

  // Returns whether `pid` descends from the ancestor. The result is empty if a parent went while it
  // was being read; the next sample then decides.
  std::optional<bool> IsInside(pid_t pid) {
    std::vector<Seen*> chain;
    std::optional<bool> inside;
    while (!inside && chain.size() <= seen_.size()) {
      const auto entry = seen_.find(pid);
      if (entry == seen_.end()) break;
      inside = entry->second.inside;
      const std::optional<ProcStatus> status = inside ? std::nullopt : proc_->ReadStatus(pid);
      if (!status) break;
      chain.push_back(&entry->second);
      pid = status->parent;
      if (pid == ancestor_ || pid == 0) inside = pid == ancestor_;
    }
    for (Seen* seen : chain) seen->inside = inside;
    return inside;
  }

  const std::shared_ptr<const ProcFs> proc_;
  const pid_t ancestor_;
  const std::shared_ptr<const Place> above_ =
      std::make_shared<const Place>(Place{.holds_tasks = false});
  const std::shared_ptr<const Place> tasks_ =
      std::make_shared<const Place>(Place{.role = v1::ROLE_LEADER});
  SeenProcesses seen_;
};

}  // namespace

std::vector<FoundJob> DescendantsFinder::FindNewJobs(double /*uptime*/, bool /*is_tick*/) {
  static const RunLayout kLayout;
  if (std::exchange(found_, true)) return {};
  return {{.layout = &kLayout,
           .name = {.job_id = kRunJobId, .uid = owner_},
           .scope = std::make_shared<DescendantsScope>(proc_, ancestor_)}};
}

}  // namespace jobtop
