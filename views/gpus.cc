#include "views/gpus.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/report/figure_text.h"
#include "views/table.h"

namespace jobtop {
namespace {

// One of the means that a GPU's performance counters give.
struct GpuCounter {
  const char* key;
  const char* words;
  const char* title;
  bool (v1::Gpu::*is_known)() const;
  double (v1::Gpu::*sum)() const;

  std::optional<double> MeanIn(const v1::Gpu& gpu) const {
    return CountedMean(gpu, (gpu.*is_known)(), (gpu.*sum)());
  }
};

constexpr auto kGpuCounters = std::to_array<GpuCounter>(
    {{"sm_activity", "SM activity", "SM", &v1::Gpu::has_sm_active_seconds,
      &v1::Gpu::sm_active_seconds},
     {"sm_occupancy", "occupancy", "OCCUP", &v1::Gpu::has_sm_occupied_seconds,
      &v1::Gpu::sm_occupied_seconds},
     {"tensor_activity", "tensor cores", "TENSOR", &v1::Gpu::has_tensor_active_seconds,
      &v1::Gpu::tensor_active_seconds},
     {"memory_bandwidth", "memory bandwidth", "MEM-BW", &v1::Gpu::has_memory_bandwidth_seconds,
      &v1::Gpu::memory_bandwidth_seconds}});

const char* BasisKey(GpuBasis basis) {
  if (basis == GpuBasis::kSmActivity) return "sm_activity";
  return basis == GpuBasis::kPower ? "power" : "utilization";
}

const char* BlameKey(GpuBlame blame) {
  constexpr std::array kKeys = {"nobody", "program", "hardware", "unclear"};
  return kKeys.at(static_cast<size_t>(blame));
}

std::optional<double> MeanMegahertz(const v1::Gpu& gpu) {
  if (!gpu.has_busy_megacycles() || !(gpu.busy_seconds() > 0)) return std::nullopt;
  return gpu.busy_megacycles() / gpu.busy_seconds();
}

std::string WholeOrBlank(std::optional<double> value, double scale = 1, const char* unit = "") {
  return value ? absl::StrFormat("%.0f%s", scale * *value, unit) : "";
}

// Returns the mean of a figure over `gpus`, or nothing unless all have it.
std::optional<double> MeanOverGpus(
    const std::vector<const v1::Gpu*>& gpus,
    const std::function<std::optional<double>(const v1::Gpu&)>& figure) {
  double sum = 0;
  for (const v1::Gpu* gpu : gpus) {
    const std::optional<double> value = figure(*gpu);
    if (!value) return std::nullopt;
    sum += *value;
  }
  return sum / static_cast<double>(gpus.size());
}

}  // namespace

std::string GpusText(const v1::Run& run) {
  if (!HasGpus(run)) return "";
  const auto& gpus = run.equipment().gpus();
  const std::vector<GpuUse> uses = GpuUses(run);
  const size_t number = std::max<size_t>(gpus.size(), run.facts().gpu_count());
  if (number == 0) return "in use, but the driver could not be read";
  const bool are_slices = !gpus.empty() && std::ranges::all_of(gpus, &v1::Gpu::is_slice);
  std::string text = FormatCount(number, are_slices ? "GPU slice" : "GPU");
  const auto is_measured = [&run](const v1::Gpu& gpu) {
    return UseOfGpu(gpu, run.wall_seconds()).has_value();
  };
  if (uses.empty()) {
    text += run.from_accounting() ? ", utilisation unknown"
                                  : ", use unknown ('jobtop doctor' may say why)";
  } else if (std::ranges::count_if(gpus, is_measured) < std::ssize(uses)) {
    text += ", by the scheduler's samples";
  } else {
    text = absl::StrCat(std::ranges::count_if(uses, std::not_fn(&GpuUse::is_idle)), " of ", text,
                        " worked");
  }
  const auto fullest = std::ranges::max_element(gpus, {}, &v1::Gpu::memory_peak_bytes);
  if (fullest != gpus.end() && fullest->memory_peak_bytes() > 0 &&
      fullest->has_memory_limit_bytes())
    absl::StrAppend(&text, gpus.size() > 1 ? ", fullest " : ", peak ",
                    ShortSize(true, fullest->memory_peak_bytes()), " of ",
                    ShortSize(true, fullest->memory_limit_bytes()));
  return text;
}

std::string GpuActivityText(const v1::Run& run) {
  std::vector<const v1::Gpu*> working;
  std::vector<GpuUse> uses;
  double nvlink_bytes = 0;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    const std::optional<GpuUse> use = UseOfGpu(gpu, run.wall_seconds());
    if (!use || use->is_idle()) continue;
    working.push_back(&gpu);
    uses.push_back(*use);
    nvlink_bytes += gpu.nvlink_sent_bytes();
  }
  if (working.empty()) return "";
  const GpuUse mean = MeanGpuUse(uses);
  std::vector<std::string> phrases = {
      absl::StrFormat("kernels ran %.0f%% of the time", 100 * mean.utilization)};
  for (const GpuCounter& counter : kGpuCounters) {
    if (const auto share = MeanOverGpus(working, std::bind_front(&GpuCounter::MeanIn, counter)))
      phrases.push_back(absl::StrFormat("%s %.0f%%", counter.words, 100 * *share));
  }
  const std::optional<double> watts = MeanOverGpus(working, MeanGpuWatts);
  if (watts && working[0]->has_power_limit_watts())
    phrases.push_back(
        absl::StrFormat("power %.0f W of %.0f W", *watts, working[0]->power_limit_watts()));
  if (nvlink_bytes >= kGiB) phrases.push_back(FormatSize(nvlink_bytes) + " sent over NVLink");
  const auto least = std::ranges::min_element(uses, {}, &GpuUse::used);
  if (least->used < mean.used / 2)
    phrases.back() += absl::StrFormat("; only %.0f%% of %s was used", 100 * least->used,
                                      GpuLabel(*working[least - uses.begin()]));
  const char* which =
      GpuUses(run).empty() ? "on those known to have worked, " : "on those that worked, ";
  return absl::StrCat(
      GpuUses(run).size() == working.size() ? "" : which, absl::StrJoin(phrases, ", "),
      mean.basis == GpuBasis::kPower ? "; SM activity is unknown, so use is judged by power" : "",
      mean.is_shared() ? "; other jobs shared the GPU, and these figures are this job's part" : "");
}

