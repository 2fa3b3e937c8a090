#include "schedulers/slurm/slurm_output.h"

#include <sys/wait.h>

#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "collectors/kernel_text.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "model/job_states.h"
#include "schedulers/slurm/slurm_files.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_request.h"

namespace jobtop {
namespace {

// The fields that jobtop asks squeue for. A release that does not know a field complains, and
// prints it as empty.
constexpr auto kSqueueFields = std::to_array<absl::string_view>(
    {"JobID",         "JobArrayID",      "State",         "Reason",       "UserID",
     "UserName",      "BatchFlag",       "BatchHost",     "NodeList",     "NumCPUs",
     "MinCpus",       "tres-alloc",      "TimeLimit",     "TimeUsed",     "SubmitTime",
     "StartTime",     "EndTime",         "RestartCnt",    "exit_code",    "Partition",
     "Account",       "Cluster",         "MinMemory",     "NumTasks",     "cpus-per-task",
     "NTPerNode",     "OverSubscribe",   "Exclusive",     "PreemptTime",  "GroupName",
     "Comment",       "WorkDir",         "Name",          "QOS",          "Threads",
     "NTPerCore",     "mem-per-tres",    "cpus-per-tres", "tres-per-job", "tres-per-node",
     "tres-per-task", "tres-per-socket", "StdOut",        "StdErr"});

// The commonest states come first.
using NamedState = std::pair<absl::string_view, v1::JobState>;
constexpr auto kSlurmStates =
    std::to_array<NamedState>({{"COMPLETED", v1::JOB_STATE_COMPLETED},
                               {"FAILED", v1::JOB_STATE_FAILED},
                               {"CANCELLED", v1::JOB_STATE_CANCELLED},
                               {"TIMEOUT", v1::JOB_STATE_TIMEOUT},
                               {"RUNNING", v1::JOB_STATE_RUNNING},
                               {"PENDING", v1::JOB_STATE_PENDING},
                               {"OUT_OF_MEMORY", v1::JOB_STATE_OUT_OF_MEMORY},
                               {"BOOT_FAIL", v1::JOB_STATE_NODE_FAIL},
                               {"COMPLETING", v1::JOB_STATE_COMPLETING},
                               {"CONFIGURING", v1::JOB_STATE_PENDING},
                               {"DEADLINE", v1::JOB_STATE_TIMEOUT},
                               {"EXPEDITING", v1::JOB_STATE_PENDING},
                               {"NODE_FAIL", v1::JOB_STATE_NODE_FAIL},
                               {"PREEMPTED", v1::JOB_STATE_PREEMPTED},
                               {"REQUEUED", v1::JOB_STATE_PENDING},
                               {"REQUEUE_FED", v1::JOB_STATE_PENDING},
                               {"REQUEUE_HOLD", v1::JOB_STATE_PENDING},
                               {"RESIZING", v1::JOB_STATE_RUNNING},
                               {"RESV_DEL_HOLD", v1::JOB_STATE_PENDING},
                               {"REVOKED", v1::JOB_STATE_CANCELLED},
                               {"SIGNALING", v1::JOB_STATE_RUNNING},
                               {"SPECIAL_EXIT", v1::JOB_STATE_PENDING},
                               {"STAGE_OUT", v1::JOB_STATE_COMPLETING},
                               {"STOPPED", v1::JOB_STATE_SUSPENDED},
                               {"SUSPENDED", v1::JOB_STATE_SUSPENDED}});

// The fields of one job, by their names in kSqueueFields.
class SqueueRecord {
 public:
  explicit SqueueRecord(absl::Span<const absl::string_view> values) : values_(values) {}

  absl::string_view Raw(absl::string_view field) const {
    return values_[std::find(kSqueueFields.begin(), kSqueueFields.end(), field) -
                   kSqueueFields.begin()];
  }

  // Returns a field's value, or "" where Slurm says that there is none.
  std::string Text(absl::string_view field) const {
    const absl::string_view text = absl::StripAsciiWhitespace(Raw(field));
    const bool unset = text == "(null)" || text == "N/A" || text == "n/a" || text == "None";
    return unset ? "" : std::string(text);
  }

