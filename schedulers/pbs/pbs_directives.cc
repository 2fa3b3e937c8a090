#include "schedulers/pbs/pbs_directives.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "common/units.h"
#include "model/task_ranges.h"
#include "schedulers/directive_values.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

using Items = std::vector<std::string>;

std::string PbsSize(uint64_t bytes) { return absl::AsciiStrToLower(DirectiveSize(bytes)) + "b"; }
std::string NameOfItem(const std::string& item) { return item.substr(0, item.find('=')); }

bool HasChunks(const v1::JobRequest& request) { return request.layout().starts_with("select="); }

// PBS gives every job a select statement. Where the job used the older nodes= form, PbsFacts keeps
// that form and adds the option "nodes". A request with neither is therefore Torque's.
bool IsTorqueRequest(const v1::JobRequest& request) {
  return !HasChunks(request) && !FindOption(request, "nodes");
}

std::string MemoryResource(const v1::Facts& facts) {
  return facts.request().memory_resource().empty() ? "mem" : facts.request().memory_resource();
}

// Returns the items of each kind of chunk in a layout such as "select=2:ncpus=8+1:ncpus=4".
std::vector<Items> ChunksOf(const std::string& layout) {
  std::vector<Items> chunks;
  for (const absl::string_view chunk : absl::StrSplit(layout.substr(layout.find('=') + 1), '+'))
    chunks.push_back(absl::StrSplit(chunk, ':', absl::SkipEmpty()));
  return chunks;
}

// Returns the resources and properties of any chunk that are not among `given`, such as ":ngpus=1",
// as the advice leaves them.
std::string KeptItems(const v1::Facts& facts, const v1::Change& all, std::set<std::string> given) {
  std::string kept;
  const bool has_chunks = HasChunks(facts.request());
  if (all.has_gpus_per_node()) given.insert({"ngpus", "gpus"});
  if (all.gpus_per_node() > 0)
    kept = absl::StrCat(has_chunks ? ":ngpus=" : ":gpus=", all.gpus_per_node());
  for (const Items& chunk : ChunksOf(facts.request().layout())) {
    const bool starts_with_count = !has_chunks || (!chunk.empty() && ParseUnsigned(chunk[0]));
    for (size_t i = starts_with_count ? 1 : 0; i < chunk.size(); ++i) {
      if (given.insert(NameOfItem(chunk[i])).second) kept += ":" + chunk[i];
    }
  }
  return EscapeForTerminal(kept);
}

std::string SelectWithNewMemory(const v1::Facts& facts, const v1::Change& all) {
  const std::string resource = MemoryResource(facts);
  Items texts;
  for (Items& chunk : ChunksOf(facts.request().layout())) {
    uint32_t cpus = 1;
    for (const std::string& item : chunk) {
      if (item.starts_with("ncpus="))
        cpus = ParseUnsigned32(item.substr(item.find('=') + 1)).value_or(1);
    }
    std::erase_if(chunk,
                  [&resource](const std::string& item) { return NameOfItem(item) == resource; });
    chunk.push_back(resource + "=" +
                    PbsSize(all.has_memory_per_cpu_bytes() ? all.memory_per_cpu_bytes() * cpus
                                                           : all.memory_per_node_bytes()));
    texts.push_back(absl::StrJoin(chunk, ":"));
  }
  return EscapeForTerminal("-l select=" + absl::StrJoin(texts, "+"));
}

// Returns the most threads that the job gave a process in any chunk, or nothing if it left that to
// PBS.
std::optional<uint32_t> OmpThreads(const std::string& layout) {
  std::optional<uint32_t> most;
  for (const Items& chunk : ChunksOf(layout)) {
    for (const std::string& item : chunk) {
      if (NameOfItem(item) == "ompthreads")
        most = std::max(most, ParseUnsigned32(item.substr(item.find('=') + 1)));
    }
  }
  return most;
}

