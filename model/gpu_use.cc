#include "model/gpu_use.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

GpuBasis BasisOf(const v1::Gpu& gpu) {
  const double half = gpu.measured_seconds() / 2;
  if (gpu.counted_seconds() >= half) return GpuBasis::kSmActivity;
  return gpu.counted_seconds() + gpu.power_rated_seconds() >= half ? GpuBasis::kPower
                                                                   : GpuBasis::kUtilization;
}

std::vector<GpuUse> MeasuredGpuUses(const v1::Run& run) {
  std::vector<GpuUse> uses;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    const std::optional<GpuUse> use = UseOfGpu(gpu, run.wall_seconds());
    if (!use) return {};
    uses.push_back(*use);
  }
  if (uses.size() < run.facts().gpu_count() || run.equipment().has_unread_gpus()) return {};
  return uses;
}

bool IsSumOverTime(const google::protobuf::FieldDescriptor& field) {
  return field.cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_DOUBLE &&
         std::ranges::any_of(std::array{"_seconds", "_joules", "_bytes", "_megacycles"},
                             [&](const char* unit) { return absl::EndsWith(field.name(), unit); });
}

}  // namespace

void FillHeldSeconds(v1::Gpu& gpu) {
  if (gpu.has_held_seconds() || !(gpu.measured_seconds() > 0)) return;
  gpu.set_held_seconds(gpu.measured_seconds());
  gpu.set_idle_seconds(gpu.measured_seconds() - gpu.busy_seconds());
}

std::optional<GpuUse> UseOfGpu(const v1::Gpu& gpu, double wall_seconds) {
  if (!(gpu.measured_seconds() > 0) || gpu.measured_seconds() < wall_seconds / 2)
    return std::nullopt;
  const auto share = [](double part, double whole) { return std::clamp(part / whole, 0.0, 1.0); };
  const double utilization = share(gpu.busy_seconds(), gpu.measured_seconds());
  if (!(gpu.held_seconds() > 0))
    return GpuUse{.utilization = utilization, .used = utilization, .basis = GpuBasis::kUtilization};
  return GpuUse{.utilization = utilization,
                .used = 1 - share(gpu.idle_seconds(), gpu.held_seconds()),
                .held = share(gpu.held_seconds(), gpu.measured_seconds()),
                .basis = BasisOf(gpu)};
}

std::vector<GpuUse> GpuUses(const v1::Run& run) {
  std::vector<GpuUse> uses = MeasuredGpuUses(run);
  if (!uses.empty() || !run.facts().has_accounted_gpu_utilization()) return uses;
  // The scheduler's record has only the mean over all the job's GPUs.
  const double mean = run.facts().accounted_gpu_utilization();
  uses.assign(std::min<size_t>(run.facts().gpu_count(), UINT16_MAX),
              {.utilization = mean, .used = mean, .basis = GpuBasis::kUtilization});
  return uses;
}

GpuUse MeanGpuUse(const std::vector<GpuUse>& uses) {
  GpuUse sum{.held = 0};
  for (const GpuUse& use : uses) {
    sum.utilization += use.utilization;
    sum.used += use.used * use.held;
    sum.held += use.held;
    if (!use.is_idle()) sum.basis = std::max(sum.basis, use.basis);
  }
  const auto count = static_cast<double>(uses.size());
  return {.utilization = sum.utilization / count,
          .used = sum.used / sum.held,
          .held = sum.held / count,
          .basis = sum.basis};
}

std::optional<double> GpuEfficiency(const v1::Run& run) {
  const std::vector<GpuUse> uses = GpuUses(run);
  return uses.empty() ? std::nullopt : std::optional(MeanGpuUse(uses).used);
}

bool HasGpus(const v1::Run& run) {
  return run.facts().gpu_count() > 0 || !run.equipment().gpus().empty() ||
         run.equipment().has_unread_gpus();
}

double HeldGpus(const v1::Run& run) {
  if (run.facts().gpu_count() > 0) return run.facts().gpu_count();
  double count = 0;
  for (const v1::Gpu& gpu : run.equipment().gpus())
    count += UseOfGpu(gpu, 0).value_or(GpuUse()).held;
  return count;
}

std::optional<double> CountedMean(const v1::Gpu& gpu, bool is_known, double sum) {
  if (!is_known || !(gpu.counted_seconds() > 0)) return std::nullopt;
  return std::clamp(sum / gpu.counted_seconds(), 0.0, 1.0);
}

std::optional<double> MeanGpuWatts(const v1::Gpu& gpu) {
  if (!gpu.has_energy_joules() || !(gpu.measured_seconds() > 0)) return std::nullopt;
  return gpu.energy_joules() / gpu.measured_seconds();
}

bool HasWorkingGpu(const v1::Equipment& equipment) {
  return equipment.has_unread_gpus() ||
         std::ranges::any_of(equipment.gpus(), [](const v1::Gpu& gpu) {
           return gpu.was_opened() && gpu.busy_seconds() >= kIdleGpuShare * gpu.measured_seconds();
         });
}

bool IsBusyNow(const v1::Gpu& gpu) { return gpu.utilization_percent() >= 100 * kIdleGpuShare; }

std::string GpuLabel(const v1::Gpu& gpu) {
  return gpu.has_index() ? absl::StrCat(gpu.node(), ":", gpu.index()) : "unused";
}

void AddLaterGpuFigures(v1::Gpu later, v1::Gpu& total) {
  FillHeldSeconds(later);
  FillHeldSeconds(total);
  const google::protobuf::Reflection& access = *v1::Gpu::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  access.ListFields(total, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (IsSumOverTime(*field))
      access.SetDouble(&later, field,
                       access.GetDouble(later, field) + access.GetDouble(total, field));
  }
  if (total.memory_peak_bytes() > later.memory_peak_bytes()) later.clear_memory_peak_bytes();
  for (const v1::GpuError& error : later.errors()) {
    const auto same = std::ranges::find(*total.mutable_errors(), error.xid(), &v1::GpuError::xid);
    if (same == total.mutable_errors()->end()) {
      *total.add_errors() = error;
    } else {
      same->set_count(same->count() + error.count());
    }
  }
  later.clear_errors();
  total.MergeFrom(later);
}

}  // namespace jobtop
