#include "schedulers/gridengine/ge_output.h"

#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"

namespace jobtop {
namespace {

v1::JobState GeState(absl::string_view letters) {
  if (letters.empty() || letters.find_first_not_of("dEhNPqrRsStTw") != absl::string_view::npos)
    return v1::JOB_STATE_UNSPECIFIED;
  if (letters.find_first_of("qw") != absl::string_view::npos) return v1::JOB_STATE_PENDING;
  if (absl::StrContains(letters, 'd')) return v1::JOB_STATE_COMPLETING;
  return letters.find_first_of("NPsST") == absl::string_view::npos ? v1::JOB_STATE_RUNNING
                                                                   : v1::JOB_STATE_SUSPENDED;
}

absl::string_view QueueInstance(pugi::xml_node row) {
  return row.child("queue_name").empty() ? row.parent().child_value("name")
                                         : row.child_value("queue_name");
}

void AddGeHosts(const std::vector<pugi::xml_node>& rows, v1::Facts& facts) {
  const auto slots = [](pugi::xml_node row) { return row.child("slots").text().as_uint(1); };
  uint32_t listed = 0;
  for (const pugi::xml_node row : rows) listed += slots(row);
  // The script has a row of its own unless it counts as the first task.
  const uint32_t granted = rows[0].child("granted_pe").text().as_uint(listed);
  HostCpus hosts;
  for (const pugi::xml_node row : rows) {
    const absl::string_view queue = QueueInstance(row);
    hosts.Add(queue.substr(queue.find('@') + 1),
              row == rows[0] && listed == granted + 1 ? 0 : slots(row));
  }
  hosts.Describe(facts);
  facts.set_hosts_incomplete(listed < granted);
  facts.set_queue(std::string(QueueInstance(rows[0]).substr(0, QueueInstance(rows[0]).find('@'))));
}

// Returns the facts of one task from its rows in a listing, of which the master's must come first.
v1::Facts GeFactsOfRows(const std::vector<pugi::xml_node>& rows, double now) {
  const pugi::xml_node row = rows[0];
  const absl::string_view letters = row.child_value("state");
  v1::Facts facts;
  SetGeIds(row.child_value("JB_job_number"), row.child_value("tasks"), facts);
  facts.set_name(row.child_value(row.child("full_job_name").empty() ? "JB_name" : "full_job_name"));
  facts.set_user(row.child_value("JB_owner"));
  facts.set_state(GeState(letters));
  if (facts.state() == v1::JOB_STATE_COMPLETING) facts.set_coming_state(v1::JOB_STATE_CANCELLED);
  facts.set_restarts(absl::StrContains(letters, 'R') ? 1 : 0);
  facts.mutable_request()->set_layout(
      row.child(row.child("granted_pe").empty() ? "requested_pe" : "granted_pe")
          .attribute("name")
          .value());
  if (const auto time = ParseMoment(row.child_value("JB_submission_time")))
    facts.set_submit_time(*time);
  if (facts.state() == v1::JOB_STATE_PENDING) {
    facts.mutable_allocation()->set_cpus(row.child("slots").text().as_uint(1));
    facts.set_reason(absl::StrContains(letters, 'E')
                         ? "in an error state, which qmod -cj clears"
                         : (absl::StrContains(letters, 'h') ? "held" : ""));
    if (const uint32_t tasks = CountGeTasks(row.child_value("tasks")); tasks > 1)
      facts.set_task_count(tasks);
  } else {
    AddGeHosts(rows, facts);
    // If the site makes -ext a default of qstat, the start is left out, and the nodes' records
    // supply it.
    facts.set_start_time(ParseMoment(row.child_value("JAT_start_time")).value_or(0));
    if (facts.start_time() > 0) facts.set_wall_seconds(std::max(now - facts.start_time(), 0.0));
  }
  JobFields resources;
  // The second kind is the site's default for a consumable resource that the job did not ask for.
  for (const char* kind : {"hard_request", "def_hard_request"}) {
    for (const pugi::xml_node resource : row.children(kind))
      resources.Add(resource.attribute("name").value(), resource.child_value());
  }
  AddGeResources(resources, facts);
  return facts;
}

// Returns the column "consumable" of `qconf -sc` for one resource, or "" if that is not listed.
std::string GeConsumable(absl::string_view complexes, absl::string_view resource) {
  constexpr size_t kConsumable = 5;
  for (const absl::string_view line : absl::StrSplit(complexes, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (words.size() > kConsumable && words[0] == resource) return words[kConsumable];
  }
  return "";
}

// Returns the path that was given with -o or -e, where `letter` is 'o' or 'e', with its variables
// still in it.
std::string GeFilePattern(pugi::xml_node job, const char* list, char letter) {
  std::string path = job.child(list).select_node(".//PN_path").node().child_value();
  if (path.empty() || path.ends_with('/')) {
    const bool is_array =
        job.child("JB_ja_structure").select_node(".//RN_max").node().text().as_uint() > 1;
    absl::StrAppend(&path, "$JOB_NAME.", std::string(1, letter), "$JOB_ID",
                    is_array ? ".$TASK_ID" : "");
  }
  // Without -cwd or -wd, a job starts in its owner's home.
  const bool is_in_home = !path.starts_with('/') && !path.starts_with("$HOME") &&
                          !path.starts_with('~') && job.child("JB_cwd").text().empty();
  if (is_in_home) path.insert(0, "$HOME/");
  if (path.starts_with("~/")) path.replace(0, 1, "$HOME");
  const char* home =
      job.select_node(".//*[VA_variable='__SGE_PREFIX__O_HOME']").node().child_value("VA_value");
  const bool needs_home = absl::StrContains(path, "$HOME");
  return needs_home && *home == '\0' ? "" : absl::StrReplaceAll(path, {{"$HOME", home}});
}

}  // namespace

void ResolveGeMemoryScope(absl::string_view complexes, v1::Facts& facts) {
  std::vector<std::string> names = absl::StrSplit(facts.request().memory_resource(), ',');
  if (GeConsumable(complexes, names[0]).empty() ||
      facts.request().memory_form() == v1::MEMORY_FORM_PER_NODE)
    return;
  const auto is_per_job = [complexes](const std::string& name) {
    const std::string consumable = GeConsumable(complexes, name);
    return consumable == "JOB" || consumable == "HOST";
  };
  // Advice gives all the resources one amount, so those of the other scope are left as they are.
  const bool per_job = is_per_job(names[0]);
  std::erase_if(names, [&](const std::string& name) { return is_per_job(name) != per_job; });
  facts.mutable_request()->set_memory_resource(absl::StrJoin(names, ","));
  SpreadMemory(facts.allocation().memory_bytes() / std::max(facts.allocation().cpus(), 1U),
               per_job ? v1::MEMORY_FORM_PER_NODE : v1::MEMORY_FORM_PER_CPU, facts);
}

void ExpandGeFiles(v1::Facts& facts) {
  const size_t dot = facts.job_id().find('.');
  const auto expand = [&](const std::string& pattern) {
    if (!facts.has_start_time() || facts.request().interactive()) return std::string();
    return absl::StrReplaceAll(pattern, {{"$JOB_ID", facts.job_id().substr(0, dot)},
                                         {"$TASK_ID", facts.job_id().substr(dot + 1)},
                                         {"$JOB_NAME", facts.name()},
                                         {"$USER", facts.user()},
                                         {"$HOSTNAME", facts.script_host()}});
  };
  SetOutputFiles(expand(facts.output_path()), expand(facts.error_path()), facts);
}

void AddGeResources(const JobFields& resources, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  request.set_tasks(std::max(facts.allocation().cpus(), 1U));
  request.set_cpus_per_task(1);
  for (const char* name : {"s_rt", "h_rt"}) {
    if (const auto seconds = ParseSpan(resources[name]); seconds > 0.0)
      facts.set_time_limit_seconds(*seconds);
  }
  for (const char* name : {"exclusive", "excl"}) {
    if (absl::EqualsIgnoreCase(resources[name], "true") || resources[name] == "1")
      request.set_exclusive(true);
  }
  // Each site chooses its own name for the GPU resource. The amount may be for each slot or host,
  // so it is only a lower bound.
  for (const char* name : {"gpu", "gpus", "ngpus", "gpu_card", "cuda"}) {
    const double count = ParseAmount(resources[name]).value_or(0);
    if (count < 1 || count > UINT16_MAX) continue;
    facts.set_gpu_count(static_cast<uint32_t>(count));
    facts.set_gpu_type(name);
  }
  // The limits on virtual memory come first in this list. Among the job's limits of the same kind
  // as its first, virtual or not, the tightest one counts.
  std::vector<std::string> names;
  uint64_t tightest = UINT64_MAX;
  for (const std::string name :
       {"h_vmem", "s_vmem", "h_data", "m_mem_free", "h_rss", "mem_free", "virtual_free"}) {
    const uint64_t bytes = ParseGeMemory(resources[name]).value_or(0);
    const bool is_virtual = name.ends_with("vmem") || name == "h_data";
    if (bytes == 0) continue;
    if (names.empty()) request.set_memory_is_virtual(is_virtual);
    if (is_virtual == request.memory_is_virtual()) tightest = std::min(tightest, bytes);
    names.push_back(name);
  }
  request.set_memory_resource(absl::StrJoin(names, ","));
  if (!names.empty()) SpreadMemory(tightest, v1::MEMORY_FORM_PER_CPU, facts);
}

std::string GeSetting(absl::string_view text, absl::string_view name) {
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" ,"), absl::SkipEmpty());
    if (words.size() > 1 && words[0] == name) return words[1];
  }
  return "";
}

