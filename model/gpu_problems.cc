#include "model/gpu_problems.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "common/units.h"
#include "model/gpu_use.h"

namespace jobtop {
namespace {

using GpuList = std::vector<const v1::Gpu*>;

constexpr const char* kTellOfHardware =
    "That is a fault of the hardware, and not of your program, so tell the cluster's "
    "administrators.";

struct XidKind {
  uint32_t xid;
  GpuBlame blame;
  const char* meaning;
};

// The numbers and their likely causes follow NVIDIA's catalogue of Xid errors.
constexpr auto kXidKinds = std::to_array<XidKind>(
    {{13, GpuBlame::kProgram, "a kernel did something illegal, such as going past an array's end"},
     {31, GpuBlame::kProgram, "a kernel used a memory address that is not valid"},
     {43, GpuBlame::kProgram, "the driver stopped a kernel that had failed"},
     {32, GpuBlame::kHardware, "commands were damaged on the PCI bus"},
     {48, GpuBlame::kHardware, "its memory had an error that could not be corrected"},
     {61, GpuBlame::kHardware, "its microcontroller failed"},
     {62, GpuBlame::kHardware, "its microcontroller halted"},
     {63, GpuBlame::kHardware, "a faulty part of its memory was taken out of use"},
     {64, GpuBlame::kHardware, "a faulty part of its memory could not be taken out of use"},
     {74, GpuBlame::kHardware, "an NVLink connection failed"},
     {79, GpuBlame::kHardware, "the card fell off the PCI bus"},
     {92, GpuBlame::kHardware, "its memory had many errors that were corrected"},
     {94, GpuBlame::kHardware, "its memory had an error that could not be corrected"},
     {95, GpuBlame::kHardware, "its memory had an error that could not be corrected"},
     {119, GpuBlame::kHardware, "its firmware stopped answering"},
     {120, GpuBlame::kHardware, "its firmware failed"},
     {140, GpuBlame::kHardware, "its memory had an error that could not be corrected"}});

// The driver reports this whenever it clears up after a process that was killed.
constexpr uint32_t kXidOfCleanUp = 45;

bool WasShared(const v1::Gpu& gpu) { return UseOfGpu(gpu, 0).value_or(GpuUse()).is_shared(); }

GpuList GpusWhere(const v1::Run& run, const std::function<bool(const v1::Gpu&)>& holds) {
  GpuList found;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    if (holds(gpu)) found.push_back(&gpu);
  }
  return found;
}

// Adds `problem` for `gpus`, if there are any. Its headline and its text get their subject, as in
// "GPU n1:0".
void AddGpuProblem(const GpuList& gpus, GpuProblem problem, std::vector<GpuProblem>& problems) {
  if (gpus.empty()) return;
  for (const v1::Gpu* gpu : gpus) problem.gpus.push_back(GpuLabel(*gpu));
  const auto subject = [&problem](size_t most) {
    const size_t count = problem.gpus.size();
    return absl::StrCat(count > 1 ? "GPUs " : "GPU ",
                        absl::StrJoin(absl::MakeSpan(problem.gpus).subspan(0, most), ", "),
                        count > most ? absl::StrCat(" and ", count - most, " more") : "");
  };
  problem.headline = absl::StrCat(subject(2), ": ", problem.headline);
  problem.text = absl::StrCat(subject(8), " ", problem.text);
  problems.push_back(std::move(problem));
}

std::string WhoCausedXid(GpuBlame blame, const GpuList& gpus) {
  if (blame == GpuBlame::kHardware)
    return absl::StrCat(kTellOfHardware, " Check any results that the job computed after that.");
  if (blame != GpuBlame::kProgram)
    return "The program, the driver or the card can cause that. If it happens on other GPUs too, "
           "suspect the program. Otherwise tell the cluster's administrators.";
  const bool was_shared =
      std::ranges::any_of(gpus, [](const v1::Gpu* gpu) { return WasShared(*gpu); });
  return absl::StrCat("That is most likely a fault of the program",
                      was_shared ? ", or of another job that shared the GPU" : "",
                      ", and not of the hardware. NVIDIA's compute-sanitizer can find it.");
}

void AddXidErrors(const v1::Run& run, std::vector<GpuProblem>& problems) {
  std::map<uint32_t, GpuList> gpus_of_xid;
  std::map<uint32_t, double> first_time_of_xid;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    for (const v1::GpuError& error : gpu.errors()) {
      if (error.xid() == kXidOfCleanUp) continue;
      gpus_of_xid[error.xid()].push_back(&gpu);
      double& first = first_time_of_xid.try_emplace(error.xid(), error.first_time()).first->second;
      first = std::min(first, error.first_time());
    }
  }
  for (const auto& [xid, gpus] : gpus_of_xid) {
    const auto* kind = std::ranges::find(kXidKinds, xid, &XidKind::xid);
    const bool is_known = kind != kXidKinds.end();
    const GpuBlame blame = is_known ? kind->blame : GpuBlame::kUnclear;
    const char* whose = blame == GpuBlame::kHardware ? " (hardware)" : " (program)";
    AddGpuProblem(
        gpus,
        {.id = "gpu-error",
         .blame = blame,
         .headline = absl::StrCat("Xid ", xid, is_known ? whose : ""),
         .text = absl::StrCat("had the error Xid ", xid, " at ",
                              FormatLocalTime(first_time_of_xid[xid]), is_known ? ": " : "",
                              is_known ? kind->meaning : "", ". ", WhoCausedXid(blame, gpus)),
         .is_severe = true},
        problems);
  }
}

