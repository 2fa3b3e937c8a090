// Checks of a site's slurm.conf.
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/diagnosis.h"
#include "schedulers/queries.h"
#include "schedulers/slurm/slurm_conf.h"
#include "schedulers/slurm/slurm_scheduler.h"

namespace jobtop {
namespace {

constexpr const char* kSlurmHook = "slurm-task-epilog";

// Returns true unless Slurm shows that every node's address is its name.
bool MayHaveOwnAddresses(const Scheduler& slurm) {
  std::vector<std::string> names;
  for (const SchedulerHost& host : slurm.ListHosts().value_or(std::vector<SchedulerHost>()))
    names.push_back(host.name);
  if (names.empty()) return true;
  const auto addresses = slurm.FindAddresses(names);
  return !addresses.ok() || !addresses->empty();
}

}  // namespace

v1::Diagnosis SlurmScheduler::DiagnoseAccounting(const std::string& config) const {
  const absl::Status status = Sacct("1").status();
  if (status.ok()) return AllWell("accounting", "sacct answers");
  if (!absl::IsUnimplemented(status)) {
    return ErrorOf(
        "accounting",
        {CauseOf(status), "Summaries of the jobs and array tasks that squeue has forgotten.",
         "Start slurmdbd, and make sacct work on this host."});
  }
  // The archive asks about finished jobs once a minute.
  constexpr uint32_t kLeastJobAgeSeconds = 120;
  const std::string setting = SettingIn(config, "MinJobAge");
  const uint32_t age = ParseUnsigned32(setting.substr(0, setting.find(' '))).value_or(0);
  if (age == 0 || age >= kLeastJobAgeSeconds)
    return AllWell("accounting",
                   "there is no database, but squeue keeps finished jobs long enough");
  return WarningOf("accounting", {absl::StrCat("Slurm forgets a job ", age,
                                               " s after its end, and has no accounting database"),
                                  "The time limits of brief jobs, and whether they were cancelled.",
                                  absl::StrCat("Run slurmdbd, or set MinJobAge to ",
                                               kLeastJobAgeSeconds, " or more.")});
}

std::vector<v1::Diagnosis> SlurmScheduler::DiagnoseNode(const std::string& /*host*/) const {
  // No job has this id, which is the highest that Slurm gives out in one cluster.
  const absl::Status status = Squeue({"--jobs=67108863"}).status();
  if (!status.ok()) return {DaemonCannotAsk(status, "Make squeue work for root on that node.")};
  if (geteuid() == 0) return {};
  const std::string config = commands_.CachedOutput({"scontrol", "show", "config"}).value_or("");
  if (!absl::StrContains(SettingIn(config, "PrivateData"), "jobs")) return {};
  return {
      WarningOf("scheduler", {"PrivateData hides jobs from jobtopd, unless its user is an operator",
                              "Grades and advice in the jobs' output.", "Run jobtopd as root."})};
}

std::vector<v1::Diagnosis> SlurmScheduler::Diagnose() const {
  const absl::StatusOr<std::string> answer = commands_.Output({"scontrol", "show", "config"});
  if (!answer.ok()) return {DoctorCannotAsk(answer.status(), "scontrol", "partitions")};
  const std::string& config = *answer;
  std::string program = SettingIn(config, "TaskEpilog");
  if (program == "(null)") program.clear();
  std::vector<v1::Diagnosis> found = {
      CheckHook("TaskEpilog", program, kSlurmHook,
                "Add TaskEpilog=" + HookPath(kSlurmHook) +
                    " to slurm.conf, and run 'scontrol reconfigure'.")};
  const std::vector<std::string> programs =
      ValuesInSlurmConf(SettingIn(config, "SLURM_CONF"), "TaskEpilog");
  for (const std::string& other : programs) {
    if (other == programs.back() || !RunsHook(programs.back(), kSlurmHook) ||
        other.ends_with(kSlurmHook))
      continue;
    if (found.front().severity() == v1::SEVERITY_UNSPECIFIED) found.clear();
    found.push_back(DisplacedHookError(
        "jobtop's is the last of several TaskEpilog lines", other,
        "Remove jobtop's line, and call " + HookPath(kSlurmHook) + " from that script."));
  }
  found.push_back(DiagnoseAccounting(config));
  if (absl::StrContains(SettingIn(config, "PrivateData"), "nodes") && MayHaveOwnAddresses(*this)) {
    found.push_back(WarningOf(
        kAddressesCheck,
        {"PrivateData=nodes hides each node's NodeAddr from users",
         "Users' views and summaries of the nodes whose names do not lead to them.",
         "Make the nodes' names resolve on the login nodes, or set network.host_suffix."}));
  }
  if (!absl::StrContains(SettingIn(config, "ProctrackType"), "cgroup")) {
    found.push_back(WarningOf(
        "cgroups",
        {"Slurm does not track jobs with cgroups",
         "Exact memory peaks, and jobs that are shorter than the interval.",
         "Set ProctrackType=proctrack/cgroup and JobAcctGatherType=jobacct_gather/cgroup."}));
  }
  return found;
}

}  // namespace jobtop