  std::optional<uint32_t> Number(absl::string_view field) const {
    return ParseUnsigned32(Text(field));
  }

 private:
  absl::Span<const absl::string_view> values_;
};

// Slurm 26.05 added the field Exclusive. Before that, OverSubscribe was NO only for an exclusive
// job, and since then it is NO for an ordinary one too.
absl::StatusOr<bool> HasWholeNodes(const SqueueRecord& record) {
  const std::string exclusive = record.Text("Exclusive");
  if (exclusive.empty())
    return record.Text("OverSubscribe") == "NO" || record.Text("OverSubscribe") == "TOPO";
  if (exclusive == "NODE" || exclusive == "TOPO") return true;
  if (exclusive == "NO" || exclusive == "USER" || exclusive == "MCS") return false;
  return UnexpectedFieldError("Exclusive", exclusive);
}

// Slurm 22.05 prints the script's wait status, and later releases "STATUS:SIGNAL".
absl::Status ReadExit(const std::string& text, v1::Facts& facts) {
  if (text.empty() || ReadSlurmExit(text, facts)) return absl::OkStatus();
  const std::optional<uint32_t> status = ParseUnsigned32(text);
  if (!status) return UnexpectedFieldError("exit_code", text);
  if (WIFEXITED(*status)) facts.set_exit_code(WEXITSTATUS(*status));
  if (WIFSIGNALED(*status)) facts.set_exit_signal(WTERMSIG(*status));
  return absl::OkStatus();
}

// While a job completes, squeue hides the state that it has been given, but not the reason for it.
v1::JobState ComingState(const SqueueRecord& record) {
  const std::string reason = record.Text("Reason");
  if (record.Number("PreemptTime") > 0U) return v1::JOB_STATE_PREEMPTED;
  if (reason == "TimeLimit" || reason == "DeadLine") return v1::JOB_STATE_TIMEOUT;
  if (reason == "NodeDown") return v1::JOB_STATE_NODE_FAIL;
  return reason == "OutOfMemory" ? v1::JOB_STATE_OUT_OF_MEMORY : v1::JOB_STATE_UNSPECIFIED;
}

absl::Status ReadAllocation(const SqueueRecord& record, v1::Facts& facts) {
  ASSIGN_OR_RETURN(const std::vector<std::string> hosts, ExpandHostList(record.Text("NodeList")));
  facts.mutable_hosts()->Assign(hosts.begin(), hosts.end());
  if (record.Number("BatchFlag").value_or(0) > 0) facts.set_script_host(record.Text("BatchHost"));

  // While a job completes, NodeList and NumCPUs shrink, and tres-alloc does not.
  const std::string tres = record.Text("tres-alloc");
  const std::optional<uint32_t> nodes = ParseUnsigned32(SlurmValue(tres, ',', "node"));
  facts.set_hosts_incomplete(facts.state() == v1::JOB_STATE_COMPLETING && nodes != hosts.size());
  if (const absl::StatusOr<uint64_t> memory = ParseSize(SlurmValue(tres, ',', "mem"), kMiB);
      memory.ok() && *memory > 0) {
    facts.mutable_allocation()->set_memory_bytes(*memory);
  }
  ReadGpuCount(tres, facts);
  std::optional<uint32_t> cpus = ParseUnsigned32(SlurmValue(tres, ',', "cpu"));
  if (!cpus) cpus = record.Number("NumCPUs");
  if (!cpus) return absl::OkStatus();
  facts.mutable_allocation()->set_cpus(*cpus);
  // squeue gives no CPUs by node, but if each node has only its minimum, that is the answer.
  const uint32_t each = nodes == 1U ? *cpus : record.Number("MinCpus").value_or(0);
  if (uint64_t{each} * hosts.size() == *cpus) {
    facts.mutable_host_cpus()->Resize(facts.hosts_size(), each);
  }
  return absl::OkStatus();
}

absl::Status ReadRequest(const SqueueRecord& record, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  request.set_interactive(record.Number("BatchFlag") == 0U);
  ASSIGN_OR_RETURN(const bool has_whole_nodes, HasWholeNodes(record));
  request.set_exclusive(has_whole_nodes);
  JobFields fields;
  for (const absl::string_view field : kFieldsOfRequest) {
    if (const std::string text = record.Text(field); !text.empty()) fields.Add(field, text);
  }
  ReadRequestForms(fields, facts);
  return absl::OkStatus();
}

absl::Status ReadTimes(const SqueueRecord& record, v1::Facts& facts) {
  if (const auto time = record.Number("SubmitTime")) facts.set_submit_time(*time);
  const std::string limit = record.Text("TimeLimit");
  if (const auto seconds = ParseClockTime(limit)) {
    facts.set_time_limit_seconds(*seconds);
  } else if (limit != "UNLIMITED" && limit != "NOT_SET" && limit != "INVALID") {
    return UnexpectedFieldError("TimeLimit", limit);
  }
  // Such a job has not started. Its StartTime is a forecast, or the moment at which it was
  // cancelled.
  if (facts.state() == v1::JOB_STATE_PENDING ||
      (facts.hosts().empty() && !facts.hosts_incomplete())) {
    return absl::OkStatus();
  }
  if (const auto time = record.Number("StartTime")) facts.set_start_time(*time);
  // A requeue resets the job's record at once, while the old run is still ending, and StartTime and
  // EndTime become a forecast. The time of submission is then the only bound on when that run
  // started.
  if (facts.state() == v1::JOB_STATE_COMPLETING && facts.restarts() > 0 &&
      ParseClockTime(record.Text("TimeUsed")) == 0.0 &&
      record.Number("EndTime") != record.Number("StartTime")) {
    facts.set_start_time(facts.submit_time());
    facts.set_restarts(facts.restarts() - 1);
    facts.set_coming_state(v1::JOB_STATE_REQUEUED);
    return absl::OkStatus();
  }
  if (!facts.has_start_time()) return UnexpectedFieldError("StartTime", record.Text("StartTime"));
  if (const auto used = ParseClockTime(record.Text("TimeUsed"))) facts.set_wall_seconds(*used);
  if (!IsEndingOrEnded(facts.state())) return absl::OkStatus();
  if (const auto time = record.Number("EndTime")) facts.set_end_time(*time);
  if (facts.state() == v1::JOB_STATE_COMPLETING) facts.set_coming_state(ComingState(record));
  if (facts.state() != v1::JOB_STATE_COMPLETED && facts.state() != v1::JOB_STATE_FAILED)
    return absl::OkStatus();
  return ReadExit(record.Text("exit_code"), facts);
}

absl::StatusOr<v1::Facts> ReadFacts(const SqueueRecord& record) {
  const std::optional<uint32_t> id = record.Number("JobID");
  const std::optional<uint32_t> uid = record.Number("UserID");
  if (!id || !uid) return absl::InternalError("a record lacks its job id or user id");
  v1::Facts facts;
  facts.set_scheduler("slurm");
  facts.set_cluster(record.Text("Cluster"));
  facts.set_job_id(absl::StrCat(*id));
  facts.set_display_id(record.Text("JobArrayID"));
  if (const auto tasks = CountArrayTasks(facts.display_id())) facts.set_task_count(*tasks);
  facts.set_uid(*uid);
  facts.set_user(record.Text("UserName"));
  facts.set_name(std::string(record.Raw("Name")));
  facts.set_queue(record.Text("Partition"));
  facts.set_account(record.Text("Account"));
  facts.set_state(SlurmState(record.Text("State")));
  if (facts.state() == v1::JOB_STATE_UNSPECIFIED)
    return UnexpectedFieldError("State", record.Text("State"));
  if (facts.state() == v1::JOB_STATE_PENDING) facts.set_reason(record.Text("Reason"));
  facts.set_restarts(record.Number("RestartCnt").value_or(0));
  RETURN_IF_ERROR(ReadAllocation(record, facts));
  facts.set_group(record.Text("GroupName"));
  facts.set_comment(record.Text("Comment"));
  facts.set_work_dir(record.Text("WorkDir"));
  facts.set_qos(record.Text("QOS"));
  SetSlurmFiles(record.Text("StdOut"), record.Text("StdErr"), facts);
  RETURN_IF_ERROR(ReadRequest(record, facts));
  RETURN_IF_ERROR(ReadTimes(record, facts));
  return facts;
}

}  // namespace

v1::JobState SlurmState(absl::string_view state) {
  const auto* found = std::ranges::find(kSlurmStates, state, &NamedState::first);
  return found == kSlurmStates.end() ? v1::JOB_STATE_UNSPECIFIED : found->second;
}

absl::string_view FindSlurmStateName(absl::string_view text, bool is_start) {
  const auto matches = [&](const NamedState& state) {
    return absl::EqualsIgnoreCase(is_start ? state.first.substr(0, text.size()) : state.first,
                                  text);
  };
  if (std::ranges::count_if(kSlurmStates, matches) != 1) return "";
  return std::ranges::find_if(kSlurmStates, matches)->first;
}

absl::Status UnexpectedFieldError(absl::string_view field, absl::string_view value) {
  return absl::InternalError(
      absl::StrCat("the output gives ", field, " as '", value.substr(0, 40), "'"));
}

absl::string_view SlurmValue(absl::string_view pairs, char separator, absl::string_view key) {
  for (absl::string_view pair : absl::StrSplit(pairs, separator)) {
    if (absl::ConsumePrefix(&pair, key) && absl::ConsumePrefix(&pair, "=")) return pair;
  }
  return "";
}

void ReadGpuCount(absl::string_view tres, v1::Facts& facts) {
  // A site may count only the kinds of GPU, and not all GPUs together.
  uint32_t of_kinds = 0;
  for (absl::string_view item : absl::StrSplit(tres, ',')) {
    if (!absl::ConsumePrefix(&item, "gres/gpu:")) continue;
    const std::pair<std::string, absl::string_view> kind = absl::StrSplit(item, '=');
    facts.set_gpu_type(kind.first);
    of_kinds += ParseUnsigned32(kind.second).value_or(0);
  }
  const std::optional<uint32_t> count = ParseUnsigned32(SlurmValue(tres, ',', "gres/gpu"));
  if (count || of_kinds > 0) facts.set_gpu_count(count.value_or(of_kinds));
}

bool ReadSlurmExit(absl::string_view text, v1::Facts& facts) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, ':');
  const std::optional<uint32_t> status = ParseUnsigned32(parts.first);
  const std::optional<uint32_t> signal = ParseUnsigned32(parts.second);
  if (!status || !signal) return false;
  if (*signal > 0) {
    facts.set_exit_signal(*signal);
  } else {
    facts.set_exit_code(*status);
  }
  return true;
}

