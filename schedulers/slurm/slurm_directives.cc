#include "schedulers/slurm/slurm_directives.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "schedulers/directive_values.h"
#include "schedulers/slurm/slurm_traits.h"

namespace jobtop {
namespace {

// Divides and rounds up. A count of 0 is taken as 1.
uint64_t ShareOf(uint64_t total, uint64_t count) {
  count = std::max<uint64_t>(count, 1);
  return (total + count - 1) / count;
}

// Slurm changes the CPUs of a job that asks for more memory than MaxMemPerCPU allows, and squeue
// then shows the result as the job's request. With a new amount of memory alone, the job would lose
// those CPUs, so the lines have to ask for them. Slurm gives only as many as the memory needs, so
// such a job has over half of MaxMemPerCPU for each.
bool MayHaveGainedCpus(const v1::Facts& facts) {
  const v1::JobRequest& request = facts.request();
  const uint64_t most = facts.limits().max_memory_per_cpu_bytes();
  const NewRequest held(facts, {});
  const uint64_t each = facts.allocation().memory_bytes() / held.nodes / held.cpus_per_node;
  return most > 0 && each > most / 2 && request.has_tasks() && !request.exclusive() &&
         !facts.limits().whole_nodes() &&
         (request.has_cpus_per_gpu() || request.cpus_per_task() > 1 ||
          FindOption(request, "mincpus"));
}

// Accounting has no tasks, but keeps the CPUs that the job asked for. Returns the number to which
// Slurm raised those for the job's memory, or 0 if it did not.
uint64_t AccountedCpusForMemory(const v1::Facts& facts) {
  const uint64_t most = facts.limits().max_memory_per_cpu_bytes();
  const uint64_t asked = AccountedCpuRequest(facts).value_or(0);
  const v1::Resources& held = facts.allocation();
  if (most == 0 || asked == 0 || asked >= held.cpus() || held.memory_bytes() <= most * asked)
    return 0;
  return std::min<uint64_t>(asked * ShareOf(held.memory_bytes(), most * asked), held.cpus());
}

// Returns whether the change asks for more time under a QOS that limits CPU minutes. The lines must
// then give the CPUs too, because the QOS counts those that the script asks for, which can be more
// than Slurm gives.
bool NeedsMoreCpuMinutes(const v1::Facts& facts, const v1::Change& change) {
  return facts.limits().max_cpu_seconds() > 0 &&
         change.time_limit_seconds() > facts.time_limit_seconds();
}

// Where one option is a multiple of another, such as --mem-per-gpu of the GPUs, a piece of advice
// that changes either has to give the lines for both.
v1::Change WithLinkedChanges(const v1::Facts& facts, const v1::Change& change,
                             const v1::Change& all) {
  const v1::JobRequest& request = facts.request();
  const bool changes_layout = change.has_shape() || change.has_gpus_per_node();
  const bool gives_cpus = MayHaveGainedCpus(facts) && NeedsMoreCpuMinutes(facts, change);
  const bool has_linked_memory =
      MayHaveGainedCpus(facts) ||
      (facts.limits().has_max_memory_per_cpu_bytes() && all.has_memory_per_node_bytes() &&
       all.has_shape()) ||
      (all.has_gpus_per_node() && request.memory_form() == v1::MEMORY_FORM_PER_GPU);
  const bool has_linked_layout =
      all.has_gpus_per_node() && (request.has_cpus_per_gpu() || FindOption(request, "gpus") ||
                                  FindOption(request, "gpus-per-task"));
  // The lines for GPUs give the number of nodes, and must not undo advice to take fewer.
  const bool has_linked_nodes = change.has_gpus_per_node() && all.has_shape() &&
                                all.shape().nodes() < NewRequest(facts, {}).nodes;
  const bool is_linked = has_linked_nodes || gives_cpus ||
                         (has_linked_memory && (changes_layout || ChangesMemory(change))) ||
                         (has_linked_layout && changes_layout);
  if (!is_linked) return change;
  v1::Change linked = all;
  if (!change.has_time_limit_seconds()) linked.clear_time_limit_seconds();
  linked.set_match_threads(change.match_threads());
  return linked;
}

// Turns one change into sbatch's options.
class SlurmEditor {
 public:
  SlurmEditor(const v1::Facts& facts, const v1::Change& change)
      : facts_(facts),
        request_(facts.request()),
        change_(change),
        shape_(change.shape()),
        held_(facts, {}),
        wanted_(facts, change),
        keeps_whole_nodes_((request_.exclusive() && !shape_.share_nodes()) ||
                           facts.limits().whole_nodes()),
        pins_cpus_(MayHaveGainedCpus(facts) && (change.has_shape() || ChangesMemory(change) ||
                                                NeedsMoreCpuMinutes(facts, change))),
        old_gpus_(shape_.share_nodes() ? AskedGpusPerNode(facts, kSlurmTraits)
                                       : HeldGpusPerNode(facts)),
        new_gpus_(change.has_gpus_per_node() && !keeps_whole_nodes_ ? change.gpus_per_node()
                                                                    : old_gpus_),
        cpus_per_task_(request_.cpus_per_task()) {
    if (request_.memory_form() == v1::MEMORY_FORM_PER_NODE && change.has_shape())
      node_memory_bytes_ = facts.allocation().memory_bytes() / held_.nodes;
  }