std::string SelectLine(const v1::Facts& facts, const v1::Change& all) {
  const std::string resource = MemoryResource(facts);
  const bool in_chunks = !resource.starts_with('p');
  if (!all.has_shape() && !all.has_gpus_per_node()) return SelectWithNewMemory(facts, all);
  const NewRequest request(facts, all);
  std::string line = absl::StrCat("-l select=", request.nodes, ":ncpus=", request.cpus_per_node);
  uint32_t processes = 1;
  if (absl::StrContains(facts.request().layout(), "mpiprocs")) {
    processes = std::max(
        all.has_shape() ? all.shape().tasks_per_node() : facts.request().tasks() / request.nodes,
        1U);
    absl::StrAppend(&line, ":mpiprocs=", processes);
  }
  // Without ompthreads, PBS would give each process a thread for every CPU of the chunk.
  if (const std::optional<uint32_t> threads = OmpThreads(facts.request().layout()))
    absl::StrAppend(
        &line, ":ompthreads=", std::max(std::min(*threads, request.cpus_per_node / processes), 1U));
  const uint64_t held = facts.allocation().memory_bytes();
  uint64_t kept = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU
                      ? held / std::max(facts.allocation().cpus(), 1U) * request.cpus_per_node
                      : held / std::max(facts.hosts_size(), 1);
  if (facts.request().memory_form() != v1::MEMORY_FORM_PER_CPU) {
    for (const uint64_t bytes : facts.host_memory_bytes()) kept = std::max(kept, bytes);
  }
  if (const uint64_t bytes = request.memory_per_node_bytes.value_or(kept); in_chunks && bytes > 0)
    absl::StrAppend(&line, ":", resource, "=", PbsSize(bytes));
  return line +
         KeptItems(facts, all, {"ncpus", "mpiprocs", "ompthreads", "host", "vnode", resource});
}

// Tells the user to remove the options that qsub refuses beside a select.
void RemoveJobWideOptions(const v1::JobRequest& request, RequestEdits& edits) {
  Items names;
  for (const std::string& name : request.options()) names.push_back(absl::StrCat("-l ", name, "="));
  if (names.empty()) return;
  const std::string last = names.back();
  names.pop_back();
  edits.requests.push_back(EscapeForTerminal(
      absl::StrCat("remove any ", absl::StrJoin(names, ", "), names.empty() ? "" : " and ", last)));
}

}  // namespace

std::vector<std::string> PbsDirectives(const v1::Facts& facts, const v1::Change& change,
                                       const v1::Change& all) {
  const bool has_chunks = HasChunks(facts.request());
  const std::string resource = MemoryResource(facts);
  const bool per_process = resource.starts_with('p');
  const NewRequest request(facts, all);
  RequestEdits edits;
  Items& options = edits.options;
  const bool changes_nodes = change.has_shape() || change.has_gpus_per_node();
  if (has_chunks && (changes_nodes || (ChangesMemory(change) && !per_process))) {
    options.push_back(SelectLine(facts, all));
    RemoveJobWideOptions(facts.request(), edits);
  } else if (changes_nodes) {
    options.push_back(absl::StrCat("-l nodes=", request.nodes, ":ppn=", request.cpus_per_node,
                                   KeptItems(facts, all, {"ppn"})));
  }
  // Beside nodes=, mem and vmem are for the whole job.
  if (ChangesMemory(change) && (per_process || !has_chunks)) {
    const uint64_t bytes = request.memory_per_node_bytes.value_or(0);
    options.push_back(
        absl::StrCat("-l ", resource, "=",
                     PbsSize(per_process ? bytes / request.cpus_per_node : bytes * request.nodes)));
  }
  // qsub refuses a place beside nodes=.
  if (change.shape().share_nodes() && has_chunks) options.emplace_back("-l place=scatter:shared");
  if (change.shape().share_nodes() && !has_chunks) edits.requests.emplace_back("remove #excl");
  if (change.has_time_limit_seconds())
    options.push_back("-l walltime=" + FormatHours(change.time_limit_seconds()));
  if (changes_nodes && facts.request().layout().empty())
    edits.requests.emplace_back("remove any -l procs= and -l ncpus=");
  if (change.match_threads())
    edits.commands.emplace_back(IsTorqueRequest(facts.request())
                                    ? "export OMP_NUM_THREADS=$PBS_NUM_PPN"
                                    : "export OMP_NUM_THREADS=$NCPUS");
  return edits.Lines(facts, "#PBS ", "qsub -I");
}

std::vector<std::string> PbsArrayDirectives(const v1::Facts& facts,
                                            const std::vector<uint32_t>& tasks) {
  if (IsTorqueRequest(facts.request())) return {"#PBS -t " + TaskList(tasks)};
  std::vector<std::string> lines;
  for (TaskRange range : TaskRanges(tasks)) {
    // qsub wants a range to end above its start, so a single task steps over the end.
    if (range.first == range.last)
      range = {.first = range.first, .last = range.first + 1, .step = 2};
    lines.push_back("#PBS -J " + range.Text());
  }
  return lines;
}

}  // namespace jobtop
