#include "schedulers/pbs/pbs_layout.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/job_environment.h"
#include "schedulers/pbs/pbs_facts.h"

namespace jobtop {
namespace {

// Guesses the job from the name of its cgroup on v2. "9025.1" is a plain job, and "9025.4" is
// probably task 3 of an array.
std::optional<JobName> NameOnV2(absl::string_view folder) {
  const size_t dot = folder.find('.');
  const std::optional<uint64_t> number = ParseUnsigned(folder.substr(0, dot));
  const std::optional<uint64_t> suffix =
      dot == absl::string_view::npos ? 1 : ParseUnsigned(folder.substr(dot + 1));
  if (!number || !suffix) return std::nullopt;
  return JobName{
      .job_id = *suffix <= 1 ? absl::StrCat(*number) : absl::StrCat(*number, "[", *suffix - 1, "]"),
      .is_guess = true};
}

}  // namespace

std::optional<JobName> PbsLayout::MatchJob(const std::vector<absl::string_view>& path) const {
  if (path.size() < 2 || absl::EndsWith(path.back(), ".orphan")) return std::nullopt;
  const absl::string_view parent = path[path.size() - 2];
  const bool in_service = path.size() > 2 && absl::EndsWith(path[path.size() - 3], ".service");
  absl::string_view id = path.back();
  if (in_service && parent == "jobs") return NameOnV2(id);
  const bool is_slice = parent == "pbspro.slice" && absl::ConsumePrefix(&id, "pbspro-");
  if (!is_slice && parent != "pbspro" && parent != "torque" && !(in_service && parent == "jobid"))
    return std::nullopt;
  const std::optional<std::string> job_id =
      ParsePbsJobId(absl::StrReplaceAll(id, {{"\\x5b", "["}, {"\\x5d", "]"}, {"\\x2d", "-"}}));
  return job_id ? std::optional(JobName{.job_id = *job_id}) : std::nullopt;
}

Place PbsLayout::PlaceOf(const std::vector<absl::string_view>& /*path*/) const {
  return {.role = v1::ROLE_MEMBER};
}

bool PbsLayout::IsHelper(const Place& /*place*/, absl::string_view name, uid_t uid) const {
  return uid == 0 && name == "pbs_mom";
}

std::optional<v1::Claims> PbsLayout::ClaimsIn(absl::string_view environment) const {
  const std::string id = JobVariable(environment, "PBS_JOBID");
  if (!ParsePbsJobId(id)) return std::nullopt;
  v1::Claims claims = CommonClaims(environment, "PBS_JOBNAME");
  claims.set_display_id(id);
  // Tasks are numbered from 1 on each node, in PBS with the node's number in front.
  claims.set_runs_script(ParseUnsigned(JobVariable(environment, "PBS_NODENUM")).value_or(0) == 0 &&
                         ParseUnsigned(FindVariable(environment, "PBS_TASKNUM").value_or("1")) ==
                             1U);
  if (const auto nodes = ParseUnsigned32(JobVariable(environment, "PBS_NUM_NODES")))
    claims.set_node_count(*nodes);
  claims.set_queue(JobVariable(environment, "PBS_QUEUE"));
  claims.set_account(JobVariable(environment, "PBS_ACCOUNT"));
  // Only Torque gives the whole job's CPUs. PBS's NCPUS is those of one chunk.
  if (const auto cpus = ParseUnsigned32(JobVariable(environment, "PBS_NP")); cpus > 0U)
    claims.mutable_allocation()->set_cpus(*cpus);
  return claims;
}

std::string PbsLayout::SettleId(const JobName& name, const v1::Claims& claims) const {
  const std::string claimed = ParsePbsJobId(claims.display_id()).value_or("");
  const auto number = [](const std::string& id) { return id.substr(0, id.find('[')); };
  return number(claimed) == number(name.job_id) ? claimed : name.job_id;
}

bool PbsLayout::IsLauncher(absl::string_view program) const { return program == "pbs_mom"; }

std::optional<Launched> PbsLayout::Identify(const Launch& launch) const {
  const std::optional<v1::Claims> claims = ClaimsIn(launch.environment);
  // Root's prologues and epilogues can have a job's id too.
  if (!claims || (launch.uid == 0 && !FindVariable(launch.environment, "PBS_JOBCOOKIE")))
    return std::nullopt;
  return Launched{.job_id = ParsePbsJobId(claims->display_id()).value_or(""),
                  .place = {.role = claims->runs_script() ? v1::ROLE_LEADER : v1::ROLE_VISITOR},
                  .marker = absl::StrCat(launch.directory, "/jobs/", claims->display_id(), ".JB")};
}

}  // namespace jobtop
