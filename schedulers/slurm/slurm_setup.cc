// Checks of a site's slurm.conf.
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "schedulers/diagnosis.h"
#include "schedulers/queries.h"
#include "schedulers/slurm/slurm_scheduler.h"

namespace jobtop {
namespace {

constexpr const char* kSlurmHook = "slurm-task-epilog";

void FindTaskEpilogs(const std::string& path, int depth, std::vector<std::string>& programs) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = absl::StrSplit(
        line.substr(0, line.find('#')), absl::ByAnyChar("= \t\r\""), absl::SkipEmpty());
    if (words.size() < 2) continue;
    if (absl::EqualsIgnoreCase(words[0], "TaskEpilog")) programs.push_back(words[1]);
    if (absl::EqualsIgnoreCase(words[0], "Include") && depth < 4)
      FindTaskEpilogs(
          words[1][0] == '/' ? words[1] : path.substr(0, path.rfind('/') + 1) + words[1], depth + 1,
          programs);
  }
}

}  // namespace

std::vector<v1::Diagnosis> SlurmScheduler::Diagnose() const {
  const std::string config = CachedOutput({"scontrol", "show", "config"});
  if (config.empty()) return {};
  std::string program = SettingIn(config, "TaskEpilog");
  if (program == "(null)") program.clear();
  std::vector<v1::Diagnosis> found = {
      JudgeHook("TaskEpilog", program, kSlurmHook,
                "Add TaskEpilog=" + HookPath(kSlurmHook) +
                    " to slurm.conf, and run 'scontrol reconfigure'.")};
  std::vector<std::string> programs;
  FindTaskEpilogs(SettingIn(config, "SLURM_CONF"), 0, programs);
  for (const std::string& other : programs) {
    if (other == programs.back() || !RunsHook(programs.back(), kSlurmHook) ||
        other.ends_with(kSlurmHook))
      continue;
    if (found.front().severity() == v1::SEVERITY_UNSPECIFIED) found.clear();
    found.push_back(DisplacedBy(
        "jobtop's is the last of several TaskEpilog lines", other,
        "Remove jobtop's line, and call " + HookPath(kSlurmHook) + " from that script."));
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
