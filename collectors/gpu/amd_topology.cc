// The files are those of drivers/gpu/drm/amd/amdkfd/kfd_topology.c.
#include "collectors/gpu/amd_topology.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "collectors/kernel_text.h"

namespace jobtop {
namespace {

// The PCI device ids of the MI250X and the MI250, whose two dies are separate devices.
bool HasTwoDies(uint64_t device_id) { return device_id == 0x7408 || device_id == 0x740c; }

// Returns the device's hwmon folder if that gives a power limit. A second die's gives none, or 0.
std::string PowerFolderOf(const std::string& device_folder) {
  for (const std::string& folder : PathsIn(device_folder + "/hwmon")) {
    if (FirstNumber(FirstLineOf(folder + "/power1_cap")) > 0U) return folder;
  }
  return "";
}

AmdGpu AmdGpuOf(const KernelRoots& roots, const std::string& node, const std::string& properties) {
  const auto property = [&properties](const char* key) {
    return NumberAfterKey(properties, key).value_or(0);
  };
  AmdGpu gpu{.gpu_id = FirstNumber(FirstLineOf(node + "/gpu_id")).value_or(0)};
  GpuIdentity& identity = gpu.identity;
  identity.device_number = static_cast<uint32_t>(property("drm_render_minor"));
  // The lowest three bits of a location count the partitions of a card.
  identity.card = absl::StrFormat("%04x:%04x", property("domain"), property("location_id") & ~7U);
  identity.uuid = property("unique_id") > 0 ? absl::StrFormat("GPU-%016x", property("unique_id"))
                                            : "amd-" + identity.card;
  gpu.device_folder =
      absl::StrCat(roots.sys, "/class/drm/renderD", identity.device_number, "/device");
  identity.model = FirstLineOf(gpu.device_folder + "/product_name");
  if (identity.model.empty()) identity.model = absl::StrFormat("AMD %04x", property("device_id"));
  identity.memory_bytes = FirstNumber(FirstLineOf(gpu.device_folder + "/mem_info_vram_total"));
  gpu.power_folder = PowerFolderOf(gpu.device_folder);
  if (const auto microwatts = FirstNumber(FirstLineOf(gpu.power_folder + "/power1_cap"));
      microwatts && !gpu.power_folder.empty())
    identity.limit_watts = static_cast<double>(*microwatts) / 1e6;
  return gpu;
}

// Only a card's first partition has the files of its PCI device.
void MakePartitions(const std::vector<AmdGpu*>& partitions, std::optional<uint64_t> bank_bytes) {
  const AmdGpu first = *partitions.front();
  for (size_t i = 0; i < partitions.size(); ++i) {
    AmdGpu& gpu = *partitions[i];
    gpu.device_folder = first.device_folder;
    gpu.power_folder = first.power_folder;
    gpu.identity.uuid = absl::StrCat(first.identity.uuid, "-", i);
    gpu.identity.model = first.identity.model;
    gpu.identity.is_slice = true;
    gpu.identity.share_of_card = 1 / static_cast<double>(partitions.size());
    gpu.identity.memory_bytes = bank_bytes;
    gpu.identity.limit_watts.reset();
  }
}

// One die reports the power of both, so that power says nothing of either alone.
void PairDies(AmdGpu& first, AmdGpu& second) {
  const std::string folder = std::max(first.power_folder, second.power_folder);
  for (AmdGpu* die : {&first, &second}) {
    die->power_folder = folder;
    die->identity.share_of_card = 0.5;
    die->identity.limit_watts.reset();
  }
}

}  // namespace

std::vector<AmdGpu> ListAmdGpus(const KernelRoots& roots) {
  std::vector<std::string> nodes = PathsIn(roots.sys + "/class/kfd/kfd/topology/nodes");
  std::ranges::stable_sort(nodes, {}, &std::string::size);  // Node 10 comes after node 9.
  std::vector<AmdGpu> gpus;
  std::vector<size_t> dies;
  std::map<std::string, std::optional<uint64_t>> bank_bytes_of_card;
  for (const std::string& node : nodes) {
    const std::string properties = TextOf(node + "/properties").value_or("");
    if (NumberAfterKey(properties, "simd_count").value_or(0) == 0) continue;  // It is a CPU.
    if (HasTwoDies(NumberAfterKey(properties, "device_id").value_or(0)))
      dies.push_back(gpus.size());
    gpus.push_back(AmdGpuOf(roots, node, properties));
    bank_bytes_of_card[gpus.back().identity.card] =
        NumberAfterKey(TextOf(node + "/mem_banks/0/properties").value_or(""), "size_in_bytes");
  }
  for (const auto& [card, bank_bytes] : bank_bytes_of_card) {
    std::vector<AmdGpu*> partitions;
    for (AmdGpu& gpu : gpus) {
      if (gpu.identity.card == card) partitions.push_back(&gpu);
    }
    if (partitions.size() > 1) MakePartitions(partitions, bank_bytes);
  }
  for (size_t i = 0; i + 1 < dies.size(); i += 2) PairDies(gpus[dies[i]], gpus[dies[i + 1]]);
  return gpus;
}

}  // namespace jobtop
