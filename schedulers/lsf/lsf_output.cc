#include "schedulers/lsf/lsf_output.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

using LsfJobs = absl::StatusOr<std::vector<JobFields>>;

// Returns the text from after `start` up to one of the characters in `ends`, or "" if `start` is
// not there.
absl::string_view TextAfter(absl::string_view text, absl::string_view start,
                            absl::string_view ends) {
  const size_t at = text.find(start);
  if (at == absl::string_view::npos) return "";
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

// Parses a time such as "Dec 28 19:56 L". A date without a year is taken to be the most recent such
// day.
std::optional<double> LsfMoment(absl::string_view text, double now) {
  while (!text.empty() && !absl::ascii_isdigit(text.back())) text.remove_suffix(1);
  if (const std::optional<double> time = ParseMoment(text)) return time;
  const uint32_t year = ParseUnsigned32(FormatLocalTime(now).substr(0, 4)).value_or(0);
  const std::optional<double> time = ParseMoment(absl::StrCat(text, " ", year));
  return time && *time < now + 86400 ? time : ParseMoment(absl::StrCat(text, " ", year - 1));
}

// Parses "12 second(s)" or "00:00:12".
std::optional<double> LsfSeconds(absl::string_view text) {
  return ParseSpan(text.substr(0, text.find(' ')));
}

// Parses a run limit into seconds. A plain number, as in "480.0/host", is in minutes.
std::optional<double> LsfLimit(absl::string_view text) {
  const std::optional<double> amount = ParseSpan(text.substr(0, text.find_first_of("/ ")));
  if (!amount) return amount;
  return std::ranges::count(text, ':') == 2 ? *amount : 60 * *amount;
}

void SetLsfState(const JobFields& fields, v1::Facts& facts) {
  const absl::string_view state = fields["STAT"];
  const absl::string_view reason = fields["EXIT_REASON"];
  if (state == "RUN" || state == "UNKWN") return facts.set_state(v1::JOB_STATE_RUNNING);
  if (state == "USUSP" || state == "SSUSP") return facts.set_state(v1::JOB_STATE_SUSPENDED);
  if (state == "ZOMBI") return facts.set_state(v1::JOB_STATE_COMPLETING);
  if (state == "DONE") return SetOutcome(0, facts);
  if (state == "PEND" || state == "PSUSP" || state == "WAIT" || state == "PROV")
    return facts.set_state(v1::JOB_STATE_PENDING);
  if (state != "EXIT") return;
  for (const auto& [word, end_state] :
       {std::pair("TERM_REQUEUE", v1::JOB_STATE_REQUEUED),
        std::pair("TERM_RUNLIMIT", v1::JOB_STATE_TIMEOUT),
        std::pair("TERM_MEMLIMIT", v1::JOB_STATE_OUT_OF_MEMORY),
        std::pair("OWNER", v1::JOB_STATE_CANCELLED), std::pair("ADMIN", v1::JOB_STATE_CANCELLED),
        std::pair("TERM_PREEMPT", v1::JOB_STATE_PREEMPTED)}) {
    if (absl::StrContains(reason, word)) return facts.set_state(end_state);
  }
  facts.set_state(v1::JOB_STATE_FAILED);
  if (const auto status = ParseUnsigned32(fields["EXIT_CODE"]); status > 0U)
    SetOutcome(WaitStatusOfShell(*status), facts);
}

void AddLsfTimes(const JobFields& fields, double now, v1::Facts& facts) {
  if (const auto time = LsfMoment(fields["SUBMIT_TIME"], now)) facts.set_submit_time(*time);
  if (const auto limit = LsfLimit(fields["RUNTIMELIMIT"]); limit > 0.0)
    facts.set_time_limit_seconds(*limit);
  if (facts.hosts().empty()) return;
  const bool has_ended = HasEnded(facts.state());
  const std::optional<double> run = LsfSeconds(fields["RUN_TIME"]);
  const double end = has_ended ? LsfMoment(fields["FINISH_TIME"], now).value_or(now) : now;
  const double listed = LsfMoment(fields["START_TIME"], now).value_or(end - run.value_or(0));
  // LSF often cuts times to the minute, and the run time can then give a more exact start.
  const double by_run = end - run.value_or(0);
  facts.set_start_time(!has_ended && run && by_run > listed && by_run < listed + 60 ? by_run
                                                                                    : listed);
  facts.set_wall_seconds(run.value_or(std::max(end - listed, 0.0)));
  if (has_ended) facts.set_end_time(std::max(end, listed + facts.wall_seconds()));
}

// Sets the job's GPUs from an amount such as "2.00", which is for each host, or "1/task".
void AddLsfGpus(absl::string_view amount, v1::Facts& facts) {
  const double each = ParseAmount(amount.substr(0, amount.find('/'))).value_or(0);
  if (each < 1 || each > UINT16_MAX) return;
  const uint32_t shares =
      absl::EndsWith(amount, "/task") ? facts.request().tasks() : std::max(facts.hosts_size(), 1);
  facts.set_gpu_count(static_cast<uint32_t>(each) * shares);
}

void AddLsfHosts(const JobFields& fields, v1::Facts& facts) {
  HostCpus hosts;
  for (const absl::string_view entry :
       absl::StrSplit(fields["EXEC_HOST"], ':', absl::SkipEmpty())) {
    const size_t star = entry.find('*');
    if (entry == "-" || facts.state() == v1::JOB_STATE_PENDING) continue;
    hosts.Add(entry.substr(star + 1), star == absl::string_view::npos
                                          ? 1
                                          : ParseUnsigned32(entry.substr(0, star)).value_or(1));
  }
  if (const auto slots = ParseUnsigned32(fields["NREQ_SLOT"]))
    facts.mutable_allocation()->set_cpus(*slots);
  hosts.Describe(facts);
}

void AddLsfRequest(const JobFields& fields, LsfMemoryRules rules, v1::Facts& facts) {
  AddLsfHosts(fields, facts);
  v1::JobRequest& request = *facts.mutable_request();
  request.set_tasks(std::max(facts.allocation().cpus(), 1U));
  request.set_cpus_per_task(1);
  request.set_interactive(fields["INTERACTIVE"] == "Y");
  const absl::string_view usage =
      TextAfter(fields[fields["EFFECTIVE_RESREQ"].empty() ? "COMBINED_RESREQ" : "EFFECTIVE_RESREQ"],
                "rusage[", "]");
  for (absl::string_view item : absl::StrSplit(usage, absl::ByAnyChar(",: "), absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&item, "ngpus_physical=")) {
      AddLsfGpus(item, facts);
      continue;
    }
    if (!absl::ConsumePrefix(&item, "mem=")) {
      absl::StrAppend(request.mutable_layout(), ":", item);
      continue;
    }
    const uint64_t bytes = ParseBytes(item.substr(0, item.find('/')), rules.unit_bytes).value_or(0);
    const bool per_task =
        absl::StrContains(item, '/') ? absl::EndsWith(item, "/task") : rules.per_task;
    if (absl::StrContains(item, '/')) request.set_memory_resource(per_task ? "/task" : "/host");
    const uint64_t shares = absl::EndsWith(item, "/job") ? std::max(facts.hosts_size(), 1) : 1;
    if (bytes > 0)
      SpreadMemory(bytes / shares, per_task ? v1::MEMORY_FORM_PER_CPU : v1::MEMORY_FORM_PER_NODE,
                   facts);
  }
}

