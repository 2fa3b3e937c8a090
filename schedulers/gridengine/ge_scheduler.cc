#include "schedulers/gridengine/ge_scheduler.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "model/task_ranges.h"
#include "schedulers/gridengine/ge_directives.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"

namespace jobtop {
namespace {

// Values for qstat's -s.
constexpr const char* kStarted = "rs";
constexpr const char* kStartedOrWaiting = "prs";

std::vector<std::string> GeFolders() {
  const std::string root = Environment("SGE_ROOT");
  if (root.empty()) return {};
  return {root + "/bin/lx-amd64", root + "/bin/lx-arm64"};
}

std::string GeNumber(const std::string& id) { return id.substr(0, id.find('.')); }

// Returns the tasks that an id such as "42.1-5" names, or "" for a whole job.
std::string GeTasks(const std::string& id) {
  return id.substr(std::min(GeNumber(id).size() + 1, id.size()));
}

void KeepGeTasks(const std::string& wanted, std::vector<v1::Facts>& jobs) {
  if (wanted.empty()) return;
  std::erase_if(jobs, [&wanted](const v1::Facts& facts) {
    const std::string tasks = GeTasks(facts.job_id());
    if (const std::optional<uint64_t> task = ParseUnsigned(tasks)) return !HasGeTask(wanted, *task);
    const std::optional<uint64_t> task = ParseUnsigned(wanted);
    return task && !HasGeTask(tasks, *task);
  });
}

}  // namespace

GeScheduler::GeScheduler(double timeout_seconds)
    : commands_({.title = "Grid Engine",
                 .timeout_seconds = timeout_seconds,
                 .folders = GeFolders,
                 .version_command = {"qstat", "-help"},
                 .unset_prefixes = {"SGE_QSTAT_"},
                 .refusals = {"No cluster queue or queue instance matches",
                              "is not an execution host", "no cqueue list defined"}}) {}

bool GeScheduler::IsConfigured() const {
  const std::string master = ReadSettings("/var/lib/gridengine/default/common/act_qmaster");
  return !Environment("SGE_ROOT").empty() || !absl::StripAsciiWhitespace(master).empty();
}

bool GeScheduler::OwnsCommand() const {
  const std::string qstat = FindCommand().value_or("");
  if (Exists(qstat.substr(0, qstat.rfind('/')) + "/qconf")) return true;
  const absl::StatusOr<CommandResult> result = commands_.Run({"qstat", "--version"});
  const std::string text = result.ok() ? result->output + result->errors : "";
  if (absl::StrContains(text, "pbs_version") || absl::StrContains(text, "Version:")) return false;
  return !Environment("SGE_ROOT").empty() || absl::StrContains(text, "GE ") ||
         absl::StrContains(text, "CS ");
}

std::optional<JobReference> GeScheduler::ParseJobId(absl::string_view typed) const {
  const std::string id(typed);
  const std::string tasks = GeTasks(id);
  if (!ParseUnsigned(GeNumber(id)) || id.ends_with('.') ||
      tasks.find_first_not_of("0123456789-:,") != std::string::npos)
    return std::nullopt;
  return JobReference{.id = id, .node_id = ParseUnsigned(tasks) ? id : GeNumber(id)};
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::List(const std::string& user,
                                                         const std::string& states) const {
  // -s also overrides what a user's .sge_qstat may say.
  ASSIGN_OR_RETURN(const CommandResult result,
                   commands_.Run({"qstat", "-g", "t", "-r", "-xml", "-s", states, "-u", user}));
  if (!result.succeeded) return commands_.Failure("qstat", result);
  absl::StatusOr<std::vector<v1::Facts>> jobs = ParseGeListing(result.output, Instant::Now().wall);
  if (!jobs.ok()) return commands_.NotUnderstood("qstat", jobs.status());
  AddUserIds(*jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::Describe(const std::string& number) const {
  ASSIGN_OR_RETURN(const CommandResult result, commands_.Run({"qstat", "-j", number, "-xml"}));
  // With -xml, qstat reports this on its output, and the reason follows as AN_text.
  if (absl::StrContains(result.output.substr(0, 100), "<comunication_error")) {
    return commands_.Failure("qstat", {.errors = Printed(result, kNoSubmitHost)
                                                     ? absl::StrCat("this host ", kNoSubmitHost)
                                                     : "qstat cannot reach the qmaster"});
  }
  absl::StatusOr<std::vector<v1::Facts>> details = ParseGeDetails(result.output);
  if (details.ok()) return details;
  if (absl::StrContains(result.errors, "do not exist")) return std::vector<v1::Facts>();
  return result.succeeded ? commands_.NotUnderstood("qstat", details.status())
                          : commands_.Failure("qstat", result);
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindJob(const JobReference& job) const {
  const std::string tasks = GeTasks(job.id);
  ASSIGN_OR_RETURN(const std::vector<v1::Facts> details, Describe(GeNumber(job.id)));
  std::vector<v1::Facts> jobs;
  if (details.empty()) return jobs;
  // Only a listing has a job's state and hosts, and the qmaster can narrow that only by owner and
  // state. Nodes ask about one task that has started, which needs none of the jobs that wait.
  const v1::Facts& shared = details.front();
  for (const std::string states : {kStarted, kStartedOrWaiting}) {
    if (states == kStarted && !ParseUnsigned(tasks)) continue;
    ASSIGN_OR_RETURN(const std::vector<v1::Facts> listed, List(shared.user(), states));
    for (const v1::Facts& task : listed) {
      if (GeNumber(task.job_id()) != shared.job_id()) continue;
      jobs.emplace_back(shared).MergeFrom(task);
      ExpandGeFiles(jobs.back());
    }
    KeepGeTasks(tasks, jobs);
    if (!jobs.empty()) break;
  }
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindAccounted(const JobReference& job) const {
  if (!commands_.Find("qacct")) return absl::UnimplementedError("qacct is not installed");
  ASSIGN_OR_RETURN(const CommandResult result, commands_.Run({"qacct", "-j", GeNumber(job.id)}));
  // This is what qacct says if it cannot open the file, which many login nodes do not have.
  if (absl::StartsWith(result.output, "no jobs running since startup"))
    return absl::UnimplementedError("this host has no accounting file that qacct can read");
  if (!result.succeeded) {
    if (absl::StrContains(result.errors, "job id ") && Printed(result, " not found"))
      return std::vector<v1::Facts>();
    return commands_.Failure("qacct", result);
  }
  absl::StatusOr<std::vector<v1::Facts>> runs = ParseQacct(result.output);
  if (!runs.ok()) return commands_.NotUnderstood("qacct", runs.status());
  KeepGeTasks(GeTasks(job.id), *runs);
  AddUserIds(*runs);
  return runs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::ListJobs(std::optional<uid_t> uid) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs,
                   List(uid ? UserName(*uid) : "*", kStartedOrWaiting));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::ListRunningJobs(uid_t uid) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, List(UserName(uid), kStarted));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::Status GeScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time() || !IsPlainName(facts.queue())) return absl::OkStatus();
  if (!facts.request().memory_resource().empty() && facts.allocation().cpus() > 1) {
    ASSIGN_OR_RETURN(const std::string complexes, commands_.CachedOutput({"qconf", "-sc"}));
    ResolveGeMemoryScope(complexes, facts);
  }
  ASSIGN_OR_RETURN(const std::string queue,
                   commands_.CachedOutput({"qconf", "-sq", facts.queue()}));
  if (queue.empty()) return absl::OkStatus();
  if (GeSetting(queue, "qname").empty())
    return commands_.NotUnderstood("qconf -sq",
                                   absl::InvalidArgumentError("the output names no queue"));
  if (const auto seconds = ParseSpan(GeSetting(queue, "h_rt"))) {
    facts.mutable_limits()->set_max_seconds(*seconds);
    if (!facts.has_time_limit_seconds()) facts.set_time_limit_seconds(*seconds);
  }
  const std::string& resources = facts.request().memory_resource();
  const auto bytes = ParseGeMemory(GeSetting(queue, resources.substr(0, resources.find(','))));
  if (bytes && facts.request().memory_form() == v1::MEMORY_FORM_PER_NODE) {
    facts.mutable_limits()->set_max_memory_per_node_bytes(*bytes);
  } else if (bytes) {
    facts.mutable_limits()->set_max_memory_per_cpu_bytes(*bytes);
  }
  return absl::OkStatus();
}

std::optional<OwnJob> GeScheduler::FindOwnJob() const {
  const std::string number = Environment("JOB_ID");
  if (!ParseUnsigned(number) || Environment("SGE_JOB_SPOOL_DIR").empty()) return std::nullopt;
  OwnJob job{
      .job_id = absl::StrCat(number, ".", ParseUnsigned(Environment("SGE_TASK_ID")).value_or(1)),
      .queue = Environment("QUEUE"),
      .user = Environment("USER")};
  if (const auto status = ParseUnsigned32(Environment("SGE_JOBEXIT_STAT")))
    job.wait_status = WaitStatusOfShell(*status);
  return job;
}

std::vector<std::string> GeScheduler::Directives(const v1::Facts& facts, const v1::Change& change,
                                                 const v1::Change& all) const {
  return GeDirectives(facts, change, all);
}

std::vector<std::string> GeScheduler::ArrayDirectives(const v1::Facts& /*facts*/,
                                                      const std::vector<uint32_t>& tasks) const {
  std::vector<std::string> lines;
  for (const TaskRange& range : TaskRanges(tasks)) lines.push_back("#$ -t " + range.Text());
  return lines;
}

bool GeScheduler::HasNode(const std::string& name) const {
  return !commands_.CachedOutput({"qconf", "-se", name}).value_or("").empty();
}

absl::StatusOr<std::vector<SchedulerHost>> GeScheduler::ListHosts() const {
  ASSIGN_OR_RETURN(const std::string xml, commands_.Output({"qhost", "-xml"}));
  absl::StatusOr<std::vector<SchedulerHost>> hosts = ParseGeHosts(xml);
  if (!hosts.ok()) return commands_.NotUnderstood("qhost", hosts.status());
  return hosts;
}

}  // namespace jobtop