  RequestEdits Edit() && {
    EditTasks();
    EditCpus();
    const bool changes_cpus = !edits_.options.empty() || shape_.share_nodes();
    EditMemory();
    EditLeastCpus(changes_cpus);
    if (change_.has_time_limit_seconds())
      Set("time", FormatClockTime(change_.time_limit_seconds()));
    EditGpus();
    if (shape_.share_nodes()) Remove("--exclusive");
    if (change_.has_shape() && shape_.nodes() * shape_.tasks_per_node() < request_.tasks())
      edits_.requests.emplace_back("make any --nodelist, srun -n or mpirun -np agree");
    if (change_.match_threads())
      edits_.commands.emplace_back("export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}");
    return std::move(edits_);
  }

 private:
  void Set(absl::string_view option, const absl::AlphaNum& value) {
    edits_.options.push_back(absl::StrCat("--", option, "=", value));
  }
  void SetCpusPerTask(uint64_t cpus) {
    cpus_per_task_ = cpus;
    Set("cpus-per-task", cpus);
  }
  void SetMemory(uint64_t bytes) {
    node_memory_bytes_ = bytes;
    Set("mem", DirectiveSize(bytes));
  }
  void Remove(absl::string_view what) { edits_.requests.push_back(absl::StrCat("remove ", what)); }

  // With one CPU on each node, there is only one way to lay out the tasks.
  bool KnowsTasks() const { return request_.has_tasks() || wanted_.cpus_per_node == 1; }

  // Accounting and a job's environment give the number of GPUs, but not the options for them.
  std::vector<std::string> GpuOptions() const {
    std::vector<std::string> names;
    for (const char* name : {"gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"}) {
      if (FindOption(request_, name)) names.emplace_back(name);
    }
    return names;
  }
  bool HasUnknownGpuOptions() const {
    return AskedGpusPerNode(facts_, kSlurmTraits) > 0 && GpuOptions().empty();
  }

  uint64_t TasksPerNode() const {
    return change_.has_shape() ? shape_.tasks_per_node() : ShareOf(request_.tasks(), held_.nodes);
  }

  void EditTasks() {
    const uint32_t tasks = shape_.nodes() * shape_.tasks_per_node();
    // Without --nodes, Slurm is free to spread the tasks and the GPUs in another way.
    const bool is_spread = held_.nodes > 1 || (tasks > 1 && KnowsTasks());
    if (is_spread && (change_.has_shape() || change_.has_gpus_per_node()))
      Set("nodes", wanted_.nodes);
    if (!change_.has_shape() || !KnowsTasks()) return;
    if (tasks != request_.tasks()) Set("ntasks", tasks);
    if (shape_.tasks_per_node() != request_.tasks_per_node() &&
        (request_.has_tasks_per_node() || shape_.nodes() > 1))
      Set("ntasks-per-node", shape_.tasks_per_node());
  }