// How fast a GPU ran while it was busy.
struct GpuPace {
  const v1::Gpu* gpu;
  double mhz;
  bool is_at_power_limit;
};

// A card that works harder than the others lowers its clock to stay within its power limit, and is
// not faulty.
bool WorksHarder(const GpuPace& pace, const GpuPace& usual) {
  const std::optional<double> watts = MeanGpuWatts(*pace.gpu);
  return pace.is_at_power_limit && !usual.is_at_power_limit &&
         (!watts || *watts > 1.03 * MeanGpuWatts(*usual.gpu).value_or(0));
}

// A shared card is left out, because the other job may be why it is slow.
void AddSlowGpus(const v1::Run& run, std::vector<GpuProblem>& problems) {
  constexpr double kSlowShare = 0.85;
  std::map<std::string, std::vector<GpuPace>> paces_of_model;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    if (gpu.has_busy_megacycles() && !gpu.is_slice() && !WasShared(gpu) &&
        gpu.busy_seconds() >= std::max(0.2 * gpu.measured_seconds(), 2.0))
      paces_of_model[gpu.model()].push_back(
          {&gpu, gpu.busy_megacycles() / gpu.busy_seconds(),
           gpu.power_throttled_seconds() >= 0.2 * gpu.busy_seconds()});
  }
  for (auto& [model, paces] : paces_of_model) {
    std::ranges::stable_sort(paces, {}, &GpuPace::mhz);
    const GpuPace usual = paces[paces.size() / 2];
    std::erase_if(paces, [&usual](const GpuPace& pace) {
      return pace.mhz >= kSlowShare * usual.mhz || WorksHarder(pace, usual);
    });
    if (paces.empty()) continue;
    GpuList slow;
    for (const GpuPace& pace : paces) slow.push_back(pace.gpu);
    AddGpuProblem(
        slow,
        {.id = "slow-gpu",
         .blame = GpuBlame::kHardware,
         .headline =
             absl::StrFormat("%.0f%% slower than the others", 100 * (1 - paces[0].mhz / usual.mhz)),
         .text = absl::StrFormat("ran at %.0f MHz, while the job's other GPUs ran at %.0f MHz. If "
                                 "they work in step, they all wait for the slowest. %s",
                                 paces[0].mhz, usual.mhz, kTellOfHardware)},
        problems);
  }
}

