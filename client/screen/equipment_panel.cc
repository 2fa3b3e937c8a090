#include "client/screen/equipment_panel.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/screen/gauges.h"
#include "common/units.h"
#include "model/equipment.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/report/figure_text.h"

namespace jobtop {
namespace {

constexpr size_t kGpuLabelColumns = 5;
constexpr size_t kMostGpuRows = 4;
// This many GPUs get their meters however many rows that takes.
constexpr size_t kGpusOfLargeNode = 8;
constexpr size_t kGpuFigureColumns = 30;
constexpr size_t kGpuMarkColumns = 7;

// A node of release 0.1 gives only the utilisation.
std::optional<double> GpuShareNow(const v1::Gpu& gpu) {
  if (gpu.has_used_percent()) return gpu.used_percent() / 100;
  return gpu.has_utilization_percent() ? std::optional(gpu.utilization_percent() / 100)
                                       : std::nullopt;
}

// One word for what is most amiss with the GPU, or "".
const char* GpuMark(const v1::Gpu& gpu, const std::vector<GpuProblem>& problems) {
  constexpr auto kMarks =
      std::to_array<std::pair<absl::string_view, const char*>>({{"gpu-lost", "lost"},
                                                                {"gpu-error", "error"},
                                                                {"gpu-hot", "hot"},
                                                                {"gpu-power-supply", "supply"},
                                                                {"slow-gpu", "slow"},
                                                                {"gpu-power-limit", "capped"}});
  for (const auto& [id, mark] : kMarks) {
    for (const GpuProblem& problem : problems) {
      if (problem.id == id && std::ranges::count(problem.gpus, GpuLabel(gpu)) > 0) return mark;
    }
  }
  return gpu.spins() ? "spins" : "";
}

// The hollow part of the meter is what is busy, but not used.
Line GpuCell(const v1::Gpu& gpu, size_t name_columns, const char* mark) {
  const std::optional<double> share = GpuShareNow(gpu);
  const double hollow = std::max(gpu.utilization_percent() / 100 - share.value_or(0), 0.0);
  Line cell = Line(GpuLabel(gpu)).CutTo(name_columns).PadTo(name_columns + 1);
  cell.Append(Meter(share ? std::optional(*share + hollow) : share, 6, CpuStyle(share), hollow))
      .Add(absl::StrFormat("%5s", share ? WholePercent(share) : "?"), Style::kBold);
  if (gpu.has_memory_used_bytes())
    cell.Add(absl::StrCat(" ", ShortSize(true, gpu.memory_used_bytes()), "/",
                          ShortSize(true, gpu.memory_limit_bytes())));
  if (gpu.has_power_watts()) cell.Add(absl::StrFormat(" %.0fW", gpu.power_watts()));
  if (*mark != '\0') cell.Add(absl::StrCat(" ", mark), Style::kBold);
  return cell;
}

// Draws a meter for each GPU. If the meters would not fit, each GPU gets a single column instead.
Lines GpuLines(const v1::Run& run, size_t width) {
  const v1::Equipment& equipment = run.equipment();
  const std::vector<GpuProblem> problems = FindGpuProblems(run, GpuPeriod::kNow);
  size_t name_columns = 0;
  for (const v1::Gpu& gpu : equipment.gpus())
    name_columns = std::clamp<size_t>(GpuLabel(gpu).size(), name_columns, 20);
  const bool has_marks =
      !problems.empty() || std::ranges::any_of(equipment.gpus(), &v1::Gpu::spins);
  const size_t cell_columns = name_columns + kGpuFigureColumns + (has_marks ? kGpuMarkColumns : 0);
  const size_t room = Excess(width, kGpuLabelColumns);
  const size_t count = equipment.gpus_size();
  const size_t most_meters = std::max(kMostGpuRows * (room / cell_columns), kGpusOfLargeNode);
  const bool is_crowded = count > most_meters;
  const size_t per_row = std::max<size_t>(is_crowded ? room : room / cell_columns, 1);
  Lines lines;
  if (count == 0 && HasGpus(run) && run.facts().state() == v1::JOB_STATE_RUNNING)
    lines.emplace_back("GPU", Style::kBold).PadTo(kGpuLabelColumns).Add("use unknown", Style::kDim);
  for (size_t i = 0; i < std::min(count, is_crowded ? kMostGpuRows * per_row : count); ++i) {
    if (i % per_row == 0)
      lines.emplace_back(i == 0 ? "GPU" : "", Style::kBold).PadTo(kGpuLabelColumns);
    const v1::Gpu& gpu = equipment.gpus(static_cast<int>(i));
    const std::optional<double> share = GpuShareNow(gpu);
    lines.back().Append(
        is_crowded ? Line(share ? LevelGlyph(*share) : "?", CpuStyle(share))
                   : GpuCell(gpu, name_columns, GpuMark(gpu, problems)).PadTo(cell_columns));
  }
  return lines;
}

Line RatesLine(const v1::Equipment& equipment) {
  const v1::Meters& rates = equipment.rates();
  Line line;
  const auto add = [&line](const char* label, const std::string& text) {
    line.Add(line.width() > 0 ? "  " : "").Add(label, Style::kBold).Add(" " + text);
  };
  if (const std::optional<double> watts = EnergyOf(equipment, rates))
    add("Power", absl::StrFormat("~%.0fW", *watts));
  const size_t without_traffic = line.width();
  // An idle node has some traffic of its own, so a kind of traffic is shown only above 64 MiB in
  // all.
  const auto add_traffic = [&](const char* label, auto in, auto out) {
    if ((equipment.totals().*in)() + (equipment.totals().*out)() >= 64 * kMiB)
      add(label, ByteRate((rates.*in)() + (rates.*out)()));
  };
  add_traffic("Lustre", &v1::Meters::lustre_read_bytes, &v1::Meters::lustre_write_bytes);
  add_traffic("IB", &v1::Meters::infiniband_received_bytes, &v1::Meters::infiniband_sent_bytes);
  add_traffic("Eth", &v1::Meters::ethernet_received_bytes, &v1::Meters::ethernet_sent_bytes);
  add_traffic("NFS", &v1::Meters::nfs_read_bytes, &v1::Meters::nfs_write_bytes);
  if (line.width() > without_traffic && equipment.node_shared()) line.Add(" (node's)", Style::kDim);
  return line;
}

}  // namespace

Lines EquipmentPanel(const v1::Run& run, size_t width) {
  const v1::Equipment& equipment = run.equipment();
  Lines lines = GpuLines(run, width);
  if (Line rates = RatesLine(equipment); equipment.has_rates() && rates.width() > 0)
    lines.push_back(std::move(rates));
  for (Line& line : lines) line.CutTo(width);
  return lines;
}

}  // namespace jobtop
