#include "schedulers/pbs/pbs_scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "schedulers/pbs/pbs_directives.h"
#include "schedulers/pbs/pbs_ending.h"
#include "schedulers/pbs/pbs_facts.h"
#include "schedulers/pbs/pbs_hosts.h"
#include "schedulers/pbs/pbs_qstat.h"

namespace jobtop {
namespace {

using Words = SchedulerCommands::Words;

std::string PbsConfPath() {
  const std::string path = Environment("PBS_CONF_FILE");
  return path.empty() ? "/etc/pbs.conf" : path;
}

std::vector<std::string> PbsFolders() {
  const std::string home = SettingIn(ReadSettings(PbsConfPath()), "PBS_EXEC");
  return {home.empty() ? "/opt/pbs/bin" : home + "/bin", "/opt/torque/bin"};
}

// Returns whether qstat complains only of ids that the server does not hold, or will not show.
bool OnlyLacksJobs(absl::string_view errors) {
  const std::vector<absl::string_view> lines = absl::StrSplit(errors, '\n', absl::SkipWhitespace());
  return !lines.empty() && std::ranges::all_of(lines, [](absl::string_view line) {
    return absl::StrContains(line, "Unknown Job") || absl::StrContains(line, "has finished") ||
           absl::StrContains(line, "job history") ||
           absl::StrContains(line, "Unauthorized Request");
  });
}

}  // namespace

PbsScheduler::PbsScheduler(double timeout_seconds)
    : commands_({.title = "PBS",
                 .timeout_seconds = timeout_seconds,
                 .folders = PbsFolders,
                 .version_command = {"qstat", "--version"},
                 .refusals = {"Unknown queue", "Unknown node", "Server has no node list"}}) {}

bool PbsScheduler::IsConfigured() const {
  return Exists(PbsConfPath()) || Exists("/var/spool/torque/server_name");
}

std::string PbsScheduler::Setting(absl::string_view name) {
  return SettingIn(ReadSettings(PbsConfPath()), name);
}

bool PbsScheduler::IsTorque() const { return absl::StrContains(commands_.Version(), "Version:"); }

std::optional<JobReference> PbsScheduler::ParseJobId(absl::string_view typed) const {
  const std::optional<std::string> id = ParsePbsJobId(typed);
  if (!id) return std::nullopt;
  return JobReference{.id = std::string(typed),
                      .node_id = id->ends_with("[]") ? id->substr(0, id->size() - 2) : *id};
}

absl::StatusOr<PbsScheduler::QstatResult> PbsScheduler::Qstat(const Words& selection,
                                                              bool has_many_ids) const {
  // Given several ids, OpenPBS prints only the first as JSON unless qstat has -E. That option also
  // asks for all of them in one request, and silently leaves out the jobs that have finished.
  Words structured = IsTorque() ? Words{"-x"} : Words{"-F", "json"};
  if (has_many_ids && !IsTorque()) structured.emplace_back("-E");
  // Plain text is tried second, since a job's variables can put lines into it. Old releases have no
  // other form, and some write JSON that is not valid.
  absl::Status failure;
  for (const Words& form : {structured, Words()}) {
    Words arguments = {"qstat", "-f", "-t"};
    arguments.insert(arguments.end(), form.begin(), form.end());
    arguments.insert(arguments.end(), selection.begin(), selection.end());
    ASSIGN_OR_RETURN(const CommandResult result, commands_.Run(std::move(arguments)));
    if (!result.succeeded && !OnlyLacksJobs(result.errors)) {
      if (failure.ok()) failure = commands_.Failure("qstat", result);
      if (absl::StrContains(result.errors, "usage")) continue;
      return commands_.Failure("qstat", result);
    }
    absl::StatusOr<std::vector<v1::Facts>> jobs = ParsePbsQstat(result.output, Instant::Now().wall);
    if (jobs.ok()) {
      AddUserIds(*jobs);
      return QstatResult{.jobs = *std::move(jobs), .result = result};
    }
    failure = commands_.NotUnderstood("qstat", jobs.status());
  }
  return failure;
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::FindExactly(const std::string& id) const {
  ASSIGN_OR_RETURN(QstatResult answer, Qstat({id}));
  if (absl::StrContains(answer.result.errors, "has finished")) {
    ASSIGN_OR_RETURN(answer, Qstat({"-x", id}));
  }
  // For a job that it hides, the server either refuses, or sends neither a job nor a complaint.
  const bool is_hidden =
      answer.jobs.empty() &&
      (answer.result.errors.empty() ? !Printed(answer.result, "job_state")
                                    : Printed(answer.result, "Unauthorized Request"));
  // A caller who is root is the daemon, which would otherwise leave every job without a grade and
  // never say why.
  if (is_hidden && geteuid() == 0) {
    return absl::UnavailableError(
        absl::StrCat("PBS hides job ", id, " from root on ", ShortHostName(),
                     ", so jobtop cannot look it up there; please tell the administrators, for "
                     "whom 'jobtop doctor' has the remedy"));
  }
  return std::move(answer.jobs);
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::FindJob(const JobReference& job) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, FindExactly(job.id));
  if (jobs.empty() && !absl::StrContains(job.id, '[')) {
    const size_t end = std::min(job.id.find_first_of(".@"), job.id.size());
    ASSIGN_OR_RETURN(jobs, FindExactly(std::string(job.id).insert(end, "[]")));
  }
  std::erase_if(jobs, [&job](const v1::Facts& facts) {
    return facts.job_id() != job.node_id && !facts.job_id().starts_with(job.node_id + "[");
  });
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::Select(uid_t uid, Words options) const {
  // This many ids stay far below the limit on the length of a command line.
  constexpr size_t kIdsOfQuery = 500;
  // qstat cannot do the selecting, since with -u it ignores -f.
  options.insert(options.begin(), {"qselect", "-u", UserName(uid)});
  ASSIGN_OR_RETURN(const std::string output, commands_.Output(options));
  const Words ids = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  if (!std::ranges::all_of(ids,
                           [](const std::string& id) { return ParsePbsJobId(id).has_value(); }))
    return commands_.NotUnderstood(
        "qselect", absl::InvalidArgumentError("a line of the output is not a job id"));
  std::vector<v1::Facts> jobs;
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = std::ranges::next(first, kIdsOfQuery, ids.end());
    ASSIGN_OR_RETURN(QstatResult answer, Qstat(Words(first, last), /*has_many_ids=*/true));
    std::ranges::move(answer.jobs, std::back_inserter(jobs));
    first = last;
  }
  KeepCurrent(uid, jobs);
  std::ranges::stable_sort(jobs, InNumericOrder);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::ListJobs(std::optional<uid_t> uid) const {
  if (uid) return Select(*uid, {});
  ASSIGN_OR_RETURN(QstatResult answer, Qstat({}));
  if (!answer.result.succeeded) return commands_.Failure("qstat", answer.result);
  KeepCurrent(std::nullopt, answer.jobs);
  return std::move(answer.jobs);
}

absl::StatusOr<std::vector<v1::Facts>> PbsScheduler::ListRunningJobs(uid_t uid) const {
  // PBS looks at the tasks of arrays only with -T, which Torque does not have.
  return Select(uid, IsTorque() ? Words{"-s", "R"} : Words{"-s", "R", "-T"});
}

absl::Status PbsScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time() || !IsPlainName(facts.queue())) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string queue,
                   commands_.CachedOutput({"qstat", "-Q", "-f", facts.queue()}));
  if (queue.empty()) return absl::OkStatus();
  if (!absl::StrContains(queue, "Queue: "))
    return commands_.NotUnderstood("qstat -Q",
                                   absl::InvalidArgumentError("the output names no queue"));
  v1::QueueLimits& limits = *facts.mutable_limits();
  const uint64_t hosts = std::max(facts.hosts_size(), 1);
  if (const auto seconds = ParseSpan(SettingIn(queue, "resources_max.walltime")))
    limits.set_max_seconds(*seconds);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_max.mem")))
    limits.set_max_memory_per_node_bytes(*bytes / hosts);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_max.pmem")))
    limits.set_max_memory_per_cpu_bytes(*bytes);
  if (const auto bytes = ParseBytes(SettingIn(queue, "resources_min.mem")))
    limits.set_min_memory_bytes(*bytes);
  if (const auto cpus = ParseUnsigned32(SettingIn(queue, "resources_min.ncpus")))
    limits.set_min_cpus(*cpus);
  if (const auto nodes = ParseUnsigned32(SettingIn(queue, "resources_min.nodect")))
    limits.set_min_nodes(*nodes);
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
  // Torque's status for the time limit is PBS's for a rerun, so a negative status can be read only
  // if the version is known.
  if (status < 0 && commands_.Version().empty()) return job;
  const bool is_torque = status < 0 && IsTorque();
  v1::Facts outcome;
  SetPbsOutcome({.exit_status = status,
                 .is_torque = is_torque,
                 .was_rerun = RequestsRerun(status, is_torque)},
                outcome);
  if (outcome.has_exit_code() || outcome.has_exit_signal()) {
    job.wait_status = outcome.exit_code() << 8U | outcome.exit_signal();
  } else {
    job.verdict = outcome.state();
  }
  return job;
}

std::vector<std::string> PbsScheduler::Directives(const v1::Facts& facts, const v1::Change& change,
                                                  const v1::Change& all) const {
  return PbsDirectives(facts, change, all);
}

std::vector<std::string> PbsScheduler::ArrayDirectives(const v1::Facts& facts,
                                                       const std::vector<uint32_t>& tasks) const {
  return PbsArrayDirectives(facts, tasks);
}

bool PbsScheduler::HasNode(const std::string& name) const {
  return !commands_.CachedOutput({"pbsnodes", name}).value_or("").empty();
}

absl::StatusOr<std::vector<SchedulerHost>> PbsScheduler::ListHosts() const {
  ASSIGN_OR_RETURN(const std::string output, commands_.Output({"pbsnodes", "-a"}));
  absl::StatusOr<std::vector<SchedulerHost>> hosts = ParsePbsNodes(output);
  if (!hosts.ok()) return commands_.NotUnderstood("pbsnodes", hosts.status());
  return hosts;
}

}  // namespace jobtop
