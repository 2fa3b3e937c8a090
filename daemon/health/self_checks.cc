#include "daemon/health/self_checks.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "daemon/records/disk.h"
#include "schedulers/diagnosis.h"
#include "schedulers/queries.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

v1::Diagnosis CheckAccount() {
  if (geteuid() == 0) return AllWell("daemon", "jobtopd runs as root");
  return WarningOf("daemon", {"jobtopd does not run as root",
                              "The I/O and array ids of other users' jobs, and energy figures, "
                              "unless jobtopd has the capabilities of its systemd unit.",
                              "Start it from jobtopd.service."});
}

v1::Diagnosis CheckCgroups(const std::string& cgroup_root) {
  const bool is_v2 = Exists(cgroup_root + "/cgroup.controllers");
  const std::vector<std::string> listed =
      absl::StrSplit(ReadSettings(cgroup_root + "/cgroup.controllers"), absl::ByAnyChar(" \n"));
  std::vector<std::string> missing;
  std::vector<std::string> losses;
  for (const auto& [name, loss] :
       {std::pair("memory", "memory peaks"), std::pair("cpuacct", "CPU time"),
        std::pair("cpuset", "the CPUs that jobs are confined to")}) {
    // cgroup v2 always counts CPU time.
    if (is_v2 ? name == std::string("cpuacct") || std::ranges::count(listed, name) > 0
              : Exists(absl::StrCat(cgroup_root, "/", name)))
      continue;
    missing.emplace_back(name);
    losses.emplace_back(loss);
  }
  const std::string version = is_v2 ? "cgroup v2" : "cgroup v1";
  if (missing.empty())
    return AllWell("cgroups", version + ", with the controllers that jobtop reads");
  return WarningOf("cgroups", {absl::StrCat(version, " at ", cgroup_root, " lacks ",
                                            absl::StrJoin(missing, ", ")),
                               absl::StrCat("Exact figures for ", absl::StrJoin(losses, ", "), "."),
                               "Mount those controllers, remove cgroup_disable= from the kernel's "
                               "command line, or correct --cgroup-root."});
}

v1::Diagnosis CheckExitRecords(const absl::Status& listening, bool is_paused) {
  if (is_paused)
    return WarningOf(
        "exit-records",
        {"jobtopd has paused exit records, because processes are starting too fast",
         "The names of brief commands and the exit status of scripts, on the CPUs of the job that "
         "starts them, or on all CPUs if it has no cpuset.",
         "Nothing, if that is expected: the records resume by themselves. Confining jobs to "
         "cpusets spares their neighbours."});
  if (listening.ok()) return AllWell("exit-records", "the kernel reports each process that exits");
  if (absl::IsCancelled(listening))
    return AllWell("exit-records", "exit records are turned off by daemon.exit_records");
  return WarningOf(
      "exit-records",
      {absl::StrCat("jobtopd gets no exit records from the kernel (", listening.message(), ")"),
       "The names and I/O of brief commands. Under Slurm, also the grade and advice "
       "in each job's output, which need the script's exit status.",
       "Run jobtopd with CAP_NET_ADMIN, outside any container."});
}

v1::Diagnosis CheckProfile(const absl::Status& clocks) {
  if (clocks.ok()) return AllWell("profile", "jobtopd samples where jobs' CPU time goes");
  if (absl::IsCancelled(clocks))
    return AllWell("profile", "profiles are turned off by daemon.profile");
  return WarningOf(
      "profile",
      {absl::StrCat("jobtopd cannot sample where jobs' CPU time goes (", clocks.message(), ")"),
       "The time that jobs spend waiting in MPI, in OpenMP or for a GPU, which then counts as "
       "work. "
       "A job that spins in a deadlock goes unnoticed.",
       "Let jobtop-probe call perf_event_open, outside any container, and restart jobtopd. Or set "
       "daemon.profile = false."});
}

void CheckPidfds(bool has_pidfds, std::vector<v1::Diagnosis>& found) {
  if (has_pidfds) return;
  found.push_back(WarningOf(
      "daemon", {"jobtopd cannot use the system call pidfd_open",
                 "The last moments of some jobs, above all if there are no exit records either.",
                 "Allow it in the unit's SystemCallFilter, and update libseccomp or the kernel."}));
}

void CheckCpuBudget(bool cuts_polls, bool holds_back_callers, std::vector<v1::Diagnosis>& found) {
  const std::string fix = "Raise daemon.cpu_budget_percent.";
  if (cuts_polls)
    found.push_back(WarningOf(
        "daemon", {"jobtopd reads jobs less often between samples, to keep within its CPU budget",
                   "Precision in the peaks of brief spikes of memory.", fix}));
  if (holds_back_callers)
    found.push_back(WarningOf(
        "daemon", {"jobtopd has used up its CPU budget, and holds back its heaviest callers",
                   "Those users' requests, and some frames of their live views.", fix}));
}

void CheckArchivesScheduler(const Config::Scheduler& config, const absl::Status& last_query,
                            std::vector<v1::Diagnosis>& found) {
  const std::string loss =
      "In reports, the time limits of brief jobs, and whether they were cancelled.";
  if (!last_query.ok()) {
    found.push_back(
        WarningOf("archive", {"the archive cannot look up how jobs ended: " + CauseOf(last_query),
                              loss, "Make the scheduler's commands work for root on that host."}));
  } else if (config.name != "none" && DetectScheduler(AllSchedulers(config), config) == nullptr) {
    found.push_back(WarningOf("archive", {"the archive cannot find the scheduler's commands", loss,
                                          "Install them on that host, or put their PATH in "
                                          "/etc/jobtop/environment and restart jobtop-archive."}));
  }
}

void CheckSupportGroups(const Config::Auth& config, std::vector<v1::Diagnosis>& found) {
  for (const std::string& group : config.support_groups) {
    if (FindGroup(group)) continue;
    found.push_back(ErrorOf(
        "config",
        {absl::StrCat("auth.support_groups names '", group, "', but that host has no such group"),
         "That group's view of other users' jobs.", "Correct the name, and reload jobtopd."}));
  }
}

void CheckSecrets(const Settings& settings, std::vector<v1::Diagnosis>& found) {
  constexpr double kNoticeSeconds = 14 * 86400;
  if (settings.token_is_public)
    found.push_back(WarningOf(
        "config", {"every user can read metrics.token_file", "The privacy of jobs' figures.",
                   "Make a new token with mode 600, and reload jobtopd."}));
  const double left =
      settings.keys ? settings.keys->expiry_time - Instant::Now().wall : kNoticeSeconds;
  if (left >= kNoticeSeconds) return;
  const Flaw flaw{absl::StrCat("tls.cert_file ", left > 0 ? "expires" : "expired", " on ",
                               FormatLocalTime(settings.keys->expiry_time)),
                  "From then on, every call over TLS.", "Renew it, and reload jobtopd."};
  found.push_back(left > 0 ? WarningOf("config", flaw) : ErrorOf("config", flaw));
}

v1::Diagnosis CheckStateFolder(const std::string& folder) {
  const std::string fix = "Set store.directory to a folder on a local disk.";
  if (folder.empty())
    return WarningOf("state",
                     {"there is no state folder", "All records of jobs, when jobtopd stops.", fix});
  const FileSystem system = FileSystemOf(folder);
  const std::string found = absl::StrCat(folder, " is on ", system.name);
  if (system.kind == FileSystem::Kind::kLocalDisk) return AllWell("state", found);
  return WarningOf("state", {found, "At a reboot, the jobs that no archive has.",
                             fix + " On a node without a disk, set archive.address."});
}

}  // namespace jobtop
