// What CPU time is used for, and how a sample tells.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "collectors/perf/clock_event.h"
#include "collectors/perf/code_map.h"

namespace jobtop {

enum class CpuUse { kProgram, kMaths, kKernel, kMpi, kOpenMpWait, kGpuWait };

inline constexpr std::array kWaitingUses = {CpuUse::kMpi, CpuUse::kOpenMpWait, CpuUse::kGpuWait};

// An amount for each use: of seconds, of samples, or of percent of a CPU.
class CpuSplit {
 public:
  double& operator[](CpuUse use) { return amounts_[static_cast<size_t>(use)]; }
  double operator[](CpuUse use) const { return amounts_[static_cast<size_t>(use)]; }

  double total() const;
  double waiting() const;

  CpuSplit& operator+=(const CpuSplit& other);
  CpuSplit Times(double factor) const;
  // Returns `amount` in these proportions, or nothing at all if the total is 0.
  CpuSplit Divide(double amount) const { return Times(total() > 0 ? amount / total() : 0); }

 private:
  std::array<double, static_cast<size_t>(CpuUse::kGpuWait) + 1> amounts_{};
};

// What one sample shows.
struct SampleVerdict {
  CpuUse use = CpuUse::kProgram;
  // The thread was doing the program's work beyond doubt, and so the job is not stuck.
  bool is_progress = true;
  // The thread has just made a system call, as far as a sample in user space can tell.
  bool follows_system_call = false;
  // The use rests on a word that may be left over in the frame of a function of the C library.
  bool may_be_stale = false;
};

// The verdict on a sample whose address cannot be looked up.
inline SampleVerdict VerdictWithoutMap(bool in_kernel) {
  return {.use = in_kernel ? CpuUse::kKernel : CpuUse::kProgram};
}

// The kind of code at each address of a process, without the paths that a CodeMap holds.
class CodeKinds {
 public:
  CodeKinds() = default;
  explicit CodeKinds(const CodeMap& map);

  // Returns nothing if the sample's address is not in the map, which must then be out of date.
  std::optional<SampleVerdict> Classify(const ClockSample& sample) const;

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    v1::CodeKind kind;
    // For a system library, within how many words of the stack its caller's address must follow.
    uint32_t reach_words;
  };

  const Range* Find(uint64_t address) const;
  SampleVerdict ClassifyByCaller(const ClockSample& sample, uint32_t reach_words) const;

  std::vector<Range> ranges_;  // In order of address.
};

}  // namespace jobtop