struct ThrottleKind {
  v1::GpuThrottle cause;
  double (v1::Gpu::*seconds)() const;
  const char* id;
  const char* headline;
  const char* because;
};

constexpr auto kThrottleKinds = std::to_array<ThrottleKind>(
    {{v1::GPU_THROTTLE_HEAT, &v1::Gpu::heat_throttled_seconds, "gpu-hot", "slowed by heat",
      "because of heat"},
     {v1::GPU_THROTTLE_SUPPLY, &v1::Gpu::supply_throttled_seconds, "gpu-power-supply",
      "slowed by the power supply", "because the node's power supply could not keep up"},
     {v1::GPU_THROTTLE_POWER, &v1::Gpu::power_throttled_seconds, "gpu-power-limit",
      "at its power limit", "to stay within the power limit"}});

void AddThrottledGpus(const v1::Run& run, GpuPeriod period, const ThrottleKind& kind,
                      std::vector<GpuProblem>& problems) {
  constexpr double kLeastShare = 0.05;
  double longest_seconds = 0;
  const GpuList gpus = GpusWhere(run, [&](const v1::Gpu& gpu) {
    const double seconds = (gpu.*kind.seconds)();
    longest_seconds = std::max(longest_seconds, seconds);
    return period == GpuPeriod::kNow ? gpu.throttle() == kind.cause
                                     : seconds > 0 && seconds >= kLeastShare * run.wall_seconds();
  });
  const bool is_normal = kind.cause == v1::GPU_THROTTLE_POWER;
  AddGpuProblem(
      gpus,
      {.id = kind.id,
       .blame = is_normal ? GpuBlame::kNobody : GpuBlame::kHardware,
       .headline = kind.headline,
       .text = absl::StrCat("slowed down for ", gpus.size() > 1 ? "up to " : "",
                            FormatDuration(longest_seconds), ", ", kind.because, ". ",
                            is_normal ? "That is normal when a program works a card hard, and is "
                                        "no fault of the hardware."
                                      : kTellOfHardware)},
      problems);
}

}  // namespace

bool FillsGpuMemory(const v1::Gpu& gpu, uint64_t bytes) {
  return gpu.memory_limit_bytes() > 0 &&
         static_cast<double>(bytes) >= 0.95 * static_cast<double>(gpu.memory_limit_bytes());
}

std::vector<GpuProblem> FindGpuProblems(const v1::Run& run, GpuPeriod period) {
  std::vector<GpuProblem> problems;
  AddGpuProblem(GpusWhere(run, &v1::Gpu::is_lost),
                {.id = "gpu-lost",
                 .blame = GpuBlame::kHardware,
                 .headline = "lost",
                 .text = absl::StrCat("stopped answering the driver. ", kTellOfHardware),
                 .is_severe = true},
                problems);
  AddXidErrors(run, problems);
  AddSlowGpus(run, problems);
  for (const ThrottleKind& kind : kThrottleKinds) AddThrottledGpus(run, period, kind, problems);
  // For a whole run, this is a rule of advice.
  if (period == GpuPeriod::kWholeRun) return problems;
  AddGpuProblem(
      GpusWhere(run,
                [](const v1::Gpu& gpu) { return FillsGpuMemory(gpu, gpu.memory_used_bytes()); }),
      {.id = "gpu-memory",
       .blame = GpuBlame::kProgram,
       .headline = "memory nearly full",
       .text = "may soon have no memory left, and the program would then fail. Use smaller "
               "batches, or a GPU with more memory. TensorFlow and vLLM reserve nearly all of it "
               "at their start, which is harmless."},
      problems);
  return problems;
}

bool HasGpuHardwareFault(const v1::Run& run) {
  return std::ranges::count(FindGpuProblems(run, GpuPeriod::kWholeRun), GpuBlame::kHardware,
                            &GpuProblem::blame) > 0;
}

}  // namespace jobtop
