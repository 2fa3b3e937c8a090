#include "schedulers/lsf/lsf_scheduler.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "schedulers/lsf/lsf_directives.h"

namespace jobtop {

LsfScheduler::LsfScheduler(double timeout_seconds)
    : commands_({.title = "LSF",
                 .timeout_seconds = timeout_seconds,
                 .folders = [] { return std::vector{Environment("LSF_BINDIR")}; },
                 .version_command = {"bjobs", "-V"},
                 .unset_prefixes = {"LSB_BJOBS_", "LSB_SHORT_HOSTLIST="},
                 .variables = {"LSB_NTRIES=1"},
                 .refusals = {"No such queue", "Bad host name"}}) {}

bool LsfScheduler::IsConfigured() const {
  return !Environment("LSF_ENVDIR").empty() || Exists("/etc/lsf.conf");
}

absl::StatusOr<LsfMemoryRules> LsfScheduler::MemoryRules() const {
  const std::string folder = Environment("LSF_ENVDIR");
  const std::string unit = SettingIn(ReadSettings((folder.empty() ? "/etc" : folder) + "/lsf.conf"),
                                     "LSF_UNIT_FOR_LIMITS");
  ASSIGN_OR_RETURN(const std::string parameters, commands_.CachedOutput({"bparams", "-a"}));
  const auto is_on = [&parameters](const char* name) {
    return absl::StartsWithIgnoreCase(SettingIn(parameters, name), "y");
  };
  return LsfMemoryRules{
      .unit_bytes = unit.empty() ? kMiB : ParseBytes("1" + unit).value_or(kMiB),
      .per_task = is_on("RESOURCE_RESERVE_PER_TASK") || is_on("RESOURCE_RESERVE_PER_SLOT")};
}

std::optional<JobReference> LsfScheduler::ParseJobId(absl::string_view typed) const {
  const std::string id(typed);
  const size_t open = std::min(id.find('['), id.size());
  const std::optional<std::string> one = ParseBracketId(id);
  const bool is_range = ParseUnsigned(id.substr(0, open)) && id.ends_with(']') &&
                        id.find_first_not_of("0123456789-:,", open + 1) == id.size() - 1;
  const std::string number = id.substr(0, open);
  // To LSF's commands, the id 0 means every job.
  if ((!one && !is_range) || ParseUnsigned(number) == 0U) return std::nullopt;
  return id.ends_with("[]") ? JobReference{.id = number, .node_id = number}
                            : JobReference{.id = id, .node_id = one.value_or(number)};
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::JobsIn(absl::string_view command,
                                                            const CommandResult& result) const {
  const bool lacks_some = SaysNoLsfJob(result.errors) || SaysNoLsfJob(result.output);
  if (!result.succeeded && !lacks_some) return commands_.Failure(command, result);
  ASSIGN_OR_RETURN(const LsfMemoryRules rules, MemoryRules());
  absl::StatusOr<std::vector<v1::Facts>> jobs =
      ParseBjobs(result.output, rules, Instant::Now().wall);
  if (jobs.ok()) {
    AddUserIds(*jobs);
    return jobs;
  }
  // The long form can hold nothing but the words that there is no such job.
  if (lacks_some && !Printed(result, "Status <") && !Printed(result, "RECORDS"))
    return std::vector<v1::Facts>();
  return commands_.NotUnderstood(command, jobs.status());
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::Bjobs(
    const std::vector<std::string>& selection) const {
  // Releases before 10.1 have only the long form.
  using Words = std::vector<std::string>;
  absl::StatusOr<std::vector<v1::Facts>> jobs;
  for (Words arguments : {Words{"bjobs", "-o", kBjobsFields, "-json"}, Words{"bjobs", "-l"}}) {
    arguments.insert(arguments.end(), selection.begin(), selection.end());
    ASSIGN_OR_RETURN(const CommandResult result, commands_.Run(std::move(arguments)));
    jobs = JobsIn("bjobs", result);
    if (jobs.ok()) break;
  }
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::FindJob(const JobReference& job) const {
  // A node can have taken the id from a job's environment, so it is checked again.
  if (!ParseJobId(job.id)) return std::vector<v1::Facts>();
  return Bjobs({job.id});
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::FindAccounted(const JobReference& job) const {
  if (!commands_.Find("bacct")) return absl::UnimplementedError("bacct is not installed");
  ASSIGN_OR_RETURN(const CommandResult result, commands_.Run({"bacct", "-l", job.id}));
  if (!result.succeeded &&
      (Printed(result, "No such file or directory") || Printed(result, "Permission denied")))
    return absl::UnimplementedError("this host has no accounting file that bacct can read");
  // bacct prints its heading even if no job follows.
  if (result.succeeded && Printed(result, "Accounting information about jobs") &&
      !Printed(result, "Job <"))
    return std::vector<v1::Facts>();
  return JobsIn("bacct", result);
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::ListJobs(std::optional<uid_t> uid) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Bjobs({"-u", uid ? UserName(*uid) : "all"}));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> LsfScheduler::ListRunningJobs(uid_t uid) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Bjobs({"-r", "-u", UserName(uid)}));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::Status LsfScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time() || !IsPlainName(facts.queue())) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string queue,
                   commands_.CachedOutput({"bqueues", "-l", facts.queue()}));
  if (!queue.empty() && !absl::StrContains(queue, "QUEUE: "))
    return commands_.NotUnderstood("bqueues",
                                   absl::InvalidArgumentError("the output names no queue"));
  // The defaults come first, and the maximum last.
  const size_t heading = queue.rfind(" RUNLIMIT");
  if (heading == std::string::npos ||
      (absl::StrContains(queue, "DEFAULT LIMITS") && !(queue.find("MAXIMUM LIMITS") < heading)))
    return absl::OkStatus();
  const std::vector<std::string> words =
      absl::StrSplit(queue.substr(heading, 200), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  if (words.size() < 3 || words[2] != "min") return absl::OkStatus();
  if (const auto minutes = ParseAmount(words[1]))
    facts.mutable_limits()->set_max_seconds(60 * *minutes);
  return absl::OkStatus();
}

std::optional<OwnJob> LsfScheduler::FindOwnJob() const {
  const std::optional<std::string> id =
      LsfJobId(Environment("LSB_JOBID"), Environment("LSB_JOBINDEX"));
  if (!id) return std::nullopt;
  // LSF sets LSB_JOBPEND for a job that it has put back in the queue.
  return OwnJob{.job_id = *id,
                .queue = Environment("LSB_QUEUE"),
                .user = Environment("USER"),
                .wait_status = ParseUnsigned32(Environment("LSB_JOBEXIT_STAT")),
                .verdict = Environment("LSB_JOBPEND").empty() ? v1::JOB_STATE_UNSPECIFIED
                                                              : v1::JOB_STATE_REQUEUED};
}

std::vector<std::string> LsfScheduler::Directives(const v1::Facts& facts, const v1::Change& change,
                                                  const v1::Change& all) const {
  return LsfDirectives(facts, change, all);
}

std::vector<std::string> LsfScheduler::ArrayDirectives(const v1::Facts& facts,
                                                       const std::vector<uint32_t>& tasks) const {
  return LsfArrayDirectives(facts, tasks);
}

bool LsfScheduler::HasNode(const std::string& name) const {
  return !commands_.CachedOutput({"bhosts", name}).value_or("").empty();
}

absl::StatusOr<std::vector<SchedulerHost>> LsfScheduler::ListHosts() const {
  // Without -X, a site's condensed groups stand in place of their hosts.
  ASSIGN_OR_RETURN(const std::string output, commands_.Output({"bhosts", "-w", "-X"}));
  absl::StatusOr<std::vector<SchedulerHost>> hosts = ParseBhosts(output);
  if (!hosts.ok()) return commands_.NotUnderstood("bhosts", hosts.status());
  return hosts;
}

}  // namespace jobtop
