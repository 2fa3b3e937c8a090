#include "schedulers/slurm/slurm_directives.h"

#include "schedulers/directive_values.h"

namespace jobtop {
namespace {

void AddShapeOptions(const v1::Facts& facts, const v1::Shape& shape,
                     std::vector<std::string>& options) {
  const v1::JobRequest& request = facts.request();
  const uint32_t tasks = shape.nodes() * shape.tasks_per_node();
  // Otherwise Slurm is free to spread the tasks in another way.
  if (facts.hosts_size() > 1 || tasks > 1)
    options.push_back(absl::StrCat("--nodes=", shape.nodes()));
  if (tasks != request.tasks()) options.push_back(absl::StrCat("--ntasks=", tasks));
  if (shape.tasks_per_node() != request.tasks_per_node() &&
      (request.has_tasks_per_node() || shape.nodes() > 1))
    options.push_back(absl::StrCat("--ntasks-per-node=", shape.tasks_per_node()));
  if (shape.cpus_per_task() != request.cpus_per_task())
    options.push_back(absl::StrCat("--cpus-per-task=", shape.cpus_per_task()));
  if (options.empty() && !shape.share_nodes())
    options.push_back(absl::StrCat("--mincpus=", shape.tasks_per_node() * shape.cpus_per_task()));
}

}  // namespace

std::vector<std::string> SlurmDirectives(const v1::Facts& facts, const v1::Change& change) {
  std::vector<std::string> lines;
  const v1::Shape& shape = change.shape();
  // With one CPU on each node, there is only one way to lay out the tasks.
  const bool knows_tasks =
      facts.request().has_tasks() || shape.tasks_per_node() * shape.cpus_per_task() == 1;
  if (change.has_shape() && knows_tasks) AddShapeOptions(facts, shape, lines);
  if (change.has_shape() && !knows_tasks && facts.hosts_size() + facts.node_count() > 1)
    lines.push_back(absl::StrCat("--nodes=", shape.nodes()));
  if (change.has_memory_per_node_bytes())
    lines.push_back("--mem=" + DirectiveSize(change.memory_per_node_bytes()));
  if (change.has_memory_per_cpu_bytes())
    lines.push_back("--mem-per-cpu=" + DirectiveSize(change.memory_per_cpu_bytes()));
  if (change.has_time_limit_seconds())
    lines.push_back("--time=" + FormatClockTime(change.time_limit_seconds()));
  if (change.gpus_per_node() > 0)
    lines.push_back(absl::StrCat("--gres=gpu:", facts.gpu_type(),
                                 facts.gpu_type().empty() ? "" : ":", change.gpus_per_node()));
  MarkDirectives(facts, "#SBATCH ", lines);
  if (change.gpus_per_node() > 0) lines.emplace_back("# and remove any other request for GPUs");
  if (shape.share_nodes()) lines.emplace_back("# and remove --exclusive");
  // Either option, put in place of the other, would multiply the job's CPUs.
  if (change.has_shape() && !knows_tasks) {
    lines.push_back(absl::StrCat("# lower --ntasks or --cpus-per-task, until their product is ",
                                 shape.nodes() * shape.tasks_per_node() * shape.cpus_per_task()));
  }
  if (change.has_shape() && shape.nodes() * shape.tasks_per_node() < facts.request().tasks())
    lines.emplace_back("# and make any --nodelist, srun -n or mpirun -np agree");
  if (change.match_threads())
    lines.emplace_back("export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}");
  return lines;
}

}  // namespace jobtop