std::string SqueueFormat(absl::string_view separator) {
  return absl::StrJoin(kSqueueFields, ",", [separator](std::string* out, absl::string_view field) {
    absl::StrAppend(out, field, ":0", separator);
  });
}

absl::StatusOr<std::vector<v1::Facts>> ParseSqueue(absl::string_view output,
                                                   absl::string_view separator) {
  const std::vector<absl::string_view> values = absl::StrSplit(output, separator);
  if (values.size() % kSqueueFields.size() != 1 ||
      !absl::StripAsciiWhitespace(values.back()).empty()) {
    return absl::InternalError("the output has the wrong number of fields");
  }
  std::vector<v1::Facts> jobs;
  for (size_t first = 0; first + 1 < values.size(); first += kSqueueFields.size()) {
    ASSIGN_OR_RETURN(jobs.emplace_back(),
                     ReadFacts(SqueueRecord({&values[first], kSqueueFields.size()})));
  }
  return jobs;
}

void ReadHostAllocations(absl::string_view output, v1::Facts& facts) {
  std::map<std::string, std::pair<uint32_t, uint64_t>> allocation_of_host;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (!absl::StartsWith(line, "Nodes=")) continue;
    const auto cpus = static_cast<uint32_t>(ParseCpuList(SlurmValue(line, ' ', "CPU_IDs")).size());
    const uint64_t memory = ParseUnsigned32(SlurmValue(line, ' ', "Mem")).value_or(0) * kMiB;
    for (const std::string& host :
         ExpandHostList(SlurmValue(line, ' ', "Nodes")).value_or(std::vector<std::string>())) {
      allocation_of_host[host] = {cpus, memory};
    }
  }
  v1::Facts shares;
  uint64_t all_cpus = 0;
  uint64_t all_memory = 0;
  for (const std::string& host : facts.hosts()) {
    const auto [cpus, memory] = allocation_of_host[host];
    shares.add_host_cpus(cpus);
    shares.add_host_memory_bytes(memory);
    all_cpus += cpus;
    all_memory += memory;
  }
  if (all_cpus == facts.allocation().cpus()) *facts.mutable_host_cpus() = shares.host_cpus();
  if (all_memory > 0 && all_memory == facts.allocation().memory_bytes())
    *facts.mutable_host_memory_bytes() = shares.host_memory_bytes();
}