void AddLsfFiles(const JobFields& fields, v1::Facts& facts) {
  const std::vector<std::string> ids = absl::StrSplit(facts.job_id(), absl::ByAnyChar("[]"));
  const auto expand = [&](const char* name) {
    if (fields[name] == "-") return std::string();
    return absl::StrReplaceAll(fields[name],
                               {{"%J", ids[0]}, {"%I", ids.size() > 1 ? ids[1] : "0"}});
  };
  SetOutputFiles(expand("OUTPUT_FILE"), expand("ERROR_FILE"), facts);
}

LsfJobs ReadLsfJson(absl::string_view output) {
  const auto root =
      nlohmann::json::parse(output.begin(), output.end(), nullptr, /*allow_exceptions=*/false);
  if (!root.is_object() || !root.contains("RECORDS"))
    return absl::InvalidArgumentError("the output is not JSON with a list of RECORDS");
  std::vector<JobFields> jobs;
  for (const nlohmann::json& record : root["RECORDS"]) {
    if (!record.is_object()) return absl::InvalidArgumentError("a record is not an object");
    if (const auto error = record.find("ERROR"); error != record.end()) {
      if (error->is_string() && SaysNoLsfJob(error->get_ref<const std::string&>())) continue;
      return absl::InvalidArgumentError("LSF reports an error that jobtop does not know");
    }
    JobFields& fields = jobs.emplace_back();
    for (const auto& [name, value] : record.items()) {
      if (value.is_string()) fields.Add(name, value.get_ref<const std::string&>());
    }
  }
  return jobs;
}