void SetGeIds(absl::string_view number, absl::string_view task, v1::Facts& facts) {
  facts.set_scheduler("gridengine");
  facts.set_job_id(absl::StrCat(number, ".", task.empty() ? "1" : task));
  facts.set_display_id(task.empty() ? std::string(number) : facts.job_id());
}

uint32_t CountGeTasks(absl::string_view ranges) {
  uint32_t count = 0;
  for (const absl::string_view text : absl::StrSplit(ranges, ',', absl::SkipEmpty())) {
    if (const std::optional<TaskRange> range = ParseTaskRange(text)) count += CountTasks(*range);
  }
  return count;
}

bool HasGeTask(absl::string_view ranges, uint64_t task) {
  for (const absl::string_view text : absl::StrSplit(ranges, ',', absl::SkipEmpty())) {
    const std::optional<TaskRange> range = ParseTaskRange(text);
    if (range && task >= range->first && task <= range->last &&
        (task - range->first) % range->step == 0)
      return true;
  }
  return false;
}

std::optional<uint64_t> ParseGeMemory(absl::string_view text) {
  const size_t power =
      text.empty() ? absl::string_view::npos : absl::string_view("kmgt").find(text.back());
  if (power == absl::string_view::npos) return ParseBytes(text);
  const double bytes =
      ParseAmount(text.substr(0, text.size() - 1)).value_or(INFINITY) * std::pow(1000, power + 1);
  return bytes < 1e18 ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

absl::StatusOr<std::vector<v1::Facts>> ParseGeListing(absl::string_view xml, double now) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size()) || !document.child("job_info"))
    return absl::InvalidArgumentError("the output is not a list of jobs in XML");
  std::map<std::string, std::vector<pugi::xml_node>> rows_of_job;
  for (const pugi::xpath_node& found :
       document.select_nodes("/job_info/*/job_list | /job_info/*/Queue-List/job_list")) {
    const pugi::xml_node row = found.node();
    if (!ParseUnsigned(row.child_value("JB_job_number")) || row.child("state").empty())
      return absl::InvalidArgumentError("a job has no number or state");
    if (const absl::string_view state = row.child_value("state");
        GeState(state) == v1::JOB_STATE_UNSPECIFIED)
      return UnknownStateError(state);
    auto& rows =
        rows_of_job[absl::StrCat(row.child_value("JB_job_number"), ".", row.child_value("tasks"))];
    rows.insert(
        absl::string_view(row.child_value("master")) == "MASTER" ? rows.begin() : rows.end(), row);
  }
  std::vector<v1::Facts> jobs;
  jobs.reserve(rows_of_job.size());
  for (const auto& [id, rows] : rows_of_job) jobs.push_back(GeFactsOfRows(rows, now));
  std::stable_sort(jobs.begin(), jobs.end(), InNumericOrder);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> ParseGeDetails(absl::string_view xml) {
  constexpr unsigned kInteractiveTypes = 2U | 4U | 8U | 16U;  // qsh, qlogin, qrsh and qrlogin.
  std::vector<v1::Facts> jobs;
  // The answer for an unknown job is not well-formed XML.
  if (absl::StrContains(xml.substr(0, 100), "<unknown_jobs")) return jobs;
  // The answer for a job with certain variables is not well-formed either, but the parser keeps
  // what comes before them.
  pugi::xml_document document;
  document.load_buffer(xml.data(), xml.size());
  for (const pugi::xpath_node& found : document.select_nodes(
           "/detailed_job_info/djob_info/*[JB_owner] | /detailed_job_info/djob_info[JB_owner]")) {
    const pugi::xml_node job = found.node();
    v1::Facts& facts = jobs.emplace_back();
    facts.set_job_id(job.child_value("JB_job_number"));
    facts.set_user(job.child_value("JB_owner"));
    if (const auto uid = ParseUnsigned32(job.child_value("JB_uid"))) facts.set_uid(*uid);
    facts.set_group(job.child_value("JB_group"));
    facts.set_account(
        job.child_value(job.child("JB_project").text().empty() ? "JB_account" : "JB_project"));
    facts.set_work_dir(job.child_value("JB_cwd"));
    facts.set_output_path(GeFilePattern(job, "JB_stdout_path_list", 'o'));
    if (!job.child("JB_merge_stderr").text().as_bool())
      facts.set_error_path(GeFilePattern(job, "JB_stderr_path_list", 'e'));
    if (const auto time = ParseMoment(job.child_value("JB_submission_time")))
      facts.set_submit_time(*time);
    facts.mutable_request()->set_interactive(
        (job.child("JB_type").text().as_uint() & kInteractiveTypes) != 0);
  }
  if (jobs.empty()) return absl::InvalidArgumentError("the output describes no job in XML");
  return jobs;
}

absl::StatusOr<std::vector<SchedulerHost>> ParseGeHosts(absl::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size()) || !document.child("qhost"))
    return absl::InvalidArgumentError("the output is not a list of hosts in XML");
  std::vector<SchedulerHost> hosts;
  for (const pugi::xml_node host : document.child("qhost").children("host")) {
    const std::string name = host.attribute("name").value();
    if (name == "global") continue;
    const pugi::xml_node used = host.find_child_by_attribute("hostvalue", "name", "mem_used");
    if (name.empty() || !used) return absl::InvalidArgumentError("a host has no name or mem_used");
    // The qmaster has no load figures of a host that it does not hear from.
    hosts.push_back({.name = name, .is_up = absl::string_view(used.child_value()) != "-"});
  }
  return hosts;
}

}  // namespace jobtop