  // sbatch refuses --cpus-per-task beside --cpus-per-gpu.
  void EditCpusPerGpu() {
    // A shape gives each task as many CPUs, and so rounds up what the job had.
    const bool keeps_cpus =
        keeps_whole_nodes_ || !change_.has_shape() ||
        (!shape_.share_nodes() &&
         shape_.cpus_per_task() == ShareOf(held_.cpus_per_node, shape_.tasks_per_node()));
    const uint64_t cpus =
        keeps_cpus
            ? std::max<uint64_t>(held_.cpus_per_node, uint64_t{request_.cpus_per_gpu()} * old_gpus_)
            : wanted_.cpus_per_node;
    if (DropsGpus(change_)) {
      SetCpusPerTask(keeps_whole_nodes_ ? request_.cpus_per_gpu() : ShareOf(cpus, TasksPerNode()));
      return Remove("any --cpus-per-gpu");
    }
    // With --ntasks-per-core=1, some releases give a whole core for each of these CPUs.
    const uint64_t asked = std::max<uint64_t>(uint64_t{request_.cpus_per_gpu()} * old_gpus_, 1);
    const bool counts_cores = FindOption(request_, "ntasks-per-core") && !request_.exclusive() &&
                              held_.cpus_per_node == 2 * asked;
    if (!keeps_cpus || new_gpus_ != old_gpus_ || pins_cpus_)
      Set("cpus-per-gpu", ShareOf(cpus, uint64_t{new_gpus_} * (counts_cores ? 2 : 1)));
  }

  // The job's shape stays as it is, but new memory must not cost it the CPUs that Slurm added.
  void KeepAddedCpus() {
    if (const uint64_t cpus = AccountedCpusForMemory(facts_); cpus > 0 && ChangesMemory(change_))
      edits_.requests.push_back(absl::StrCat("raise --ntasks or --cpus-per-task to keep the ", cpus,
                                             " CPUs that came with the old memory"));
    if (!pins_cpus_) return;
    // Slurm 22.05 shows the CPUs that it added only in the allocation. One CPU more than the
    // request can be just the rounding up to a whole core.
    const bool request_shows_all =
        TasksPerNode() * request_.cpus_per_task() + 1 >= held_.cpus_per_node;
    SetCpusPerTask(request_shows_all ? request_.cpus_per_task()
                                     : ShareOf(held_.cpus_per_node, TasksPerNode()));
  }

  void EditCpus() {
    if (request_.has_cpus_per_gpu()) return EditCpusPerGpu();
    if (!change_.has_shape()) return KeepAddedCpus();
    // Either option, put in place of the other, would multiply the job's CPUs.
    if (!KnowsTasks()) {
      edits_.requests.push_back(absl::StrCat(
          "lower --ntasks", old_gpus_ > 0 ? ", --cpus-per-gpu" : "", " or --cpus-per-task to get ",
          FormatCount(uint64_t{wanted_.nodes} * wanted_.cpus_per_node, "CPU"), " in all"));
      return;
    }
    // An exclusive job, too, can show CPUs for each task that Slurm added for its memory.
    const bool may_show_more =
        shape_.share_nodes() && facts_.limits().has_max_memory_per_cpu_bytes();
    if (shape_.cpus_per_task() != request_.cpus_per_task() || pins_cpus_ || may_show_more) {
      SetCpusPerTask(shape_.cpus_per_task());
      if (HasUnknownGpuOptions()) Remove("any --cpus-per-gpu");
    }
  }

  // Returns the --mincpus that keeps Slurm from changing the job's CPUs, or 0 if none is needed.
  // Slurm compares --mem with MaxMemPerCPU times the fewest CPUs that a node can have, which are
  // those of one task. If it is more, Slurm replaces --cpus-per-task, even with a lower number.
  uint64_t CpusThatMemoryNeeds() const {
    const uint64_t most = facts_.limits().max_memory_per_cpu_bytes();
    const uint64_t bytes = node_memory_bytes_;
    const bool counts_all_tasks =
        KnowsTasks() && (TasksPerNode() == 1 || request_.has_tasks_per_node() ||
                         (change_.has_shape() && shape_.nodes() > 1));
    // With --cpus-per-gpu, the job's CPUs do not depend on --cpus-per-task.
    if (most == 0 || counts_all_tasks || (request_.has_cpus_per_gpu() && !DropsGpus(change_)) ||
        bytes <= most * std::max<uint64_t>(cpus_per_task_, 1))
      return 0;
    // On whole nodes, the memory can need more CPUs than the job asked for. Slurm then only raises
    // --cpus-per-task, and it could refuse a --mincpus that the tasks cannot reach.
    const uint64_t asked =
        KnowsTasks()
            ? TasksPerNode() * cpus_per_task_
            : AccountedCpuRequest(facts_).value_or(facts_.allocation().cpus()) / held_.nodes;
    return ShareOf(bytes, most) <= asked ? ShareOf(bytes, most) : 0;
  }