// Joins continuation lines. LSF continues a long line after a deep indent, even within a word.
std::vector<std::string> UnwrapLsf(absl::string_view output) {
  constexpr size_t kIndent = 21;
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    const size_t indent = line.find_first_not_of(' ');
    if (!lines.empty() && indent >= kIndent && indent != absl::string_view::npos) {
      const size_t with_year = kIndent + 5;
      absl::StrAppend(&lines.back(), line.substr(indent >= with_year ? with_year : kIndent));
    } else {
      lines.emplace_back(line);
    }
  }
  return lines;
}

void ReadLsfEvent(absl::string_view time, absl::string_view event, JobFields& fields) {
  if (absl::StartsWith(event, "Submitted")) {
    fields.Add("SUBMIT_TIME", time);
    fields.Add("OUTPUT_FILE", TextAfter(TextAfter(event, "Output File", ">"), "<", ">"));
    fields.Add("ERROR_FILE", TextAfter(TextAfter(event, "Error File", ">"), "<", ">"));
    fields.Add("COMBINED_RESREQ",
               event.substr(std::min(event.find("Requested Resources"), event.size())));
  } else if (absl::StartsWith(event, "Started") || absl::StartsWith(event, "Dispatched") ||
             absl::StrContains(event, "] started")) {
    fields.Add("START_TIME", time);
    const absl::string_view hosts = TextAfter(event, "<", ",;");
    fields.Add("EXEC_HOST", absl::StrReplaceAll(hosts, {{"<", ":"}, {">", ""}, {" ", ""}}));
    fields.Add("EXEC_CWD", TextAfter(event, "Execution CWD <", ">"));
  } else if (absl::StartsWith(event, "Done") || absl::StartsWith(event, "Exited") ||
             absl::StartsWith(event, "Completed")) {
    fields.Add("FINISH_TIME", time);
    fields.Add("EXIT_CODE", TextAfter(event, "exit code ", "."));
    if (absl::StrContains(event, "CPU time"))
      fields.Add("CPU_USED", TextAfter(event, "CPU time used is ", "s"));
    if (absl::StrContains(event, "TERM_")) fields.Add("EXIT_REASON", event);
  }
}

LsfJobs ReadLsfText(absl::string_view output) {
  std::vector<JobFields> jobs;
  absl::string_view before;
  const std::vector<std::string> lines = UnwrapLsf(output);
  for (const absl::string_view line : lines) {
    if (absl::StartsWith(line, "Job <")) {
      JobFields& fields = jobs.emplace_back();
      const std::string tight = absl::StrReplaceAll(line, {{" <", "<"}});
      for (const auto& [name, label] :
           {std::pair("JOBID", "Job<"), std::pair("JOB_NAME", "Name<"), std::pair("USER", "User<"),
            std::pair("PROJ_NAME", "Project<"), std::pair("STAT", "Status<"),
            std::pair("QUEUE", "Queue<")})
        fields.Add(name, TextAfter(tight, label, ">"));
    }
    if (jobs.empty()) continue;
    const size_t colon = line.find(": ");
    if (colon != absl::string_view::npos)
      ReadLsfEvent(line.substr(0, colon), line.substr(colon + 2), jobs.back());
    if (absl::StrContains(line, "MAX MEM: "))
      jobs.back().Add("MAX_MEM", TextAfter(line, "MAX MEM: ", ";"));
    if (absl::StartsWith(before, " RUNLIMIT")) jobs.back().Add("RUNTIMELIMIT", line);
    if (absl::StrContains(before, "CPU_T ")) jobs.back().Add("CPU_USED", line);
    before = line;
  }
  if (jobs.empty() && !output.empty()) return absl::InvalidArgumentError("the output names no job");
  return jobs;
}

}  // namespace

