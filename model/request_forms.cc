#include "model/request_forms.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "common/whole_number.h"

namespace jobtop {

std::string DirectiveSize(uint64_t bytes) {
  return bytes % kGiB == 0 ? absl::StrCat(bytes / kGiB, "G")
                           : absl::StrCat((bytes + kMiB - 1) / kMiB, "M");
}

std::optional<absl::string_view> FindOption(const v1::JobRequest& request, absl::string_view name) {
  for (absl::string_view option : request.options()) {
    if (absl::ConsumePrefix(&option, name) && (option.empty() || absl::ConsumePrefix(&option, "=")))
      return option;
  }
  return std::nullopt;
}

std::optional<GpuOption> FindGpuOption(const v1::JobRequest& request, absl::string_view name) {
  const std::optional<absl::string_view> value = FindOption(request, name);
  if (!value) return std::nullopt;
  const size_t colon = value->rfind(':');
  return GpuOption{
      .type = std::string(value->substr(0, colon == absl::string_view::npos ? 0 : colon)),
      .count = ParseUnsigned32(value->substr(colon + 1)).value_or(1)};
}

std::optional<uint32_t> AccountedCpuRequest(const v1::Facts& facts) {
  return ParseUnsigned32(FindOption(facts.request(), "cpus").value_or(""));
}

uint32_t NodeCount(const v1::Facts& facts) {
  return std::max({static_cast<uint32_t>(facts.hosts_size()), facts.node_count(), 1U});
}

uint32_t HeldGpusPerNode(const v1::Facts& facts) {
  const v1::JobRequest& request = facts.request();
  const v1::Resources& all = facts.allocation();
  double share = 1.0 / NodeCount(facts);
  // GPUs that are requested for the whole job need not be spread evenly. The memory or the CPUs
  // that come with each GPU show how they were spread.
  if (request.memory_form() == v1::MEMORY_FORM_PER_GPU && !facts.host_memory_bytes().empty()) {
    share = static_cast<double>(std::ranges::max(facts.host_memory_bytes())) /
            static_cast<double>(std::max<uint64_t>(all.memory_bytes(), 1));
  } else if (request.has_cpus_per_gpu() && !facts.host_cpus().empty()) {
    share = 1.0 * std::ranges::max(facts.host_cpus()) / std::max(all.cpus(), 1U);
  }
  return WholeNumber<uint32_t>(std::ceil(share * facts.gpu_count() - 1e-6));
}

bool HasEvenGpus(const v1::Facts& facts) {
  return uint64_t{HeldGpusPerNode(facts)} * NodeCount(facts) == facts.gpu_count();
}

uint32_t AskedGpusPerNode(const v1::Facts& facts, const SchedulerTraits& scheduler) {
  const v1::JobRequest& request = facts.request();
  // Accounting does not record the options, and nothing says how many sockets a job had.
  if (!scheduler.gives_exclusive_jobs_all_gpus || !request.exclusive() || facts.has_accounted() ||
      FindOption(request, "gpus-per-socket"))
    return HeldGpusPerNode(facts);
  const auto count = [&request](absl::string_view name) -> uint64_t {
    return FindGpuOption(request, name).value_or(GpuOption()).count;
  };
  const uint64_t nodes = NodeCount(facts);
  const uint64_t total = std::max(
      {count("gpus"), count("gpus-per-node") * nodes, count("gpus-per-task") * request.tasks()});
  return std::min<uint64_t>((total + nodes - 1) / nodes, HeldGpusPerNode(facts));
}

bool ChangesMemory(const v1::Change& change) {
  return change.has_memory_per_node_bytes() || change.has_memory_per_cpu_bytes() ||
         change.has_memory_per_gpu_bytes();
}

}  // namespace jobtop
