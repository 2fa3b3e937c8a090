#include "schedulers/pbs/pbs_facts.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "model/equipment.h"
#include "model/job_states.h"
#include "schedulers/pbs/pbs_ending.h"

namespace jobtop {
namespace {

// Counts the slots in "0*8", "0-3,6" or "7".
uint32_t CountSlots(absl::string_view slots) {
  if (const size_t star = slots.find('*'); star != absl::string_view::npos)
    return ParseUnsigned32(slots.substr(star + 1)).value_or(1);
  uint32_t count = 0;
  for (const absl::string_view range : absl::StrSplit(slots, ',')) {
    const size_t dash = range.find('-');
    count += 1 + (dash == absl::string_view::npos
                      ? 0
                      : Excess(ParseUnsigned32(range.substr(dash + 1)).value_or(0),
                               ParseUnsigned32(range.substr(0, dash)).value_or(0)));
  }
  return count;
}

v1::JobState PbsState(absl::string_view letter) {
  const auto is_among = [letter](absl::string_view letters) {
    return letter.size() == 1 && absl::StrContains(letters, letter);
  };
  if (is_among("QHWTB")) return v1::JOB_STATE_PENDING;
  if (is_among("R")) return v1::JOB_STATE_RUNNING;
  if (is_among("SU")) return v1::JOB_STATE_SUSPENDED;
  if (is_among("E")) return v1::JOB_STATE_COMPLETING;
  return is_among("FCXM") ? v1::JOB_STATE_ENDED : v1::JOB_STATE_UNSPECIFIED;
}

// Returns the memory of each chunk. A chunk is one parenthesis in exec_vnode, and goes with one
// entry of exec_host.
std::vector<uint64_t> ChunkMemory(absl::string_view exec_vnode, const std::string& resource) {
  std::vector<uint64_t> chunks;
  for (const absl::string_view chunk : absl::StrSplit(exec_vnode, ")+(")) {
    uint64_t& bytes = chunks.emplace_back();
    for (absl::string_view item : absl::StrSplit(chunk, absl::ByAnyChar(":+()"))) {
      if (absl::ConsumePrefix(&item, resource + "=")) bytes += ParseBytes(item).value_or(0);
    }
  }
  return chunks;
}

void AddPbsMemory(const JobFields& fields, const std::vector<size_t>& host_of_chunk,
                  v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  for (const std::string resource : {"mem", "pmem", "vmem", "pvmem"}) {
    const uint64_t bytes = ParseBytes(fields["Resource_List." + resource]).value_or(0);
    if (bytes == 0) continue;
    request.set_memory_resource(resource);
    request.set_memory_is_virtual(resource.ends_with("vmem"));
    if (resource.starts_with('p')) return SpreadMemory(bytes, v1::MEMORY_FORM_PER_CPU, facts);
    facts.mutable_allocation()->set_memory_bytes(bytes);
    // Where chunks share a host, only an amount for each CPU carries over to a new request.
    const bool has_chunks = request.layout().starts_with("select=");
    request.set_memory_form(has_chunks &&
                                    host_of_chunk.size() > static_cast<size_t>(facts.hosts_size())
                                ? v1::MEMORY_FORM_PER_CPU
                                : v1::MEMORY_FORM_PER_NODE);
    const std::vector<uint64_t> chunks = ChunkMemory(fields["exec_vnode"], resource);
    if (chunks.size() != host_of_chunk.size() || std::ranges::count(chunks, 0) > 0) return;
    facts.mutable_host_memory_bytes()->Resize(facts.hosts_size(), 0);
    for (size_t i = 0; i < chunks.size(); ++i)
      facts.mutable_host_memory_bytes()->at(static_cast<int>(host_of_chunk[i])) += chunks[i];
    return;
  }
}

// The server turns "-l ncpus=4 -l mem=4gb" into "select=1:mem=4gb:ncpus=4" with "place=pack", and
// qsub refuses those options beside a select. Only options on qsub's command line are recorded, so
// a select of this form is taken to be the server's.
void AddJobWideOptions(const JobFields& fields, v1::JobRequest& request) {
  absl::string_view chunk = fields["Resource_List.select"];
  if (absl::StrContains(fields["Submit_arguments"], "select=") ||
      !absl::ConsumePrefix(&chunk, "1:") || absl::StrContains(chunk, '+'))
    return;
  const bool has_servers_order =
      chunk.find("mem=") < chunk.find("ncpus=") && absl::StrContains(chunk, "ncpus=");
  if (!absl::StartsWith(fields["Resource_List.place"], "pack") && !has_servers_order &&
      !absl::StrContains(fields["Submit_arguments"], "ncpus="))
    return;
  for (const absl::string_view item : absl::StrSplit(chunk, ':')) {
    if (const absl::string_view name = item.substr(0, item.find('=')); IsPlainName(name))
      request.add_options(std::string(name));
  }
}

void AddPbsLayout(const JobFields& fields, v1::JobRequest& request) {
  const absl::string_view select = fields["Resource_List.select"];
  const absl::string_view nodes = fields["Resource_List.nodes"];
  if (!nodes.empty()) {
    request.set_layout(absl::StrCat("nodes=", nodes));
    // PBS, unlike Torque, makes up a select for this older form.
    if (!select.empty()) request.add_options("nodes");
  } else if (!select.empty()) {
    request.set_layout(absl::StrCat("select=", select));
    AddJobWideOptions(fields, request);
  }
}

// On a Cray with ALPS, exec_host is the node that runs the script, and PBS measures only that one.
void AddCrayAllocation(const JobFields& fields, v1::Facts& facts) {
  const CraySize size =
      ParseCraySize(fields["Resource_List.mppwidth"], fields["Resource_List.mppdepth"],
                    fields["Resource_List.mppnppn"]);
  if (size.cpus <= facts.allocation().cpus()) return;
  facts.mutable_allocation()->set_cpus(size.cpus);
  facts.clear_host_cpus();
  facts.clear_accounted();
  facts.set_hosts_incomplete(facts.has_start_time());
}

// Sets the job's output files, whose paths are like "head:/home/ann/job.o12". PBS copies the files
// there once the job has ended.
void AddPbsFiles(const JobFields& fields, v1::Facts& facts) {
  if (facts.request().interactive() || !facts.has_start_time()) return;
  const auto path = [&fields](const char* name) {
    const absl::string_view text = fields[name];
    return absl::StartsWith(text, "/") ? text : text.substr(text.find(':') + 1);
  };
  const absl::string_view join = fields["Join_Path"];
  SetOutputFiles(path(join == "eo" ? "Error_Path" : "Output_Path"),
                 path(join == "oe" ? "Output_Path" : "Error_Path"), facts);
}

void AddPbsRequest(const JobFields& fields, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  AddPbsLayout(fields, request);
  request.set_exclusive(absl::StrContains(fields["Resource_List.place"], "excl"));
  request.set_interactive(absl::EqualsIgnoreCase(fields["interactive"], "true"));
  if (const auto limit = ParseSpan(fields["Resource_List.walltime"]); limit > 0.0)
    facts.set_time_limit_seconds(*limit);

  HostCpus hosts;
  std::vector<size_t> host_of_chunk;
  if (facts.state() != v1::JOB_STATE_PENDING) {
    ForEachExecHost(fields["exec_host"], [&](absl::string_view host, uint32_t cpus) {
      host_of_chunk.push_back(hosts.Add(host, cpus));
    });
  }
  hosts.Describe(facts);
  const uint32_t gpus = CountPbsGpus(fields["Resource_List.ngpus"], fields["exec_gpus"],
                                     fields["Resource_List.nodes"]);
  if (gpus > 0) facts.set_gpu_count(gpus);
  // Torque lists one slot for a job that asks for several with ncpus.
  if (const auto cpus = ParseUnsigned32(fields["Resource_List.ncpus"]);
      cpus > facts.allocation().cpus()) {
    facts.mutable_allocation()->set_cpus(*cpus);
    facts.clear_host_cpus();
    if (facts.hosts_size() == 1) facts.add_host_cpus(*cpus);
  }
  const uint32_t cpus = std::max(facts.allocation().cpus(), 1U);
  const auto chunks = static_cast<uint32_t>(std::max<size_t>(host_of_chunk.size(), 1));
  request.set_tasks(
      !fields["Resource_List.select"].empty()
          ? std::max(ParseUnsigned32(fields["Resource_List.mpiprocs"]).value_or(chunks), 1U)
          : std::max(facts.hosts_size(), 1));
  request.set_cpus_per_task(std::max(cpus / request.tasks(), 1U));
  AddPbsMemory(fields, host_of_chunk, facts);
}

void AddPbsTimes(const JobFields& fields, double now, v1::Facts& facts) {
  const auto first_of =
      [&fields](std::initializer_list<const char*> names) -> std::optional<double> {
    for (const char* name : names) {
      if (const std::optional<double> time = ParseMoment(fields[name])) return time;
    }
    return std::nullopt;
  };
  if (const auto time = first_of({"ctime"})) facts.set_submit_time(*time);
  const std::optional<double> start = first_of({"stime", "start_time", "start", "mtime"});
  if (facts.hosts().empty() || !start) return;
  facts.set_start_time(*start);
  // The time used is only as fresh as the node's last report.
  const std::optional<double> used = ParseSpan(fields["resources_used.walltime"]);
  if (!HasEnded(facts.state())) {
    const double elapsed = std::max(now - *start, 0.0);
    const bool was_paused =
        used && (facts.state() != v1::JOB_STATE_RUNNING || elapsed > *used + 600);
    return facts.set_wall_seconds(was_paused ? *used : elapsed);
  }
  facts.set_end_time(first_of({"obittime", "comp_time", "end"})
                         .value_or(used ? *start + *used : first_of({"mtime"}).value_or(*start)));
  facts.set_wall_seconds(used.value_or(std::max(facts.end_time() - *start, 0.0)));
}

// The substates are those of OpenPBS's src/include/job.h.
void AddPbsEnding(const JobFields& fields, v1::Facts& facts) {
  constexpr uint32_t kFirstOfRerun = 60;
  constexpr uint32_t kLastOfRerun = 63;
  constexpr uint32_t kTerminated = 91;
  if (!HasStarted(facts.state())) return;
  const uint32_t substate = ParseUnsigned32(fields["substate"]).value_or(0);
  // Until the job has finished, only the server's comment shows that somebody ran qdel.
  PbsEnding ending{.is_torque = fields["Resource_List.select"].empty(),
                   .was_deleted = substate == kTerminated ||
                                  absl::StrContains(fields["comment"], " and terminated by ") ||
                                  fields["comment"] == "Subjob terminated",
                   .was_rerun = substate >= kFirstOfRerun && substate <= kLastOfRerun,
                   .cgroup_messages = fields["resources_used.diag_messages"]};
  int status = 0;
  if (absl::SimpleAtoi(fields["Exit_status"], &status) ||
      absl::SimpleAtoi(fields["exit_status"], &status))
    ending.exit_status = status;
  if (const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(fields["comment"], " and terminated by ");
      !parts.second.empty())
    facts.set_cancelled_by(std::string(parts.second.substr(0, parts.second.find('@'))));
  if (facts.state() == v1::JOB_STATE_ENDED) return SetPbsOutcome(ending, facts);
  // A job that runs again can still have the exit status of its last run.
  if (facts.state() != v1::JOB_STATE_COMPLETING) ending.exit_status.reset();
  v1::Facts outcome;
  SetPbsOutcome(ending, outcome);
  if (!WasStopped(outcome.state())) return;
  facts.set_state(v1::JOB_STATE_COMPLETING);
  facts.set_coming_state(outcome.state());
}

std::string PbsWorkDir(absl::string_view variables) {
  for (absl::string_view variable : absl::StrSplit(variables, ',')) {
    if (absl::ConsumePrefix(&variable, "PBS_O_WORKDIR=")) return std::string(variable);
  }
  return "";
}

}  // namespace

std::optional<std::string> ParsePbsJobId(absl::string_view text) {
  const size_t end = std::min(text.find_first_of(".@"), text.size());
  const bool is_host = std::all_of(text.begin() + end, text.end(), [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(".@-_:", c);
  });
  return is_host && end + 1 != text.size() ? ParseBracketId(text.substr(0, end)) : std::nullopt;
}

CraySize ParseCraySize(absl::string_view width, absl::string_view depth,
                       absl::string_view per_node) {
  const uint64_t ranks = ParseUnsigned32(width).value_or(0);
  const uint64_t each = ParseUnsigned32(per_node).value_or(0);
  return {.cpus = static_cast<uint32_t>(
              std::min<uint64_t>(ranks * ParseUnsigned32(depth).value_or(1), UINT32_MAX)),
          .nodes = static_cast<uint32_t>(each > 0 ? (ranks + each - 1) / each : 0)};
}

void ForEachExecHost(absl::string_view exec_host,
                     const std::function<void(absl::string_view, uint32_t)>& add) {
  for (const absl::string_view entry : absl::StrSplit(exec_host, '+', absl::SkipEmpty())) {
    const size_t slash = std::min(entry.find('/'), entry.size());
    const absl::string_view host = entry.substr(0, slash);
    add(host.substr(0, host.find(':')),
        CountSlots(entry.substr(std::min(slash + 1, entry.size()))));
  }
}

// Torque lists GPUs as "n1-gpu/0+n1-gpu/1", and a job asks it for them as in
// "2:ppn=8:gpus=1+1:gpus=4".
uint32_t CountPbsGpus(absl::string_view ngpus, absl::string_view exec_gpus,
                      absl::string_view nodes) {
  uint32_t count = ParseUnsigned32(ngpus).value_or(0);
  if (count > 0) return count;
  if (!exec_gpus.empty())
    ForEachExecHost(exec_gpus, [&count](absl::string_view, uint32_t gpus) { count += gpus; });
  if (count > 0 || !absl::StrContains(nodes, ":gpu")) return count;
  for (const absl::string_view chunk : absl::StrSplit(nodes, '+')) {
    const uint32_t copies = ParseUnsigned32(chunk.substr(0, chunk.find(':'))).value_or(1);
    for (absl::string_view item : absl::StrSplit(chunk, ':')) {
      if (absl::ConsumePrefix(&item, "gpus=") || absl::ConsumePrefix(&item, "gpu="))
        count += copies * ParseUnsigned32(item).value_or(0);
    }
  }
  return count;
}

std::optional<double> PbsEnergyJoules(absl::string_view energy, absl::string_view energy_used) {
  if (energy.empty() && energy_used.empty()) return std::nullopt;
  const double joules = energy.empty() ? ParseAmount(energy_used).value_or(0)
                                       : kJoulesOfKwh * ParseAmount(energy).value_or(0);
  return joules > 0 ? std::optional(joules) : std::nullopt;
}

v1::Facts PbsFacts(const JobFields& fields, double now) {
  v1::Facts facts;
  facts.set_scheduler("pbs");
  facts.set_display_id(fields.Text("id"));
  facts.set_job_id(ParsePbsJobId(fields["id"]).value_or(facts.display_id()));
  const std::string owner = fields.Text("Job_Owner");
  facts.set_user(fields["euser"].empty() ? owner.substr(0, owner.find('@')) : fields.Text("euser"));
  facts.set_group(fields.Text("egroup"));
  facts.set_name(fields.Text("Job_Name"));
  facts.set_queue(fields.Text("queue"));
  facts.set_account(fields.Text("Account_Name"));
  facts.set_work_dir(PbsWorkDir(fields["Variable_List"]));
  facts.set_state(PbsState(fields["job_state"]));
  if (facts.state() == v1::JOB_STATE_PENDING)
    facts.set_reason(fields["job_state"] == "H" ? "held" : fields.Text("comment").substr(0, 100));
  // The count of runs includes the present one only once that has started.
  facts.set_restarts(Excess(
      ParseUnsigned32(fields["run_count"].empty() ? fields["start_count"] : fields["run_count"])
          .value_or(0),
      facts.state() == v1::JOB_STATE_PENDING ? 0 : 1));
  AddPbsRequest(fields, facts);
  AddPbsTimes(fields, now, facts);
  AddPbsEnding(fields, facts);
  if (const auto seconds = ParseSpan(fields["resources_used.cput"]))
    facts.mutable_accounted()->set_cpu_seconds(*seconds);
  if (const auto bytes = ParseBytes(fields["resources_used.mem"]))
    facts.mutable_accounted()->set_memory_peak_bytes(*bytes);
  if (const auto bytes = ParseBytes(fields["resources_used.vmem"]))
    facts.mutable_accounted()->set_virtual_peak_bytes(*bytes);
  // Where PBS measures by cgroups, its peak includes page cache.
  facts.set_accounted_includes_cache(true);
  AddCrayAllocation(fields, facts);
  AddPbsFiles(fields, facts);
  if (const auto joules =
          PbsEnergyJoules(fields["resources_used.energy"], fields["resources_used.energy_used"]))
    facts.set_accounted_energy_joules(*joules);
  return facts;
}

}  // namespace jobtop
