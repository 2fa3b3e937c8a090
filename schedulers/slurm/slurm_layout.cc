#include "schedulers/slurm/slurm_layout.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collectors/procfs/proc_files.h"
#include "common/host_list.h"
#include "common/units.h"
#include "schedulers/claims.h"
#include "schedulers/ranks.h"
#include "schedulers/slurm/slurm_ids.h"

namespace jobtop {
namespace {

std::optional<uint32_t> NumberAfterPrefix(absl::string_view name, absl::string_view prefix) {
  return absl::ConsumePrefix(&name, prefix) ? ParseUnsigned32(name) : std::nullopt;
}

v1::Role RoleOfStep(const std::string& step) {
  if (step == "batch") return v1::ROLE_LEADER;
  return step == "extern" || step == "interactive" ? v1::ROLE_MEMBER : v1::ROLE_VISITOR;
}

}  // namespace

std::optional<JobName> SlurmLayout::MatchJob(const std::vector<absl::string_view>& path) const {
  if (path.size() < 2) return std::nullopt;
  JobName name;
  if (const std::optional<uint32_t> id = NumberAfterPrefix(path.back(), "job_")) {
    name.job_id = absl::StrCat(*id);
  } else if (IsSluid(path.back())) {
    name.alias = std::string(path.back());
  } else {
    return std::nullopt;
  }

  absl::string_view parent = path[path.size() - 2];
  if (absl::ConsumeSuffix(&parent, "slurmstepd.scope")) {
    if (!parent.empty() && !absl::ConsumeSuffix(&parent, "_")) return std::nullopt;
    name.node = std::string(parent);
    return name;
  }
  name.uid = NumberAfterPrefix(parent, "uid_");
  if (!name.uid || path.size() < 3) return std::nullopt;
  absl::string_view root = path[path.size() - 3];
  if (root == "slurm") return name;
  if (!absl::ConsumePrefix(&root, "slurm_")) return std::nullopt;
  name.node = std::string(root);
  return name;
}

Place SlurmLayout::PlaceOf(const std::vector<absl::string_view>& path) const {
  Place place;
  if (path.empty() || !absl::StartsWith(path[0], "step_")) return place;
  const std::optional<std::string> step = ParseSlurmStep(absl::StripPrefix(path[0], "step_"));
  if (!step) return place;
  place.step = *step;
  place.role = RoleOfStep(*step);
  place.login = *step == "extern";
  place.holds_tasks = path.size() != 2 || path[1] != "slurm";
  // Titles matter only on v2, where tasks are always below user/.
  place.may_name_job = path.size() == 1 || !place.holds_tasks;
  return place;
}

bool SlurmLayout::IsHelper(const Place& place, absl::string_view name, uid_t uid) const {
  // Until 26.05 a sleep holds the extern step open.
  return !place.holds_tasks ||
         (uid == 0 && (name == "slurmstepd" || (place.login && name == "sleep")));
}

std::optional<std::string> SlurmLayout::JobIdInTitle(absl::string_view title) const {
  if (!absl::ConsumePrefix(&title, "slurmstepd: [")) return std::nullopt;
  const size_t dot = title.find('.');
  if (dot == absl::string_view::npos || !ParseUnsigned32(title.substr(0, dot))) return std::nullopt;
  return std::string(title.substr(0, dot));
}

std::optional<v1::Claims> SlurmLayout::ClaimsIn(absl::string_view environment) const {
  const auto variable = [environment](absl::string_view name) {
    return FindVariable(environment, name).value_or("");
  };
  if (variable("SLURM_JOB_ID").empty()) return std::nullopt;
  v1::Claims claims = BasicClaims(environment, "SLURM_JOB_NAME");
  const std::optional<uint32_t> array = ParseUnsigned32(variable("SLURM_ARRAY_JOB_ID"));
  const std::optional<uint32_t> task = ParseUnsigned32(variable("SLURM_ARRAY_TASK_ID"));
  if (array && task) claims.set_display_id(absl::StrCat(*array, "_", *task));
  claims.set_first_host(FirstHost(variable("SLURM_JOB_NODELIST")).substr(0, kMaxClaimBytes));
  if (const auto nodes = ParseUnsigned32(variable("SLURM_JOB_NUM_NODES")))
    claims.set_node_count(*nodes);
  if (!variable("SLURM_MEM_PER_CPU").empty()) claims.set_memory_form(v1::MEMORY_FORM_PER_CPU);
  if (!variable("SLURM_MEM_PER_NODE").empty()) claims.set_memory_form(v1::MEMORY_FORM_PER_NODE);
  return claims;
}

std::optional<Launched> SlurmLayout::Identify(const Launch& launch) const {
  // Root's helpers start a moment before they are put in the job's cgroup.
  const std::optional<std::string> job_id = JobIdInTitle(launch.title);
  if (!job_id || launch.uid == 0 || launch.uses_cgroups) return std::nullopt;
  const size_t start = launch.title.find('.') + 1;
  const std::string step =
      "step_" + launch.title.substr(start, launch.title.find_first_of("] ", start) - start);
  return Launched{.job_id = *job_id, .place = PlaceOf({step}), .by_launcher = true};
}

std::optional<v1::Rank> SlurmLayout::RankIn(const Place& place,
                                            absl::string_view environment) const {
  // A job's script has these variables too.
  if (!ParseUnsigned32(place.step)) return std::nullopt;
  std::optional<v1::Rank> rank =
      RankInVariables(environment, place.step, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  // The other ranks of a heterogeneous step may be in another job.
  if (rank && FindVariable(environment, "SLURM_HET_SIZE")) rank->clear_group_size();
  return rank;
}

}  // namespace jobtop
