// Finds what went wrong with a job's GPUs, and whose fault it probably is. The live view, the
// summary and JSON all show these findings.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

enum class GpuBlame { kNobody, kProgram, kHardware, kUnclear };

// One kind of problem, on one or more GPUs.
struct GpuProblem {
  std::string id;
  std::vector<std::string> gpus;  // The GpuLabel of each GPU that has it.
  GpuBlame blame = GpuBlame::kUnclear;
  std::string headline;  // A few words, with the GPUs.
  std::string text;      // Whole sentences: what happened where, why, and what to do.
  bool is_severe = false;
};

// Throttling and full memory pass, so they can be asked about for either time. Errors stay.
enum class GpuPeriod { kNow, kWholeRun };

// Returns the most serious first.
std::vector<GpuProblem> FindGpuProblems(const v1::Run& run, GpuPeriod period);

// Whether a fault of the hardware has slowed or stopped any of the job's GPUs.
bool HasGpuHardwareFault(const v1::Run& run);

// Whether `bytes` come close to the end of the GPU's memory.
bool FillsGpuMemory(const v1::Gpu& gpu, uint64_t bytes);

}  // namespace jobtop
