#include "daemon/sampling/discovery/process_classifier.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "schedulers/queries.h"

namespace jobtop {

void LaunchRead::Perform() {
  job = launcher.layout->Identify({.program = launcher.program,
                                   .directory = proc->ReadLink(ties.parent, "cwd"),
                                   .title = proc->ReadCommandLine(ties.parent),
                                   .uid = ties.real_uid,
                                   .groups = ties.groups,
                                   .environment = proc->ReadEnvironment(pid),
                                   .uses_cgroups = uses_cgroups,
                                   .read_file = ReadSettings});
  if (!job) return;
  if (const std::optional<ProcStat> stat =
          proc->ReadStatIfThere(job->is_aftermath ? ties.parent : pid))
    start_uptime = stat->start_uptime;
}

ProcessClassifier::ProcessClassifier(std::shared_ptr<const ProcFs> proc,
                                     std::vector<const JobLayout*> layouts, std::string cgroup_root)
    : proc_(std::move(proc)),
      layouts_(std::move(layouts)),
      cgroup_root_(std::move(cgroup_root)),
      own_network_(proc_->ReadLink(getpid(), "ns/net")),
      own_name_(proc_->ReadLink(getpid(), "ns/uts")) {}

std::optional<Launcher> ProcessClassifier::AsLauncher(pid_t pid) const {
  const std::string path = proc_->ReadLink(pid, "exe");
  const std::string program = path.substr(path.rfind('/') + 1);
  for (const JobLayout* layout : layouts_) {
    if (layout->IsLauncher(program) && !IsOnOtherHost(pid))
      return Launcher{.layout = layout, .program = program};
  }
  return std::nullopt;
}

bool ProcessClassifier::IsProbe(pid_t pid) const {
  return proc_->ReadLink(pid, "exe").ends_with("/jobtop-probe");
}

const JobLayout* ProcessClassifier::LayoutOfCgroup(pid_t pid) const {
  const std::string text = proc_->ReadCgroups(pid);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || fields[1] == "name=systemd") continue;
    // Old sites mount cpusets at /dev/cpuset, where CgroupFinder does not search.
    if (fields[1] == "cpuset" && !Exists(absl::StrCat(cgroup_root_, "/cpuset", fields[2])))
      continue;
    std::vector<absl::string_view> path;
    for (const absl::string_view name : absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      path.push_back(name);
      for (const JobLayout* layout : layouts_) {
        if (layout->MatchJob(path)) return layout;
      }
    }
  }
  return nullptr;
}

bool ProcessClassifier::IsExiting(pid_t pid) const {
  const std::optional<ProcStatus> status = proc_->ReadStatus(pid);
  return !status || !status->rss_bytes;
}

bool ProcessClassifier::IsOnOtherHost(pid_t pid) const {
  const std::string name = proc_->ReadLink(pid, "ns/uts");
  return !name.empty() && name != own_name_ && proc_->ReadLink(pid, "ns/net") != own_network_;
}

}  // namespace jobtop
