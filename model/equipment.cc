#include "model/equipment.h"

#include <algorithm>
#include <vector>

#include "model/gpu_use.h"
#include "model/lustre.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr int kMaxGpusPerNode = 64;

void AddCounters(const v1::Equipment& other, v1::Equipment& total) {
  if (other.has_totals()) AddMeters(other.totals(), *total.mutable_totals());
  if (other.has_rates()) AddMeters(other.rates(), *total.mutable_rates());
  std::vector<std::string> lost(total.lost().begin(), total.lost().end());
  lost.insert(lost.end(), other.lost().begin(), other.lost().end());
  for (const std::string& name : lost) LoseMeter(name, total);
  total.set_partial(total.partial() || other.partial());
  total.set_node_shared(total.node_shared() || other.node_shared());
  total.set_has_unread_gpus(total.has_unread_gpus() || other.has_unread_gpus());
  if (other.has_lustre()) AddLustre(other.lustre(), *total.mutable_lustre());
}

void AddGpuOfPart(v1::Gpu gpu, v1::Equipment& total) {
  auto& all = *total.mutable_gpus();
  const auto same = std::find_if(all.begin(), all.end(),
                                 [&gpu](const v1::Gpu& each) { return each.uuid() == gpu.uuid(); });
  if (same == all.end()) return all.Add(std::move(gpu));
  AddLaterGpuFigures(std::move(gpu), *same);
}

// A scheduler may give only the number of a job's GPUs. The GPUs that no process opened are then in
// no part, so this adds them as idle GPUs without a name.
void AddUnopenedGpus(v1::Run& run) {
  v1::Equipment& equipment = *run.mutable_equipment();
  const auto given = static_cast<int>(
      std::min<uint64_t>(run.facts().gpu_count(), uint64_t{kMaxGpusPerNode} * run.nodes_size()));
  if (!equipment.watched_gpus() || equipment.partial()) return;
  while (equipment.gpus_size() < given) {
    v1::Gpu& gpu = *equipment.add_gpus();
    gpu.set_measured_seconds(run.wall_seconds());
    if (!run.has_activity()) continue;
    gpu.set_utilization_percent(0);
    gpu.set_used_percent(0);
  }
}

}  // namespace

void LoseMeter(const std::string& name, v1::Equipment& equipment) {
  const google::protobuf::FieldDescriptor* field = v1::Meters::descriptor()->FindFieldByName(name);
  if (field == nullptr) return;
  if (std::ranges::count(equipment.lost(), name) == 0) equipment.add_lost(name);
  v1::Meters::GetReflection()->ClearField(equipment.mutable_totals(), field);
}

bool IsMeterLost(const v1::Equipment& equipment, int field_number) {
  const google::protobuf::FieldDescriptor* field =
      v1::Meters::descriptor()->FindFieldByNumber(field_number);
  return field != nullptr && std::ranges::count(equipment.lost(), field->name()) > 0;
}

bool IsEnergyLost(const v1::Equipment& equipment) {
  return IsMeterLost(equipment, v1::Meters::kCpuEnergyJoulesFieldNumber) ||
         IsMeterLost(equipment, v1::Meters::kGpuEnergyJoulesFieldNumber);
}

void AddEquipmentOfPart(const v1::Equipment& part, v1::RunNode& node) {
  const bool is_first = !node.has_equipment();
  v1::Equipment& total = *node.mutable_equipment();
  AddCounters(part, total);
  if (total.has_lustre()) total.mutable_lustre()->set_client_nodes(1);
  total.set_watched_gpus(part.watched_gpus() && (is_first || total.watched_gpus()));
  for (v1::Gpu gpu : part.gpus()) {
    gpu.set_node(node.name());
    AddGpuOfPart(std::move(gpu), total);
  }
}

void AddUpEquipment(v1::Run& run) {
  if (std::ranges::none_of(run.nodes(), &v1::RunNode::has_equipment) && !run.facts().has_lustre())
    return;
  v1::Equipment& total = *run.mutable_equipment();
  for (const v1::RunNode& node : run.nodes()) {
    AddCounters(node.equipment(), total);
    total.mutable_gpus()->MergeFrom(node.equipment().gpus());
    if (node.status() == v1::NODE_STATUS_MISSING) total.set_partial(true);
  }
  const auto watched = [](const v1::RunNode& node) { return node.equipment().watched_gpus(); };
  total.set_watched_gpus(std::ranges::any_of(run.nodes(), watched) &&
                         std::ranges::all_of(run.nodes(), [&watched](const v1::RunNode& node) {
                           return watched(node) || node.status() == v1::NODE_STATUS_IDLE;
                         }));
  // The servers' counts replace the clients', unless they are zero: Lustre's servers count nothing
  // for a job if the site has not turned on job ids.
  if (BytesIn(run.facts().lustre()) + OperationsIn(run.facts().lustre()) > 0)
    *total.mutable_lustre() = run.facts().lustre();
  AddUnopenedGpus(run);
}

std::optional<double> EnergyOf(const v1::Equipment& equipment, const v1::Meters& meters) {
  if (IsEnergyLost(equipment) ||
      (!meters.has_cpu_energy_joules() && !meters.has_gpu_energy_joules()))
    return std::nullopt;
  return meters.cpu_energy_joules() + meters.gpu_energy_joules();
}

}  // namespace jobtop