std::vector<uint32_t> ParseGpuIndices(absl::string_view output, absl::string_view job_id,
                                      const std::string& host) {
  std::vector<uint32_t> indices;
  bool is_its = false;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (absl::StartsWith(line, "JobId=")) is_its = SlurmValue(line, ' ', "JobId") == job_id;
    line = absl::StripLeadingAsciiWhitespace(line);
    if (!is_its || !absl::StartsWith(line, "Nodes=") ||
        std::ranges::count(
            ExpandHostList(SlurmValue(line, ' ', "Nodes")).value_or(std::vector<std::string>()),
            host) == 0)
      continue;
    // The value is like "gpu:a100:2(IDX:0,3),nic:1(IDX:0)".
    for (absl::string_view gres : absl::StrSplit(SlurmValue(line, ' ', "GRES"), ')')) {
      absl::ConsumePrefix(&gres, ",");
      const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(gres, "(IDX:");
      const absl::string_view name = parts.first.substr(parts.first.rfind(',') + 1);
      if (name == "gpu" || absl::StartsWith(name, "gpu:"))
        std::ranges::copy(ParseCpuList(parts.second), std::back_inserter(indices));
    }
  }
  return indices;
}

absl::StatusOr<std::vector<SchedulerHost>> ParseNodeStates(absl::string_view output) {
  std::vector<SchedulerHost> hosts;
  std::set<std::string> seen;  // A node is listed in each of its partitions.
  for (const absl::string_view line : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    const auto [state, list] =
        std::pair<absl::string_view, absl::string_view>(absl::StrSplit(line, ' '));
    // The marks stand for not responding, powered down, powering up, powering down and rebooting.
    const bool is_up = !absl::StartsWith(state, "down") && !absl::StartsWith(state, "future") &&
                       state.find_first_of("*~#%^") == absl::string_view::npos;
    ASSIGN_OR_RETURN(std::vector<std::string> names, ExpandHostList(list));
    for (std::string& name : names) {
      if (seen.insert(name).second) hosts.push_back({.name = std::move(name), .is_up = is_up});
    }
  }
  return hosts;
}