bool SaysNoLsfJob(absl::string_view text) {
  return absl::StrContains(text, "> is not found") || absl::StrContains(text, "job found");
}

std::optional<std::string> LsfJobId(absl::string_view number, absl::string_view index) {
  const bool is_task = ParseUnsigned(index) > 0U && !absl::StrContains(number, '[');
  return ParseBracketId(is_task ? absl::StrCat(number, "[", index, "]") : std::string(number));
}

v1::Facts LsfFacts(const JobFields& fields, LsfMemoryRules rules, double now) {
  v1::Facts facts;
  facts.set_scheduler("lsf");
  facts.set_job_id(LsfJobId(fields["JOBID"], fields["JOBINDEX"]).value_or(""));
  facts.set_display_id(facts.job_id());
  facts.set_user(fields.Text("USER"));
  facts.set_group(fields.Text("USER_GROUP"));
  facts.set_name(fields.Text("JOB_NAME"));
  facts.set_queue(fields.Text("QUEUE"));
  facts.set_account(fields.Text("PROJ_NAME"));
  facts.set_work_dir(fields.Text("EXEC_CWD"));
  facts.set_reason(fields.Text("PEND_REASON").substr(0, 100));
  SetLsfState(fields, facts);
  // LSF does not say which administrator killed a job.
  if (facts.state() == v1::JOB_STATE_CANCELLED && absl::StrContains(fields["EXIT_REASON"], "OWNER"))
    facts.set_cancelled_by(facts.user());
  AddLsfFiles(fields, facts);
  AddLsfRequest(fields, rules, facts);
  AddLsfTimes(fields, now, facts);
  if (const auto seconds = LsfSeconds(fields["CPU_USED"]))
    facts.mutable_accounted()->set_cpu_seconds(*seconds);
  if (const auto bytes = ParseBytes(fields["MAX_MEM"]))
    facts.mutable_accounted()->set_memory_peak_bytes(*bytes);
  // Where LSF measures by cgroups, its peak includes page cache.
  facts.set_accounted_includes_cache(true);
  return facts;
}

absl::StatusOr<std::vector<v1::Facts>> ParseBjobs(absl::string_view output, LsfMemoryRules rules,
                                                  double now) {
  // Lines that say "Please wait" can come before the JSON.
  const size_t json = absl::StartsWith(output, "{") ? 0 : output.find("\n{");
  ASSIGN_OR_RETURN(const std::vector<JobFields> entries,
                   json == absl::string_view::npos ? ReadLsfText(absl::StripAsciiWhitespace(output))
                                                   : ReadLsfJson(output.substr(json)));
  std::vector<v1::Facts> jobs;
  for (const JobFields& fields : entries) {
    if (jobs.emplace_back(LsfFacts(fields, rules, now)).job_id().empty() || fields["STAT"].empty())
      return absl::InvalidArgumentError("a job has no id or state");
    if (jobs.back().state() == v1::JOB_STATE_UNSPECIFIED) return UnknownStateError(fields["STAT"]);
  }
  std::stable_sort(jobs.begin(), jobs.end(), InNumericOrder);
  return jobs;
}

absl::StatusOr<std::vector<SchedulerHost>> ParseBhosts(absl::string_view output) {
  const size_t heading = output.find("HOST_NAME");
  if (heading == absl::string_view::npos)
    return absl::InvalidArgumentError("the output has no heading");
  std::vector<SchedulerHost> hosts;
  for (const absl::string_view line :
       absl::StrSplit(output.substr(heading), '\n', absl::SkipWhitespace())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (words.size() < 4) return absl::InvalidArgumentError("a line has too few columns");
    // The fourth column is the host's number of slots, which is 0 for a host that only manages the
    // cluster.
    if (words[0] == "HOST_NAME" || words[0] == "lost_and_found" || words[3] == "0") continue;
    const std::string& status = words[1];
    const bool is_down = status == "unavail" || status == "unreach" || status == "closed_Power" ||
                         status == "closed_RC";
    if (!is_down && status != "ok" && status != "unlicensed" && !status.starts_with("closed"))
      return UnknownStateError(status, "host");
    hosts.push_back({.name = words[0], .is_up = !is_down});
  }
  return hosts;
}

}  // namespace jobtop
