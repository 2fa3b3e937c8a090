#include "schedulers/gridengine/ge_scheduler.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/text.h"
#include "common/users.h"
#include "schedulers/directive_values.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"

namespace jobtop {
namespace {

std::vector<std::string> GeFolders() {
  const std::string root = Environment("SGE_ROOT");
  if (root.empty()) return {};
  return {root + "/bin/lx-amd64", root + "/bin/lx-arm64"};
}

std::string GeNumber(const std::string& id) { return id.substr(0, id.find('.')); }

// "" for a whole job.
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
                 .unset_prefixes = {"SGE_QSTAT_"}}) {}

bool GeScheduler::IsConfigured() const {
  const std::string master = ReadSettings("/var/lib/gridengine/default/common/act_qmaster");
  return !Environment("SGE_ROOT").empty() || !absl::StripAsciiWhitespace(master).empty();
}

bool GeScheduler::OwnsCommand() const {
  const std::string qstat = FindCommand().value_or("");
  if (Exists(qstat.substr(0, qstat.rfind('/')) + "/qconf")) return true;
  const CommandResult result = commands_.Run({"qstat", "--version"}).value_or(CommandResult());
  const std::string text = result.output + result.errors;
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

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::List(const std::string& users) const {
  // -s overrides what a user's .sge_qstat may say.
  ASSIGN_OR_RETURN(const CommandResult result,
                   commands_.Run({"qstat", "-g", "t", "-r", "-xml", "-s", "prs", "-u", users}));
  if (!result.succeeded) return commands_.Failure("qstat", result);
  absl::StatusOr<std::vector<v1::Facts>> jobs = ParseGeListing(result.output, Instant::Now().wall);
  if (!jobs.ok()) return commands_.NotUnderstood("qstat", jobs.status());
  AddUserIds(*jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindJobs(
    const std::vector<std::string>& job_ids) const {
  // Only the list of a user's jobs has their hosts.
  std::set<std::string> numbers;
  for (const std::string& id : job_ids) numbers.insert(GeNumber(id));
  ASSIGN_OR_RETURN(const CommandResult result,
                   commands_.Run({"qstat", "-j", absl::StrJoin(numbers, ","), "-xml"}));
  if (absl::StrContains(result.output.substr(0, 100), "<comunication_error"))
    return commands_.Failure("qstat", {.errors = "it cannot reach the qmaster"});
  const absl::StatusOr<std::vector<v1::Facts>> details = ParseGeDetails(result.output);
  if (!details.ok() && absl::StrContains(result.errors, "do not exist"))
    return std::vector<v1::Facts>();
  if (!details.ok())
    return result.succeeded ? commands_.NotUnderstood("qstat", details.status())
                            : commands_.Failure("qstat", result);
  if (details->empty()) return std::vector<v1::Facts>();
  std::set<std::string> users;
  for (const v1::Facts& job : *details) users.insert(job.user());
  ASSIGN_OR_RETURN(const std::vector<v1::Facts> listed, List(absl::StrJoin(users, ",")));
  std::vector<v1::Facts> jobs;
  for (const v1::Facts& task : listed) {
    const auto job = std::ranges::find(*details, GeNumber(task.job_id()), &v1::Facts::job_id);
    if (job != details->end()) jobs.emplace_back(*job).MergeFrom(task);
  }
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindEnded(const std::string& number) const {
  // Login nodes often cannot read the accounting file, and a large one takes too long.
  const CommandResult result = commands_.Run({"qacct", "-j", number}).value_or(CommandResult());
  if (!result.succeeded || result.output.empty()) return std::vector<v1::Facts>();
  absl::StatusOr<std::vector<v1::Facts>> runs = ParseQacct(result.output);
  if (!runs.ok()) return commands_.NotUnderstood("qacct", runs.status());
  std::vector<v1::Facts> latest;
  for (v1::Facts& run : *runs) {
    if (!latest.empty() && latest.back().job_id() == run.job_id()) latest.pop_back();
    latest.push_back(std::move(run));
  }
  AddUserIds(latest);
  return latest;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindJob(const JobReference& job) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, FindJobs({job.id}));
  KeepGeTasks(GeTasks(job.id), jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::FindAccounted(const JobReference& job) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, FindEnded(GeNumber(job.id)));
  KeepGeTasks(GeTasks(job.id), jobs);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> GeScheduler::ListJobs(std::optional<uid_t> uid) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, List(uid ? UserName(*uid) : "*"));
  KeepCurrent(uid, jobs);
  return jobs;
}

absl::Status GeScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time()) return absl::OkStatus();
  const std::string queue = commands_.CachedOutput({"qconf", "-sq", facts.queue()}).value_or("");
  if (const auto seconds = ParseSpan(GeSetting(queue, "h_rt"))) {
    facts.mutable_limits()->set_max_seconds(*seconds);
    if (!facts.has_time_limit_seconds()) facts.set_time_limit_seconds(*seconds);
  }
  const std::string& resources = facts.request().memory_resource();
  if (const auto bytes = ParseGeMemory(GeSetting(queue, resources.substr(0, resources.find(',')))))
    facts.mutable_limits()->set_max_memory_per_cpu_bytes(*bytes);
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
  const NewRequest request(facts, all);
  std::vector<std::string> lines;
  if (change.has_shape() && !facts.request().layout().empty())
    lines.push_back(absl::StrCat("-pe ", EscapeForTerminal(facts.request().layout()), " ",
                                 request.nodes * request.cpus_per_node));
  // Every limit is for a slot, so none may be left to fall with their number.
  const std::string& resources = facts.request().memory_resource();
  if (ChangesMemory(change) || (change.has_shape() && absl::StrContains(resources, ','))) {
    const uint64_t held =
        facts.allocation().memory_bytes() / std::max(facts.allocation().cpus(), 1U);
    const std::string size = DirectiveSize(
        request.memory_per_node_bytes ? *request.memory_per_node_bytes / request.cpus_per_node
                                      : held);
    lines.push_back(absl::StrCat(
        "-l ",
        resources.empty() ? "mem_free" : absl::StrReplaceAll(resources, {{",", "=" + size + ","}}),
        "=", size));
  }
  if (change.has_time_limit_seconds())
    lines.push_back("-l h_rt=" + FormatHours(change.time_limit_seconds()));
  if (change.gpus_per_node() > 0 && facts.has_gpu_count())
    lines.push_back(
        absl::StrCat("-l ", EscapeForTerminal(facts.gpu_type()), "=", change.gpus_per_node()));
  MarkDirectives(facts, "#$ ", lines);
  if (DropsGpus(change)) lines.emplace_back(kDropGpus);
  if (change.shape().share_nodes()) lines.emplace_back("# and remove -l exclusive");
  if (change.match_threads()) lines.emplace_back("export OMP_NUM_THREADS=$NSLOTS");
  return lines;
}

bool GeScheduler::HasNode(const std::string& name) const {
  return !commands_.CachedOutput({"qconf", "-se", name}).value_or("").empty();
}

absl::StatusOr<std::vector<SchedulerHost>> GeScheduler::ListHosts() const {
  ASSIGN_OR_RETURN(const std::string names, commands_.Output({"qconf", "-sel"}));
  std::vector<SchedulerHost> hosts;
  for (const absl::string_view name : absl::StrSplit(names, '\n', absl::SkipWhitespace()))
    hosts.push_back({.name = std::string(name)});
  return hosts;
}

std::vector<v1::Diagnosis> GeScheduler::DiagnoseNode(const std::string& /*host*/) const {
  return {};
}

}  // namespace jobtop
