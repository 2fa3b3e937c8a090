#include "schedulers/gridengine/ge_layout.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "collectors/kernel_text.h"
#include "common/units.h"
#include "schedulers/job_environment.h"

namespace jobtop {
namespace {

std::optional<JobName> GeName(absl::string_view text) {
  const size_t dot = text.find('.');
  const std::optional<uint64_t> number = ParseUnsigned(text.substr(0, dot));
  const std::optional<uint64_t> task =
      dot == absl::string_view::npos ? 1 : ParseUnsigned(text.substr(dot + 1));
  if (!number || !task) return std::nullopt;
  return JobName{.job_id = absl::StrCat(*number, ".", *task)};
}

// Returns the names in a path that follow active_jobs: the job's, such as "42.1", and then the id
// of a parallel task if the folder belongs to one.
std::vector<std::string> WithinActiveJobs(absl::string_view folder) {
  constexpr absl::string_view kSpool = "/active_jobs/";
  const size_t at = folder.rfind(kSpool);
  if (at == absl::string_view::npos) return {};
  return absl::StrSplit(folder.substr(at + kSpool.size()), '/', absl::SkipEmpty());
}

}  // namespace

std::optional<JobName> GeLayout::MatchJob(const std::vector<absl::string_view>& path) const {
  if (path.size() < 2) return std::nullopt;
  absl::string_view parent = path[path.size() - 2];
  absl::string_view name = path.back();
  if (parent == "UGE") return GeName(name);
  const bool is_slice = absl::ConsumeSuffix(&name, ".slice");
  if (!is_slice && !absl::ConsumeSuffix(&name, ".scope") && !absl::ConsumeSuffix(&name, ".service"))
    return std::nullopt;
  if (parent == "system.slice" && absl::ConsumePrefix(&name, "sge-")) return GeName(name);
  if (!absl::ConsumeSuffix(&parent, "-jobs.slice") || !absl::ConsumePrefix(&name, parent))
    return std::nullopt;
  return absl::ConsumePrefix(&name, is_slice ? "-jobs-" : ".") ? GeName(name) : std::nullopt;
}

Place GeLayout::PlaceOf(const std::vector<absl::string_view>& /*path*/) const {
  return {.role = v1::ROLE_VISITOR};
}

bool GeLayout::IsHelper(const Place& place, absl::string_view name, uid_t uid) const {
  return !place.holds_tasks || (uid == 0 && name == "sge_shepherd");
}

std::optional<v1::Claims> GeLayout::ClaimsIn(absl::string_view environment) const {
  const std::vector<std::string> spool =
      WithinActiveJobs(FindVariable(environment, "SGE_JOB_SPOOL_DIR").value_or(""));
  const std::optional<uint64_t> number = ParseUnsigned(JobVariable(environment, "JOB_ID"));
  if (spool.empty() || !number) return std::nullopt;
  v1::Claims claims = CommonClaims(environment, "JOB_NAME");
  const std::optional<uint64_t> task = ParseUnsigned(JobVariable(environment, "SGE_TASK_ID"));
  claims.set_display_id(task ? absl::StrCat(*number, ".", *task) : absl::StrCat(*number));
  claims.set_runs_script(spool.size() == 1);
  const auto count = [environment](absl::string_view name) {
    return ParseUnsigned32(JobVariable(environment, name)).value_or(0);
  };
  if (task && count("SGE_TASK_STEPSIZE") > 0) {
    claims.set_array_size(
        Excess(count("SGE_TASK_LAST"), count("SGE_TASK_FIRST")) / count("SGE_TASK_STEPSIZE") + 1);
  }
  // A parallel task has a name, a queue and counts of hosts and slots of its own.
  if (!claims.runs_script()) {
    claims.clear_name();
    return claims;
  }
  claims.set_queue(JobVariable(environment, "QUEUE"));
  claims.set_account(JobVariable(environment, "SGE_ACCOUNT"));
  if (const uint32_t hosts = count("NHOSTS"); hosts > 0) claims.set_node_count(hosts);
  if (const uint32_t slots = count("NSLOTS"); slots > 0) {
    claims.mutable_allocation()->set_cpus(slots);
    claims.set_tasks(slots);
    claims.set_cpus_per_task(1);
  }
  return claims;
}

bool GeLayout::IsLauncher(absl::string_view program) const {
  return program == "sge_execd" || program == "sge_shepherd";
}

std::optional<Launched> GeLayout::Identify(const Launch& launch) const {
  const std::vector<std::string> spool = WithinActiveJobs(launch.directory);
  const std::optional<JobName> name = spool.empty() ? std::nullopt : GeName(spool[0]);
  if (launch.program != "sge_shepherd" || !name) return std::nullopt;
  Launched job{.job_id = name->job_id, .place = {.role = v1::ROLE_LEADER}, .by_launcher = true};
  if (spool.size() > 1)
    job.place = {.step = spool[1].substr(0, spool[1].find('.')), .role = v1::ROLE_VISITOR};
  const std::optional<uint64_t> group =
      FirstNumber(launch.read_file(launch.directory + "/addgrpid"));
  if (group && std::ranges::count(launch.groups, *group) > 0) {
    job.group = static_cast<gid_t>(*group);
    return job;
  }
  // A prolog lacks the job's group, and so does an epilog. But an epilog's shepherd has counted the
  // CPU time of a job that was too brief to be seen, which matters unless a cgroup has counted it.
  job.is_aftermath = true;
  return FindVariable(launch.environment, "SGE_JOBEXIT_STAT") && !launch.uses_cgroups
             ? std::optional(job)
             : std::nullopt;
}

}  // namespace jobtop
