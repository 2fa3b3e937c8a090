#include "schedulers/slurm/slurm_request.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {
namespace {

// The GPUs and other generic resources in a list such as "cpu=4,gres/gpu:a100:2,gres/nvme:100".
struct GresList {
  explicit GresList(absl::string_view text) {
    for (absl::string_view item : absl::StrSplit(text, ',', absl::SkipEmpty())) {
      // Slurm 22.05 writes "gres:", and a partition's defaults have no prefix at all.
      const bool is_own =
          absl::ConsumePrefix(&item, "gres/") || absl::ConsumePrefix(&item, "gres:");
      std::string entry = absl::StrReplaceAll(item, {{"=", ":"}});
      if (!IsPlainName(absl::StrReplaceAll(entry, {{":", ""}}))) continue;
      if (entry != "gpu" && !entry.starts_with("gpu:")) {
        if (is_own) others.push_back(std::move(entry));
        continue;
      }
      const bool has_count = ParseUnsigned32(entry.substr(entry.rfind(':') + 1)).has_value();
      gpus = absl::StrCat(entry, has_count ? "" : ":1").substr(std::size("gpu"));
      is_default = !is_own;
    }
  }

  uint32_t amount() const { return ParseUnsigned32(gpus.substr(gpus.rfind(':') + 1)).value_or(0); }

  std::string gpus;  // The value is like "a100:2" or "2", or empty if the list has no GPUs.
  bool is_default = false;
  std::vector<std::string> others;
};

void ReadGpuForms(const JobFields& fields, uint64_t nodes, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  uint64_t requested = 0;
  const auto read = [&](const char* field, const char* option, uint64_t times) {
    const GresList list(fields[field]);
    if (list.amount() > 0) request.add_options(absl::StrCat(option, "=", list.gpus));
    requested = std::max(requested, list.amount() * times);
  };
  read("tres-per-job", "gpus", 1);
  read("tres-per-node", "gpus-per-node", nodes);
  read("tres-per-task", "gpus-per-task", request.tasks());
  read("tres-per-socket", "gpus-per-socket", nodes);
  if (requested == 0) return;
  // The allocation lists GPUs only at a site that has them in AccountingStorageTRES.
  if (!facts.has_gpu_count()) facts.set_gpu_count(std::min<uint64_t>(requested, UINT32_MAX));
  if (const GresList list(fields["tres-per-node"]); !list.others.empty())
    request.add_options("gres=" + absl::StrJoin(list.others, ","));
  if (const uint32_t cpus = GresList(fields["cpus-per-tres"]).amount(); cpus > 0)
    request.set_cpus_per_gpu(cpus);
}

// With --threads-per-core or --hint=nomultithread, a job is allocated all the threads of its cores,
// but its tasks and --mem-per-cpu count only the threads that it may use.
void ReadCpuForms(const JobFields& fields, uint64_t nodes, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  const uint64_t each = std::max(request.cpus_per_task(), 1U);
  const uint64_t least = ParseUnsigned32(fields["MinCpus"]).value_or(0);
  if (least > each * std::max(request.tasks_per_node(), 1U)) request.add_options("mincpus");
  if (fields["NTPerCore"] == "1") request.add_options("ntasks-per-core=1");
  const uint32_t threads = ParseUnsigned32(fields["Threads"]).value_or(0);
  if (threads == 0) return;
  request.set_threads_per_core(threads);
  const uint64_t requested = std::max({each * request.tasks(), least * nodes,
                                       uint64_t{request.cpus_per_gpu()} * facts.gpu_count()});
  // On whole nodes, the request says nothing of how many CPUs the job may use.
  if (threads == 1 && !request.exclusive() && 2 * requested == facts.allocation().cpus())
    request.set_usable_cpus(requested);
}

// squeue does not say what the amount in MinMemory is for, so the total has to tell.
void ReadMemoryForm(const JobFields& fields, uint64_t nodes, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  const uint64_t total = facts.allocation().memory_bytes();
  const uint64_t amount = ParseSize(fields["MinMemory"], kMiB).value_or(0);
  if (total == 0) return;
  // A partition's default for each GPU is shown even if the job asked in another form.
  const GresList of_gpu(fields["mem-per-tres"]);
  const uint64_t gpu_bytes = of_gpu.amount() * kMiB;
  if (gpu_bytes > 0 && facts.gpu_count() > 0) {
    if (!of_gpu.is_default) {
      facts.set_gpu_count(std::clamp<uint64_t>(total / gpu_bytes, facts.gpu_count(), UINT32_MAX));
      return request.set_memory_form(v1::MEMORY_FORM_PER_GPU);
    }
    if (amount == gpu_bytes || total == gpu_bytes * facts.gpu_count()) return;
  }
  if (amount == 0) return request.set_memory_form(v1::MEMORY_FORM_PER_NODE);
  const uint64_t cpus = facts.allocation().cpus();
  if (amount * nodes == total) {
    // With one usable CPU on each node, both forms give the same total.
    const bool may_have_one_cpu =
        nodes == cpus || (request.threads_per_core() == 1 && !request.exclusive() &&
                          request.tasks() <= nodes && request.cpus_per_task() <= 1);
    if (!may_have_one_cpu) request.set_memory_form(v1::MEMORY_FORM_PER_NODE);
    return;
  }
  request.set_memory_form(v1::MEMORY_FORM_PER_CPU);
  if (!request.has_threads_per_core() || total % amount != 0) return;
  request.clear_usable_cpus();
  if (total / amount < cpus) request.set_usable_cpus(total / amount);
}

}  // namespace

void ReadRequestForms(const JobFields& fields, v1::Facts& facts) {
  v1::JobRequest& request = *facts.mutable_request();
  if (const auto tasks = ParseUnsigned32(fields["NumTasks"]); tasks > 0U) request.set_tasks(*tasks);
  if (const auto cpus = ParseUnsigned32(fields["cpus-per-task"]); cpus > 0U)
    request.set_cpus_per_task(*cpus);
  if (const auto tasks = ParseUnsigned32(fields["NTPerNode"]); tasks > 0U)
    request.set_tasks_per_node(*tasks);
  const uint64_t nodes = ParseUnsigned32(SlurmValue(fields["tres-alloc"], ',', "node")).value_or(1);
  ReadGpuForms(fields, nodes, facts);
  ReadCpuForms(fields, nodes, facts);
  ReadMemoryForm(fields, nodes, facts);
}

}  // namespace jobtop
