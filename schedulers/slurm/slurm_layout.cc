#include "schedulers/slurm/slurm_layout.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "collectors/kernel_text.h"
#include "collectors/procfs/proc_files.h"
#include "common/host_list.h"
#include "common/units.h"
#include "schedulers/job_environment.h"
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

// Returns the sum of a list such as "32(x2),16", in which a number can stand for several nodes.
std::optional<uint32_t> SumOverNodes(absl::string_view list) {
  uint64_t sum = 0;
  for (absl::string_view item : absl::StrSplit(list, ',')) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(absl::StripSuffix(item, ")"), "(x");
    const std::optional<uint32_t> each = ParseUnsigned32(parts.first);
    const std::optional<uint32_t> nodes = parts.second.empty() ? 1 : ParseUnsigned32(parts.second);
    if (!each || !nodes || (sum += uint64_t{*each} * *nodes) > UINT32_MAX) return std::nullopt;
  }
  return sum;
}

// Reads a job's request from its environment. Slurm sets some variables only if the job asked for
// them, and a job that was submitted from another inherits the other's. So each of those is checked
// against the variables that Slurm always sets.
class JobVariables {
 public:
  explicit JobVariables(absl::string_view environment) : environment_(environment) {}

  absl::string_view Text(absl::string_view name) const {
    return FindVariable(environment_, name).value_or("");
  }
  std::optional<uint32_t> Number(absl::string_view name) const {
    return ParseUnsigned32(Text(name));
  }

  // Returns whether this is the batch script's environment. srun replaces the job's numbers of
  // tasks and its list of GPUs with those of its step.
  bool is_of_script() const {
    return Text("SLURM_STEP_NUM_TASKS").empty() && !Text("SLURM_TASKS_PER_NODE").empty();
  }

  void AddAllocation(v1::Claims& claims) const {
    const std::optional<uint32_t> cpus = SumOverNodes(Text("SLURM_JOB_CPUS_PER_NODE"));
    if (cpus > 0U) claims.mutable_allocation()->set_cpus(*cpus);
    const std::optional<uint32_t> of_cpu = Number("SLURM_MEM_PER_CPU");
    const std::optional<uint32_t> of_node = Number("SLURM_MEM_PER_NODE");
    if (of_cpu) claims.set_memory_form(v1::MEMORY_FORM_PER_CPU);
    if (of_node) claims.set_memory_form(v1::MEMORY_FORM_PER_NODE);
    if (Number("SLURM_MEM_PER_GPU"))
      claims.set_memory_form(of_cpu || of_node ? v1::MEMORY_FORM_UNSPECIFIED
                                               : v1::MEMORY_FORM_PER_GPU);
    const uint64_t mib = uint64_t{of_cpu.value_or(0)} * cpus.value_or(0) +
                         uint64_t{of_node.value_or(0)} * claims.node_count();
    if (mib > 0 && mib <= UINT64_MAX / kMiB && !(of_cpu && of_node))
      claims.mutable_allocation()->set_memory_bytes(mib * kMiB);
    claims.set_exclusive(Text("SLURM_JOB_EXCLUSIVE") == "NODE" ||
                         Text("SLURM_JOB_EXCLUSIVE") == "TOPO");
  }

  void AddTasks(v1::Claims& claims) const {
    const std::optional<uint32_t> requested = Number("SLURM_NTASKS");
    if (requested && requested != SumOverNodes(Text("SLURM_TASKS_PER_NODE"))) return;
    const uint32_t tasks = requested.value_or(claims.node_count());
    const uint32_t each = Number("SLURM_CPUS_PER_TASK").value_or(1);
    if (tasks == 0 || each == 0 || uint64_t{tasks} * each > claims.allocation().cpus()) return;
    claims.set_tasks(tasks);
    claims.set_cpus_per_task(each);
    if (const auto count = Number("SLURM_NTASKS_PER_NODE"); count > 0U)
      claims.set_tasks_per_node(*count);
  }

  void AddGpus(v1::Claims& claims) const {
    constexpr size_t kMostGpus = 256;
    const auto gpus = ParseCpuList(Text("SLURM_JOB_GPUS").substr(0, kMaxJobVariableBytes));
    if (gpus.size() > kMostGpus || gpus.size() != Number("SLURM_GPUS_ON_NODE").value_or(0)) return;
    claims.set_lists_gpus(true);
    claims.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  }

 private:
  absl::string_view environment_;
};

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
  // Only cgroup v2 needs a command line to name the job, and there tasks are always below user/.
  place.may_name_job = path.size() == 1 || !place.holds_tasks;
  return place;
}

bool SlurmLayout::IsHelper(const Place& place, absl::string_view name, uid_t uid) const {
  // Before Slurm 26.05, a sleep process holds the extern step open.
  return !place.holds_tasks ||
         (uid == 0 && (name == "slurmstepd" || (place.login && name == "sleep")));
}

std::optional<std::string> SlurmLayout::JobIdInTitle(absl::string_view title) const {
  if (!absl::ConsumePrefix(&title, "slurmstepd: [")) return std::nullopt;
  const size_t dot = title.find('.');
  if (dot == absl::string_view::npos || !ParseUnsigned32(title.substr(0, dot))) return std::nullopt;
  return std::string(title.substr(0, dot));
}

std::optional<std::string> SlurmLayout::JobIdIn(absl::string_view environment) const {
  std::optional<std::string> id = JobLayout::JobIdIn(environment);
  return id == "" ? JobVariable(environment, "SLURM_JOB_ID") : id;
}

std::optional<v1::Claims> SlurmLayout::ClaimsIn(absl::string_view environment) const {
  const JobVariables variables(environment);
  const absl::string_view job_id = variables.Text("SLURM_JOB_ID");
  if (job_id.empty()) return std::nullopt;
  v1::Claims claims = CommonClaims(environment, "SLURM_JOB_NAME");
  const std::optional<uint32_t> array = variables.Number("SLURM_ARRAY_JOB_ID");
  const std::optional<uint32_t> task = variables.Number("SLURM_ARRAY_TASK_ID");
  if (array && task) {
    claims.set_display_id(absl::StrCat(*array, "_", *task));
    if (const auto size = variables.Number("SLURM_ARRAY_TASK_COUNT")) claims.set_array_size(*size);
  }
  claims.set_first_host(
      FirstHost(variables.Text("SLURM_JOB_NODELIST")).substr(0, kMaxJobVariableBytes));
  if (const auto nodes = variables.Number("SLURM_JOB_NUM_NODES")) claims.set_node_count(*nodes);
  claims.set_queue(JobVariable(environment, "SLURM_JOB_PARTITION"));
  claims.set_account(JobVariable(environment, "SLURM_JOB_ACCOUNT"));
  claims.set_cluster(JobVariable(environment, "SLURM_CLUSTER_NAME"));
  if (const auto end = variables.Number("SLURM_JOB_END_TIME")) claims.set_limit_time(*end);
  // A step of a heterogeneous job has the first component's variables on every node.
  const std::optional<uint32_t> leader = variables.Number("SLURM_JOB_ID_HET_GROUP_0");
  if (leader && !variables.is_of_script()) return claims;
  variables.AddAllocation(claims);
  if (!variables.is_of_script()) return claims;
  if (leader && leader == ParseUnsigned32(job_id))
    claims.set_display_id(absl::StrCat(*leader, "+0"));
  variables.AddTasks(claims);
  variables.AddGpus(claims);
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
