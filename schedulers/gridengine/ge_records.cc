#include "schedulers/gridengine/ge_records.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_output.h"

namespace jobtop {
namespace {

absl::string_view FirstWord(absl::string_view text) { return text.substr(0, text.find(' ')); }

std::optional<double> GeSeconds(absl::string_view text) {
  return ParseAmount(absl::StripSuffix(text, "s"));
}

// Returns the -l options in a record's category.
JobFields ResourcesInCategory(absl::string_view category) {
  JobFields resources;
  for (const absl::string_view item : absl::StrSplit(category, absl::ByAnyChar(" ,"))) {
    const std::pair<absl::string_view, absl::string_view> setting =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    resources.Add(setting.first, setting.second);
  }
  return resources;
}

// A task of a parallel job can end by SIGHUP when qrsh disconnects, however well the job went. Its
// record can be written before the master's or after it, and some releases do not mark it.
bool MayBeHungUpTask(const JobFields& record) {
  return record["pe_taskid"].empty() && record["granted_pe"] != "NONE" &&
         FirstWord(record["failed"]) == "0" && FirstWord(record["exit_status"]) == "129";
}

void SetGeOutcome(const JobFields& record, v1::Facts& facts) {
  constexpr uint32_t kRescheduled = 25;
  constexpr uint32_t kLimitEnforced = 37;
  const uint32_t failed = ParseUnsigned32(FirstWord(record["failed"])).value_or(0);
  const uint32_t status = ParseUnsigned32(FirstWord(record["exit_status"])).value_or(0);
  if (failed == kRescheduled) return facts.set_state(v1::JOB_STATE_REQUEUED);
  if (MayBeHungUpTask(record)) return facts.set_state(v1::JOB_STATE_ENDED);
  // Some releases say who ran qdel, as in "ann@login1".
  if (const absl::string_view by = record["deleted_by"];
      !by.empty() && by != "NONE" && !absl::StartsWith(by, "execd@") && failed != kLimitEnforced &&
      (failed != 0 || status != 0)) {
    facts.set_cancelled_by(std::string(by.substr(0, by.find('@'))));
    return facts.set_state(v1::JOB_STATE_CANCELLED);
  }
  const bool was_killed = failed == kLimitEnforced || (failed != 0 && status > 128);
  if (was_killed && facts.has_time_limit_seconds() &&
      facts.wall_seconds() >= facts.time_limit_seconds() - 2)
    return facts.set_state(v1::JOB_STATE_TIMEOUT);
  if (was_killed && facts.request().memory_is_virtual() &&
      facts.accounted().virtual_peak_bytes() >= facts.allocation().memory_bytes())
    return facts.set_state(v1::JOB_STATE_OUT_OF_MEMORY);
  if (failed != 0 && status == 0) return facts.set_state(v1::JOB_STATE_FAILED);
  SetOutcome(WaitStatusOfShell(status), facts);
}

v1::Facts GeFactsOfRecord(const JobFields& record) {
  v1::Facts facts;
  SetGeIds(record["jobnumber"], ParseUnsigned(record["taskid"]) > 0U ? record["taskid"] : "",
           facts);
  facts.set_name(record.Text("jobname"));
  facts.set_user(record.Text("owner"));
  facts.set_group(record.Text("group"));
  facts.set_queue(record.Text("qname"));
  facts.set_account(record.Text(
      record["project"] == "NONE" || record["project"].empty() ? "account" : "project"));
  facts.set_work_dir(record.Text("cwd"));
  const uint32_t slots = ParseUnsigned32(record["slots"]).value_or(1);
  facts.mutable_allocation()->set_cpus(slots);
  if (record["granted_pe"] != "NONE")
    facts.mutable_request()->set_layout(record.Text("granted_pe"));
  if (const auto time = ParseMoment(record["qsub_time"])) facts.set_submit_time(*time);
  if (const auto start = ParseMoment(record["start_time"])) {
    facts.set_start_time(*start);
    facts.set_end_time(ParseMoment(record["end_time"]).value_or(*start));
    facts.set_wall_seconds(GeSeconds(record["ru_wallclock"]).value_or(facts.end_time() - *start));
    facts.add_hosts(record.Text("hostname"));
    facts.set_script_host(facts.hosts(0));
    // A host on which no task was started has no record.
    facts.set_hosts_incomplete(slots > 1);
    if (slots == 1) facts.add_host_cpus(1);
  }
  AddGeResources(ResourcesInCategory(record["category"]), facts);
  v1::Usage& used = *facts.mutable_accounted();
  if (const auto seconds = GeSeconds(record["cpu"])) used.set_cpu_seconds(*seconds);
  if (const auto bytes = ParseBytes(record["maxvmem"])) used.set_virtual_peak_bytes(*bytes);
  if (const auto bytes = ParseBytes(record["maxrss"]); bytes > 0U)
    used.set_memory_peak_bytes(*bytes);
  SetGeOutcome(record, facts);
  return facts;
}

void AddGeTask(const v1::Facts& task, v1::Facts& run) {
  v1::Usage& used = *run.mutable_accounted();
  used.set_cpu_seconds(used.cpu_seconds() + task.accounted().cpu_seconds());
  used.set_virtual_peak_bytes(used.virtual_peak_bytes() + task.accounted().virtual_peak_bytes());
  if (used.has_memory_peak_bytes())
    used.set_memory_peak_bytes(used.memory_peak_bytes() + task.accounted().memory_peak_bytes());
  for (const std::string& host : task.hosts()) {
    if (std::ranges::count(run.hosts(), host) == 0) run.add_hosts(host);
  }
}

// A site can make a resource count once for the whole job. The record rules that out only if the
// job used more than the amount that it asked for.
void ClearUncertainMemoryForm(v1::Facts& run) {
  const uint32_t slots = run.allocation().cpus();
  const uint64_t peak = run.request().memory_is_virtual() ? run.accounted().virtual_peak_bytes()
                                                          : run.accounted().memory_peak_bytes();
  if (slots > 1 && peak <= run.allocation().memory_bytes() / slots)
    run.mutable_request()->clear_memory_form();
}

}  // namespace

std::vector<v1::Facts> JoinGeRecords(const std::vector<JobFields>& records) {
  // A run's master ends last, and not every release says which record is a task's.
  std::vector<v1::Facts> runs;
  std::map<std::string, std::vector<size_t>> runs_of_job;
  std::vector<std::pair<bool, v1::Facts>> entries;
  entries.reserve(records.size());
  for (const JobFields& record : records)
    entries.emplace_back(!record["pe_taskid"].empty() && record["pe_taskid"] != "NONE",
                         GeFactsOfRecord(record));
  std::reverse(entries.begin(), entries.end());
  std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    const auto rank = [](bool is_task, const v1::Facts& facts) {
      return std::tuple(is_task, facts.start_time(), -facts.end_time(),
                        facts.state() == v1::JOB_STATE_ENDED);
    };
    return rank(a.first, a.second) < rank(b.first, b.second);
  });
  for (auto& [is_task, facts] : entries) {
    std::vector<size_t>& earlier = runs_of_job[facts.job_id()];
    const auto holder = std::ranges::find_if(earlier, [&runs, &task = facts](size_t i) {
      return !task.request().layout().empty() && task.has_start_time() &&
             task.start_time() >= runs[i].start_time() - 1 &&
             task.start_time() <= runs[i].end_time();
    });
    if (holder != earlier.end()) {
      AddGeTask(facts, runs[*holder]);
      continue;
    }
    facts.set_restarts(earlier.size());
    earlier.push_back(runs.size());
    runs.push_back(std::move(facts));
  }
  for (v1::Facts& run : runs) ClearUncertainMemoryForm(run);
  std::stable_sort(runs.begin(), runs.end(), InNumericOrder);
  return runs;
}

absl::StatusOr<std::vector<v1::Facts>> ParseQacct(absl::string_view text) {
  std::vector<JobFields> records;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "====")) records.emplace_back();
    if (!records.empty()) records.back().Add(FirstWord(line), line.substr(FirstWord(line).size()));
  }
  std::erase_if(records,
                [](const JobFields& record) { return !ParseUnsigned(record["jobnumber"]); });
  if (records.empty()) return absl::InvalidArgumentError("the output has no accounting record");
  return JoinGeRecords(records);
}

}  // namespace jobtop
