#include "schedulers/slurm/slurm_scheduler.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "common/whole_number.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/request_forms.h"
#include "model/task_ranges.h"
#include "schedulers/queries.h"
#include "schedulers/slurm/slurm_conf.h"
#include "schedulers/slurm/slurm_directives.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_limits.h"
#include "schedulers/slurm/slurm_output.h"
#include "schedulers/slurm/slurm_records.h"

namespace jobtop {
namespace {

// Every node repeats these queries, so their results are kept for a long time. Two results are
// large: sinfo makes the controller send its whole table of nodes, whose sizes hardly ever change,
// and a QOS comes with the usage of all its users.
constexpr double kSettingsLifeSeconds = 1800;
constexpr double kLargeAnswerLifeSeconds = 6 * 3600;

SchedulerCommands::Setup SlurmCommands(const Config::Scheduler& config) {
  SchedulerCommands::Setup setup{
      .title = "Slurm",
      .timeout_seconds = config.timeout_seconds,
      .version_command = {"squeue", "--version"},
      .unset_prefixes = {"SQUEUE_", "SCONTROL_", "SINFO_", "SACCT_", "SLURM_CLUSTERS="},
      .variables = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"},
      .refusals = {"Invalid job id", " not found", "Access/permission denied",
                   "No partitions in the system", "No nodes in the system"}};
  if (!config.cluster.empty()) setup.variables.push_back("SLURM_CLUSTERS=" + config.cluster);
  return setup;
}

// Requested about another cluster, some commands first print a line with its name.
absl::string_view WithoutClusterLine(absl::string_view output) {
  return absl::StartsWith(output, "CLUSTER: ") ? output.substr(output.find('\n') + 1) : output;
}

// Slurm escapes nothing, so only a separator that job owners cannot guess keeps a job's name from
// forging fields or records.
std::string NewSeparator() { return absl::StrCat("|", RandomToken(), "|"); }

}  // namespace

SlurmScheduler::SlurmScheduler(const Config::Scheduler& config)
    : cluster_(config.cluster), commands_(SlurmCommands(config)) {}

bool SlurmScheduler::IsConfigured() const {
  return !Environment("SLURM_CONF").empty() || !Environment("SLURM_CONF_SERVER").empty() ||
         Exists("/etc/slurm/slurm.conf") || Exists("/run/slurm/conf/slurm.conf");
}

std::optional<JobReference> SlurmScheduler::ParseJobId(absl::string_view typed) const {
  return ParseSlurmJobId(typed);
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::Squeue(
    const std::vector<std::string>& selection) const {
  const std::string separator = NewSeparator();
  std::vector<std::string> arguments = {"squeue",      "--noheader",
                                        "--all",       "--local",
                                        "--noconvert", "--Format=" + SqueueFormat(separator)};
  arguments.insert(arguments.end(), selection.begin(), selection.end());
  ASSIGN_OR_RETURN(const CommandResult result, commands_.Run(std::move(arguments)));
  if (!result.succeeded) {
    if (absl::StrContains(result.errors, "Invalid job id")) return std::vector<v1::Facts>();
    return commands_.Failure("squeue", result);
  }
  absl::StatusOr<std::vector<v1::Facts>> jobs =
      ParseSqueue(WithoutClusterLine(result.output), separator);
  if (!jobs.ok()) return commands_.NotUnderstood("squeue", jobs.status());
  std::ranges::stable_sort(*jobs, InDisplayOrder);
  return jobs;
}

absl::Status SlurmScheduler::ReadSacct(const std::string& ids,
                                       const std::function<void(v1::Facts)>& sink) const {
  if (!commands_.Find("sacct")) return absl::UnimplementedError("sacct is not installed");
  const std::string separator = NewSeparator();
  const std::string columns = SacctColumnsOf(commands_.Version());
  std::vector<std::string> arguments = {"sacct",
                                        "--noheader",
                                        "--parsable",
                                        "--noconvert",
                                        "--allusers",
                                        "--duplicates",
                                        "--delimiter=" + separator,
                                        "--jobs=" + ids,
                                        "--format=" + columns};
  if (!cluster_.empty()) arguments.push_back("--clusters=" + cluster_);
  SacctParser parser(separator, columns, [&sink](v1::Facts facts) {
    if (const std::optional<uint32_t> uid = ParseUnsigned32(facts.cancelled_by()))
      facts.set_cancelled_by(UserName(*uid));
    sink(std::move(facts));
  });
  const auto consume = [&parser](std::string& output) { output.erase(0, parser.Add(output)); };
  ASSIGN_OR_RETURN(const CommandResult result, commands_.Run(std::move(arguments), consume));
  if (!result.succeeded) {
    if (absl::StrContains(result.errors, "accounting storage is disabled"))
      return absl::UnimplementedError("Slurm has no accounting database");
    return commands_.Failure("sacct", result);
  }
  const absl::Status parsed = parser.Finish(result.output);
  return parsed.ok() ? parsed : commands_.NotUnderstood("sacct", parsed);
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::Sacct(const std::string& ids) const {
  std::vector<v1::Facts> jobs;
  RETURN_IF_ERROR(ReadSacct(ids, [&jobs](v1::Facts facts) { jobs.push_back(std::move(facts)); }));
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::FindJob(const JobReference& job) const {
  // With exactly one id, squeue asks the controller for that job. With more, it asks for all jobs.
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Squeue({"--states=all", "--jobs=" + job.id}));
  // Requested for one component of a heterogeneous job, squeue prints them all.
  if (absl::StrContains(job.id, '+')) {
    std::erase_if(jobs, [&job](const v1::Facts& facts) { return facts.display_id() != job.id; });
  }
  if (jobs.size() == 1 && !IsEndingOrEnded(jobs[0].state())) AddHostAllocations(jobs[0]);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::FindAccounted(
    const JobReference& job) const {
  return Sacct(job.id);
}

absl::Status SlurmScheduler::ReadAccounted(const JobReference& job,
                                           const std::function<void(v1::Facts)>& sink) const {
  return ReadSacct(job.id, sink);
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::FindManyEnded(
    const std::vector<std::string>& job_ids) const {
  std::vector<std::string> numbers;
  std::ranges::copy_if(job_ids, std::back_inserter(numbers),
                       [](const std::string& id) { return ParseUnsigned32(id) > 0U; });
  if (numbers.empty()) return std::vector<v1::Facts>();
  const std::string ids = absl::StrJoin(numbers, ",");
  absl::StatusOr<std::vector<v1::Facts>> jobs = Sacct(ids);
  if (!absl::IsUnimplemented(jobs.status())) return jobs;
  return Squeue({"--states=all", "--jobs=" + ids});
}

void SlurmScheduler::AddHostAllocations(v1::Facts& facts) const {
  // With --gpus, nodes can have as many CPUs but not as many GPUs, and so not as much memory.
  const bool lacks_memory = facts.request().memory_form() == v1::MEMORY_FORM_PER_GPU &&
                            FindOption(facts.request(), "gpus") &&
                            facts.host_memory_bytes().empty();
  const bool lacks_allocations = facts.host_cpus().empty() || lacks_memory;
  // Facts from sacct are those of a job that the controller has forgotten.
  if (facts.hosts_size() < 2 || facts.hosts_incomplete() || !lacks_allocations ||
      facts.has_accounted())
    return;
  // If this query fails, the allocation on each node stays unknown, and no advice rests on it.
  ReadHostAllocations(
      commands_
          .CachedOutput({"scontrol", "--details", "show", "job", facts.job_id()},
                        kSettingsLifeSeconds, absl::StrCat(WholeNumber(facts.start_time())))
          .value_or(""),
      facts);
}

absl::Status SlurmScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time()) return absl::OkStatus();
  AddHostAllocations(facts);
  // A job's environment can have named the partition, and must not name an option.
  if (facts.has_limits() || facts.queue().empty() || facts.queue().starts_with('-'))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string partition,
                   commands_.CachedOutput(
                       {"scontrol", "--oneliner", "--all", "show", "partition", facts.queue()},
                       kSettingsLifeSeconds));
  if (partition.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string config,
                   commands_.CachedOutput({"scontrol", "show", "config"}, kSettingsLifeSeconds));
  ASSIGN_OR_RETURN(const std::string sizes,
                   commands_.CachedOutput({"sinfo", "--noheader", "--exact", "--format=%m %c",
                                           "--partition=" + facts.queue()},
                                          kLargeAnswerLifeSeconds));
  absl::StatusOr<v1::QueueLimits> limits = ParseQueueLimits(partition, config, sizes);
  if (!limits.ok()) return commands_.NotUnderstood("scontrol show partition", limits.status());
  RETURN_IF_ERROR(ApplyQos(std::string(SlurmValue(partition, ' ', "QoS")), *limits));
  *facts.mutable_limits() = *std::move(limits);
  return AddQosLimits(facts);
}

absl::Status SlurmScheduler::AddQosLimits(v1::Facts& facts) const {
  absl::Status status = ApplyQos(facts.qos(), *facts.mutable_limits());
  if (!status.ok()) facts.clear_limits();
  return status;
}

absl::Status SlurmScheduler::ApplyQos(const std::string& name, v1::QueueLimits& limits) const {
  // This also leaves out the "N/A" of a partition that has no QOS.
  if (!IsPlainName(name)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string config,
                   commands_.CachedOutput({"scontrol", "show", "config"}, kSettingsLifeSeconds));
  if (!EnforcesQosLimits(config)) return absl::OkStatus();
  // sacctmgr would ask slurmdbd, which the nodes of many sites cannot reach.
  ASSIGN_OR_RETURN(const std::string output,
                   commands_.CachedOutput(
                       {"scontrol", "--oneliner", "show", "assoc_mgr", "flags=qos", "qos=" + name},
                       kLargeAnswerLifeSeconds));
  NarrowToQos(output, name, limits);
  return absl::OkStatus();
}

std::optional<OwnJob> SlurmScheduler::FindOwnJob() const {
  OwnJob job{.job_id = Environment("SLURM_JOB_ID"),
             .queue = Environment("SLURM_JOB_PARTITION"),
             .user = Environment("SLURM_JOB_USER")};
  if (!ParseUnsigned32(job.job_id)) return std::nullopt;
  const std::string context = Environment("SLURM_SCRIPT_CONTEXT");
  job.is_on_every_node = context == "epilog_slurmd";
  if (context == "epilog_slurmctld") job.first_host = FirstHost(Environment("SLURM_JOB_NODELIST"));
  if (job.is_on_every_node || !job.first_host.empty())
    job.wait_status = ParseUnsigned32(Environment("SLURM_JOB_EXIT_CODE"));
  return job;
}

std::vector<std::string> SlurmScheduler::Directives(const v1::Facts& facts,
                                                    const v1::Change& change,
                                                    const v1::Change& all) const {
  return SlurmDirectives(facts, change, all);
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::ListJobs(std::optional<uid_t> uid) const {
  if (!uid) return Squeue({});
  return Squeue({absl::StrCat("--user=", *uid)});
}

absl::StatusOr<std::vector<uint32_t>> SlurmScheduler::FindGpus(const std::string& job_id,
                                                               const std::string& host) const {
  ASSIGN_OR_RETURN(const std::string details,
                   commands_.Output({"scontrol", "--all", "--details", "show", "job", job_id}));
  return ParseGpuIndices(details, job_id, host);
}

bool SlurmScheduler::NumbersGpusByDeviceFile(const std::string& host) const {
  const std::string path = SlurmConfPath();
  return !DetectsGpus(ReadSettings(path.substr(0, path.rfind('/') + 1) + "gres.conf"), host);
}

std::vector<std::string> SlurmScheduler::ArrayDirectives(const v1::Facts& /*facts*/,
                                                         const std::vector<uint32_t>& tasks) const {
  return {"#SBATCH --array=" + TaskList(tasks)};
}

bool SlurmScheduler::HasNode(const std::string& name) const {
  return !commands_.Output({"scontrol", "--all", "show", "node", name}).value_or("").empty();
}

absl::StatusOr<std::vector<SchedulerHost>> SlurmScheduler::ListHosts() const {
  ASSIGN_OR_RETURN(const CommandResult result,
                   commands_.Run({"sinfo", "--noheader", "--all", "--local", "--format=%T %N"}));
  if (!result.succeeded) return commands_.Failure("sinfo", result);
  absl::StatusOr<std::vector<SchedulerHost>> hosts =
      ParseNodeStates(WithoutClusterLine(result.output));
  if (!hosts.ok()) return commands_.NotUnderstood("sinfo", hosts.status());
  return hosts;
}

absl::StatusOr<ClusterSize> SlurmScheduler::FindClusterSize() const {
  ASSIGN_OR_RETURN(const std::string output,
                   commands_.CachedOutput(
                       {"sinfo", "--noheader", "--all", "--local", "--exact", "--format=%D %c %G"},
                       kLargeAnswerLifeSeconds));
  absl::StatusOr<ClusterSize> size = ParseClusterSize(WithoutClusterLine(output));
  if (!size.ok()) return commands_.NotUnderstood("sinfo", size.status());
  return size;
}

absl::StatusOr<std::map<std::string, std::string>> SlurmScheduler::FindAddresses(
    const std::vector<std::string>& hosts) const {
  // scontrol fails if one of the hosts is no longer a node, and still prints the others.
  ASSIGN_OR_RETURN(
      const CommandResult result,
      commands_.Run({"scontrol", "--oneliner", "--all", "show", "node", CompressHostList(hosts)}));
  if (!result.succeeded && result.output.empty()) return commands_.Failure("scontrol", result);
  return ParseNodeAddresses(result.output);
}

}  // namespace jobtop
