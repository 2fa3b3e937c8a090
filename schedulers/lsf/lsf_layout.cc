#include "schedulers/lsf/lsf_layout.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "schedulers/job_environment.h"
#include "schedulers/lsf/lsf_output.h"

namespace jobtop {

std::optional<JobName> LsfLayout::MatchJob(const std::vector<absl::string_view>& path) const {
  if (path.size() < 3 || path[path.size() - 3] != "lsf") return std::nullopt;
  absl::string_view name = path.back();
  if (!absl::ConsumePrefix(&name, "job.")) return std::nullopt;
  const std::optional<std::string> id = ParseBracketId(name.substr(0, name.find('.')));
  return id ? std::optional(JobName{.job_id = *id}) : std::nullopt;
}

Place LsfLayout::PlaceOf(const std::vector<absl::string_view>& /*path*/) const {
  return {.role = v1::ROLE_VISITOR};
}

bool LsfLayout::IsHelper(const Place& /*place*/, absl::string_view name, uid_t uid) const {
  return uid == 0 && IsLauncher(name);
}

std::optional<v1::Claims> LsfLayout::ClaimsIn(absl::string_view environment) const {
  const std::optional<std::string> id =
      LsfJobId(JobVariable(environment, "LSB_JOBID"), JobVariable(environment, "LSB_JOBINDEX"));
  if (!id) return std::nullopt;
  v1::Claims claims = CommonClaims(environment, "LSB_JOBNAME");
  claims.set_display_id(*id);
  claims.set_runs_script(!FindVariable(environment, "LSF_PM_TASKID"));
  const std::vector<absl::string_view> words = absl::StrSplit(
      FindVariable(environment, "LSB_MCPU_HOSTS").value_or(""), ' ', absl::SkipEmpty());
  if (!words.empty()) claims.set_node_count(words.size() / 2);
  // Each host's name is followed by its slots.
  uint32_t slots = 0;
  for (size_t i = 1; i < words.size(); i += 2) slots += ParseUnsigned32(words[i]).value_or(0);
  if (slots > 0) {
    claims.mutable_allocation()->set_cpus(slots);
    claims.set_tasks(slots);
    claims.set_cpus_per_task(1);
  }
  claims.set_queue(JobVariable(environment, "LSB_QUEUE"));
  claims.set_account(JobVariable(environment, "LSB_PROJECT_NAME"));
  return claims;
}

bool LsfLayout::IsLauncher(absl::string_view program) const {
  return program == "sbatchd" || program == "res";
}

std::optional<Launched> LsfLayout::Identify(const Launch& launch) const {
  const std::optional<v1::Claims> claims = ClaimsIn(launch.environment);
  // A post-exec command has the job's environment too.
  if (!claims || launch.uid == 0 || launch.uses_cgroups ||
      FindVariable(launch.environment, "LSB_JOBEXIT_STAT"))
    return std::nullopt;
  const bool leads = claims->runs_script() && launch.program == "sbatchd";
  return Launched{.job_id = claims->display_id(),
                  .place = {.role = leads ? v1::ROLE_LEADER : v1::ROLE_VISITOR}};
}

}  // namespace jobtop
