#include "schedulers/pbs/pbs_scheduler.h"

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/posix.h"
#include "common/status.h"
#include "schedulers/pbs/pbs_directives.h"
#include "schedulers/pbs/pbs_facts.h"
#include "schedulers/pbs/pbs_qstat.h"

namespace jobtop {
namespace {

std::string PbsConfPath() {
  const std::string path = Environment("PBS_CONF_FILE");
  return path.empty() ? "/etc/pbs.conf" : path;
}

std::vector<std::string> PbsFolders() {
  const std::string home = SettingIn(ReadSettings(PbsConfPath()), "PBS_EXEC");
  return {home.empty() ? "/opt/pbs/bin" : home + "/bin", "/opt/torque/bin"};
}

}  // namespace

PbsScheduler::PbsScheduler(double timeout_seconds)
    : commands_({.title = "PBS",
                 .timeout_seconds = timeout_seconds,
                 .folders = PbsFolders,
                 .version_command = {"qstat", "--version"}}) {}

bool PbsScheduler::IsConfigured() const {
  return Exists(PbsConfPath()) || Exists("/var/spool/torque/server_name");
}

std::string PbsScheduler::Home() const {
  std::string home = SettingIn(ReadSettings(PbsConfPath()), "PBS_HOME");
  if (!home.empty()) return home;
  return IsTorque() ? "/var/spool/torque" : "/var/spool/pbs";
}

bool PbsScheduler::IsTorque() const { return absl::StrContains(commands_.Version(), "Version:"); }

std::optional<JobReference> PbsScheduler::ParseJobId(absl::string_view typed) const {
  const std::optional<std::string> id = ParsePbsJobId(typed);
  if (!id) return std::nullopt;
  return JobReference{.id = std::string(typed),
                      .node_id = id->ends_with("[]") ? id->substr(0, id->size() - 2) : *id};
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::Qstat(
    const std::vector<std::string>& selection, std::string& problems) const {
  // Text comes second, since a job's variables can put lines into it. Old releases have no other
  // form, and some write JSON that is not valid.
  using Words = std::vector<std::string>;
  absl::Status failure;
  for (Words arguments :
       {IsTorque() ? Words{"qstat", "-f", "-t", "-x"} : Words{"qstat", "-f", "-t", "-F", "json"},
        Words{"qstat", "-f", "-t"}}) {
    arguments.insert(arguments.end(), selection.begin(), selection.end());
    ASSIGN_OR_RETURN(const CommandResult result, commands_.Run(std::move(arguments)));
    problems = result.errors;
    const bool lacks_some = absl::StrContains(problems, "Unknown Job") ||
                            absl::StrContains(problems, "has finished") ||
                            absl::StrContains(problems, "job history");
    absl::StatusOr<std::vector<v1::Facts>> jobs = ParsePbsQstat(result.output, Instant::Now().wall);
    if (jobs.ok() && (result.succeeded || lacks_some)) {
      AddUserIds(*jobs);
      return jobs;
    }
    failure = result.succeeded ? commands_.NotUnderstood("qstat", jobs.status())
                               : commands_.Failure("qstat", result);
  }
  return failure;
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::FindJobs(
    const std::vector<std::string>& job_ids) const {
  std::string problems;
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Qstat(job_ids, problems));
  if (!absl::StrContains(problems, "has finished")) return jobs;
  std::vector<std::string> with_history = job_ids;
  with_history.insert(with_history.begin(), "-x");
  return Qstat(with_history, problems);
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::FindJob(const JobReference& job) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, FindJobs({job.id}));
  if (jobs.empty() && !absl::StrContains(job.id, '[')) {
    const size_t end = std::min(job.id.find_first_of(".@"), job.id.size());
    jobs = FindJobs({std::string(job.id).insert(end, "[]")}).value_or(jobs);
  }
  std::erase_if(jobs, [&job](const v1::Facts& facts) {
    return facts.job_id() != job.node_id && !facts.job_id().starts_with(job.node_id + "[");
  });
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::ListJobs(std::optional<uid_t> uid) const {
  // With -u, qstat ignores -f.
  std::string problems;
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Qstat({}, problems));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::Status PbsScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time() || facts.queue().empty()) return absl::OkStatus();
  const std::string queue =
      commands_.CachedOutput({"qstat", "-Q", "-f", facts.queue()}).value_or("");
  v1::QueueLimits& limits = *facts.mutable_limits();
  const uint64_t hosts = std::max(facts.hosts_size(), 1);
  if (const auto seconds = ParseSpan(SettingIn(queue, "resources_max.walltime")))
    limits.set_max_seconds(*seconds);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_max.mem")))
    limits.set_max_memory_per_node_bytes(*bytes / hosts);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_max.pmem")))
    limits.set_max_memory_per_cpu_bytes(*bytes);
  if (const auto bytes = ParseBytes(SettingIn(queue, "default_chunk.mem")))
    limits.set_default_memory_per_node_bytes(*bytes);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_default.pmem")))
    limits.set_default_memory_per_cpu_bytes(*bytes);
  return absl::OkStatus();
}

std::optional<OwnJob> PbsScheduler::FindOwnJob() const {
  const std::optional<std::string> id = ParsePbsJobId(Environment("PBS_JOBID"));
  if (!id) return std::nullopt;
  OwnJob job{
      .job_id = *id, .queue = Environment("PBS_QUEUE"), .user = Environment("PBS_O_LOGNAME")};
  // The hook passes this on from its arguments.
  int status = 0;
  if (!absl::SimpleAtoi(Environment("JOBTOP_PBS_EXIT_STATUS"), &status)) return job;
  v1::Facts outcome;
  SetPbsOutcome(status, outcome);
  if (outcome.has_exit_code() || outcome.has_exit_signal()) {
    job.wait_status = outcome.exit_code() << 8U | outcome.exit_signal();
  } else if (status == -11) {
    job.wait_status =
        SIGKILL;  // Torque's time limit is PBS's rerun, and the job's age tells which.
  } else {
    job.verdict = outcome.state();
  }
  return job;
}

std::vector<std::string> PbsScheduler::Directives(const v1::Facts& facts, const v1::Change& change,
                                                  const v1::Change& all) const {
  return PbsDirectives(facts, change, all);
}

bool PbsScheduler::HasNode(const std::string& name) const {
  return !commands_.CachedOutput({"pbsnodes", name}).value_or("").empty();
}

std::vector<v1::Diagnosis> PbsScheduler::DiagnoseNode(const std::string& /*host*/) const {
  return {};
}

absl::StatusOr<std::vector<SchedulerHost>> PbsScheduler::ListHosts() const {
  return absl::UnimplementedError("");
}

}  // namespace jobtop