  // `changes_cpus` says whether another option already gives the job its new number of CPUs.
  void EditLeastCpus(bool changes_cpus) {
    const bool has_own = FindOption(request_, "mincpus").has_value();
    if (change_.has_shape() && KnowsTasks() && !request_.has_cpus_per_gpu() &&
        (has_own || !changes_cpus)) {
      Set("mincpus", wanted_.cpus_per_node);
    } else if (const uint64_t cpus = CpusThatMemoryNeeds(); cpus > 0) {
      Set("mincpus", has_own ? std::max<uint64_t>(cpus, wanted_.cpus_per_node) : cpus);
    }
  }

  // sbatch takes only one of --mem, --mem-per-cpu and --mem-per-gpu.
  void EditMemory() {
    const v1::MemoryForm form = request_.memory_form();
    const uint64_t held_bytes = facts_.allocation().memory_bytes() / held_.nodes;
    if (change_.has_memory_per_cpu_bytes())
      return Set("mem-per-cpu", DirectiveSize(change_.memory_per_cpu_bytes()));
    if (form == v1::MEMORY_FORM_PER_GPU && !change_.has_memory_per_node_bytes())
      return EditMemoryPerGpu();
    if (pins_cpus_ && form == v1::MEMORY_FORM_PER_CPU && !change_.has_memory_per_node_bytes())
      return Set("mem-per-cpu", DirectiveSize(held_bytes / held_.cpus_per_node));
    // A partition's default for each GPU goes with the GPUs.
    const bool may_lose_memory =
        form == v1::MEMORY_FORM_UNSPECIFIED && new_gpus_ < old_gpus_ && held_bytes > 0;
    if (!change_.has_memory_per_node_bytes() && !may_lose_memory) return;
    SetMemory(wanted_.memory_per_node_bytes.value_or(held_bytes));
    if (form != v1::MEMORY_FORM_PER_NODE)
      Remove(facts_.gpu_count() > 0 || form == v1::MEMORY_FORM_PER_GPU
                 ? "any --mem-per-cpu or --mem-per-gpu"
                 : "any --mem-per-cpu");
  }

  // With fewer GPUs, the job keeps the memory that it has on each node.
  void EditMemoryPerGpu() {
    const uint64_t held_each =
        facts_.allocation().memory_bytes() / std::max(facts_.gpu_count(), 1U);
    const uint64_t bytes = change_.has_memory_per_gpu_bytes()
                               ? change_.memory_per_gpu_bytes() * old_gpus_
                               : held_each * old_gpus_;
    if (DropsGpus(change_)) {
      SetMemory(bytes);
      Remove("--mem-per-gpu");
      // Slurm does not hold --mem-per-gpu to MaxMemPerCPU, but adds CPUs until --mem fits it.
      const uint64_t most = facts_.limits().max_memory_per_cpu_bytes();
      if (most > 0 && bytes > most * wanted_.cpus_per_node)
        edits_.requests.emplace_back("expect more CPUs, which this partition gives with memory");
    } else if (new_gpus_ != old_gpus_) {
      // Rounding up could take the job over a limit that it just meets.
      Set("mem-per-gpu", DirectiveSize(bytes / new_gpus_ / kMiB * kMiB));
    } else if (change_.has_memory_per_gpu_bytes()) {
      Set("mem-per-gpu", DirectiveSize(change_.memory_per_gpu_bytes()));
    }
  }

  // Returns the count with the type that the job asked for, as in "a100:2", or else "2".
  std::string GpusOfType(uint64_t count) const {
    const std::vector<std::string> names = GpuOptions();
    const std::string type = names.empty()
                                 ? facts_.gpu_type()
                                 : FindGpuOption(request_, names[0]).value_or(GpuOption()).type;
    return absl::StrCat(EscapeForTerminal(type), type.empty() ? "" : ":", count);
  }

  std::string OtherGres() const {
    return EscapeForTerminal(FindOption(request_, "gres").value_or(""));
  }

  void SetGres(uint64_t gpus) {
    Set("gres",
        absl::StrCat("gpu:", GpusOfType(gpus), OtherGres().empty() ? "" : ",", OtherGres()));
  }