std::string GpuTable(const v1::Run& run) {
  const auto& gpus = run.equipment().gpus();
  if (gpus.empty()) return "";
  const bool has_counters = std::ranges::any_of(gpus, &v1::Gpu::has_sm_active_seconds);
  std::vector<Table::Column> columns = {{"GPU"}};
  const auto add_column = [&columns](const char* title) {
    columns.push_back({title, Table::Align::kRight});
  };
  for (const char* title : {"USED", "BUSY"}) add_column(title);
  for (const GpuCounter& counter : kGpuCounters) {
    if (has_counters) add_column(counter.title);
  }
  for (const char* title : {"MHZ", "WATTS", "PEAK"}) add_column(title);
  columns.push_back({"MODEL"});
  Table table(columns);
  for (const v1::Gpu& gpu : gpus) {
    const std::optional<GpuUse> use = UseOfGpu(gpu, run.wall_seconds());
    std::vector<Line> cells = {GpuLabel(gpu), use ? WholeOrBlank(use->used, 100, "%") : "",
                               use ? WholeOrBlank(use->utilization, 100, "%") : ""};
    for (const GpuCounter& counter : kGpuCounters) {
      if (has_counters) cells.emplace_back(WholeOrBlank(counter.MeanIn(gpu), 100, "%"));
    }
    cells.insert(cells.end(),
                 {WholeOrBlank(MeanMegahertz(gpu)), WholeOrBlank(MeanGpuWatts(gpu)),
                  ShortSize(gpu.has_memory_peak_bytes(), gpu.memory_peak_bytes()), gpu.model()});
    table.AddRow(std::move(cells));
  }
  return table.Render(80);
}

Json GpuObject(const v1::Gpu& gpu, double wall_seconds) {
  Json object = {{"is_slice", gpu.is_slice()}};
  Put(object, "node", gpu.node());
  Put(object, "uuid", gpu.uuid());
  Put(object, "model", gpu.model());
  PutNumbers(object, gpu);
  if (const std::optional<GpuUse> use = UseOfGpu(gpu, wall_seconds)) {
    Put(object, "mean_utilization", use->utilization);
    Put(object, "efficiency", use->used);
    object["efficiency_from"] = BasisKey(use->basis);
  }
  for (const GpuCounter& counter : kGpuCounters) Put(object, counter.key, counter.MeanIn(gpu));
  Put(object, "mean_clock_mhz", MeanMegahertz(gpu));
  for (const v1::GpuError& error : gpu.errors())
    PutNumbers(object["errors"].emplace_back(Json::object()), error);
  return object;
}

void PutGpuUse(Json& object, const v1::Run& run) {
  if (!HasGpus(run)) return;
  Put(object, "gpu_efficiency", GpuEfficiency(run));
  for (const GpuProblem& problem : FindGpuProblems(run, GpuPeriod::kWholeRun)) {
    object["gpu_problems"].push_back({{"id", problem.id},
                                      {"gpus", problem.gpus},
                                      {"fault_of", BlameKey(problem.blame)},
                                      {"text", problem.text}});
  }
}

}  // namespace jobtop