absl::StatusOr<ClusterSize> ParseClusterSize(absl::string_view output) {
  ClusterSize size;
  for (absl::string_view line : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    const std::optional<uint64_t> nodes = ParseUnsigned32(ConsumeWord(line));
    const std::optional<uint64_t> cpus = ParseUnsigned32(ConsumeWord(line));
    if (!nodes || !cpus) return absl::InternalError("a line lacks its nodes or CPUs");
    size.cpus += *nodes * *cpus;
    // The value is like "gpu:a100:4(S:0,1),nic:1".
    for (absl::string_view gres : absl::StrSplit(ConsumeWord(line), ',')) {
      gres = gres.substr(0, gres.find('('));
      if (absl::StartsWith(gres, "gpu:"))
        size.gpus += *nodes * ParseUnsigned32(gres.substr(gres.rfind(':') + 1)).value_or(1);
    }
  }
  if (size.cpus == 0) return absl::InternalError("it lists no node");
  return size;
}

std::map<std::string, std::string> ParseNodeAddresses(absl::string_view output) {
  std::map<std::string, std::string> addresses;
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    const absl::string_view name = SlurmValue(line, ' ', "NodeName");
    const absl::string_view address = SlurmValue(line, ' ', "NodeAddr");
    if (!name.empty() && address != name && ParseHostPort(address).ok()) {
      addresses.emplace(name, address);
    }
  }
  return addresses;
}

}  // namespace jobtop