  // Slurm 26.05 refuses some jobs that leave it to spread --gpus over nodes with several tasks of
  // one CPU each.
  bool NeedsGpusOnEachNode() const {
    return shape_.nodes() > 1 && shape_.tasks_per_node() > 1 && shape_.cpus_per_task() == 1 &&
           !keeps_whole_nodes_ && GpuOptions() == std::vector<std::string>{"gpus"} && old_gpus_ > 1;
  }

  void DropGpus() {
    std::vector<std::string> names;
    for (const std::string& name : GpuOptions()) {
      if (name != "gpus-per-node") {
        names.push_back("--" + name);
      } else if (OtherGres().empty()) {
        names.emplace_back("any --gres or --gpus-per-node");
      } else {
        Set("gres", OtherGres());
        names.emplace_back("any --gpus-per-node");
      }
    }
    if (names.empty()) edits_.requests.emplace_back(kDropGpus);
    for (const std::string& name : names) Remove(name);
    if (facts_.limits().min_gpus() > 0)
      edits_.requests.emplace_back("choose a partition and a QOS that do not require a GPU");
  }

  // The GPUs on each node stay as they are, but --gpus counts those of all nodes.
  void KeepGpusOfEachNode() {
    const bool drops_nodes = wanted_.nodes < held_.nodes;
    if (drops_nodes && HasUnknownGpuOptions())
      edits_.requests.push_back(absl::StrCat("lower any --gpus to ", wanted_.nodes * old_gpus_));
    const std::optional<GpuOption> total = FindGpuOption(request_, "gpus");
    if (!total) return;
    const uint64_t count =
        drops_nodes ? wanted_.nodes * ShareOf(total->count, held_.nodes) : total->count;
    if (drops_nodes) Set("gpus", GpusOfType(count));
    // sbatch refuses a --gres that, multiplied by the nodes, does not come to --gpus.
    if (NeedsGpusOnEachNode() && count % wanted_.nodes == 0) SetGres(count / wanted_.nodes);
  }

  void EditGpus() {
    if (DropsGpus(change_)) return DropGpus();
    if (!change_.has_gpus_per_node()) return KeepGpusOfEachNode();
    const uint64_t each = change_.gpus_per_node();
    if (FindOption(request_, "gpus")) Set("gpus", GpusOfType(wanted_.nodes * each));
    const bool is_per_task = FindOption(request_, "gpus-per-task").has_value();
    const bool fits_tasks = is_per_task && TasksPerNode() > 0 && each % TasksPerNode() == 0;
    if (fits_tasks) Set("gpus-per-task", GpusOfType(each / TasksPerNode()));
    if (is_per_task && !fits_tasks) Remove("--gpus-per-task");
    if (FindOption(request_, "gpus-per-socket")) Remove("--gpus-per-socket");
    const bool is_per_node = FindOption(request_, "gpus-per-node").has_value();
    // With --gpus alone, Slurm may put most of the GPUs on one node.
    if (!is_per_node && (fits_tasks || (FindOption(request_, "gpus") && wanted_.nodes == 1)))
      return;
    SetGres(each);
    // squeue shows --gpus-per-node just as it shows --gres, and sbatch refuses the two together.
    if (is_per_node) Remove("any --gpus-per-node");
    if (GpuOptions().empty()) Remove("any other request for GPUs");
  }

  const v1::Facts& facts_;
  const v1::JobRequest& request_;
  const v1::Change& change_;
  const v1::Shape& shape_;
  const NewRequest held_;
  const NewRequest wanted_;
  const bool keeps_whole_nodes_;
  const bool pins_cpus_;     // The lines must give the CPUs, even if those stay as they are.
  const uint32_t old_gpus_;  // Each node's GPUs, if the request for them is not changed.
  const uint32_t new_gpus_;  // Each node's GPUs after the change.
  // The values of --cpus-per-task and --mem after the edits so far. The memory is 0 if the job has
  // no --mem, or if no edit bears on it.
  uint64_t cpus_per_task_;
  uint64_t node_memory_bytes_ = 0;
  RequestEdits edits_;
};

}  // namespace

std::vector<std::string> SlurmDirectives(const v1::Facts& facts, const v1::Change& change,
                                         const v1::Change& all) {
  const v1::Change linked = WithLinkedChanges(facts, change, all);
  return SlurmEditor(facts, linked).Edit().Lines(facts, "#SBATCH ", "salloc or srun");
}

}  // namespace jobtop
