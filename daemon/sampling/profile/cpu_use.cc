#include "daemon/sampling/profile/cpu_use.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/match.h"

namespace jobtop {
namespace {

constexpr size_t kMaxCodeRanges = 4096;

// ARM's pointer authentication signs a return address in its upper bits.
#if defined(__aarch64__)
constexpr uint64_t kAddressBits = (1ULL << 48) - 1;
#else
constexpr uint64_t kAddressBits = ~0ULL;
#endif

// A large frame, such as printf's, is mostly unused, and so is full of the return addresses of
// earlier calls. But what a waiting library calls in the C library has small frames: copying,
// locks, the time and system calls. So a caller counts only if it is this few words away.
constexpr uint32_t kReachOfLibc = 8;
constexpr uint32_t kReachOfSystemCall = 16;
constexpr uint32_t kReachOfEventLoop = 32;  // Open MPI polls its sockets through libevent.

uint32_t ReachOf(const CodeMap::Mapping& mapping) {
  const absl::string_view name = ModuleName(mapping.path);
  if (absl::StartsWith(name, "libevent")) return kReachOfEventLoop;
  return name == "[vdso]" ? kReachOfSystemCall : kReachOfLibc;
}

std::optional<CpuUse> WaitingUseOf(v1::CodeKind kind) {
  if (kind == v1::CODE_KIND_MPI) return CpuUse::kMpi;
  if (kind == v1::CODE_KIND_OPENMP) return CpuUse::kOpenMpWait;
  if (kind == v1::CODE_KIND_GPU) return CpuUse::kGpuWait;
  return std::nullopt;
}

// Returns the verdict on a sample in code of this kind, or in the kernel on its behalf.
SampleVerdict VerdictFor(v1::CodeKind kind, bool in_kernel) {
  if (const std::optional<CpuUse> waiting = WaitingUseOf(kind))
    return {.use = *waiting, .is_progress = false};
  if (kind == v1::CODE_KIND_MATHS && !in_kernel) return {.use = CpuUse::kMaths};
  return VerdictWithoutMap(in_kernel);
}

}  // namespace

double CpuSplit::total() const { return std::accumulate(amounts_.begin(), amounts_.end(), 0.0); }

double CpuSplit::waiting() const {
  double sum = 0;
  for (const CpuUse use : kWaitingUses) sum += (*this)[use];
  return sum;
}

CpuSplit& CpuSplit::operator+=(const CpuSplit& other) {
  for (size_t i = 0; i < amounts_.size(); ++i) amounts_[i] += other.amounts_[i];
  return *this;
}

CpuSplit CpuSplit::Times(double factor) const {
  CpuSplit product = *this;
  for (double& amount : product.amounts_) amount *= factor;
  return product;
}

CodeKinds::CodeKinds(const CodeMap& map) {
  ranges_.reserve(std::min(map.mappings().size(), kMaxCodeRanges));
  for (const CodeMap::Mapping& mapping : map.mappings()) {
    // A process can have 65,000 mappings, so beyond a limit neighbours of one kind are joined.
    const bool is_crowded = ranges_.size() >= kMaxCodeRanges / 2;
    if (is_crowded && ranges_.back().kind == mapping.kind) {
      ranges_.back().end = mapping.end;
    } else if (ranges_.size() < kMaxCodeRanges) {
      ranges_.push_back({.start = mapping.start,
                         .end = mapping.end,
                         .kind = mapping.kind,
                         .reach_words = ReachOf(mapping)});
    }
  }
}

const CodeKinds::Range* CodeKinds::Find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
  if (after == ranges_.begin() || address >= std::prev(after)->end) return nullptr;
  return &*std::prev(after);
}

std::optional<SampleVerdict> CodeKinds::Classify(const ClockSample& sample) const {
  const Range* range = Find(sample.address);
  if (range == nullptr) return std::nullopt;
  if (range->kind != v1::CODE_KIND_SYSTEM) return VerdictFor(range->kind, sample.in_kernel);
  SampleVerdict verdict = ClassifyByCaller(
      sample, std::max(range->reach_words, sample.may_follow_system_call ? kReachOfSystemCall : 0));
  verdict.follows_system_call = sample.may_follow_system_call;
  return verdict;
}

// A system library works for its caller. That is taken to be the first word on the stack that
// points into other code, if each word that points into a system library on the way is within reach
// of the last. This is a guess, so the sample shows progress only if no word points into code that
// waits.
SampleVerdict CodeKinds::ClassifyByCaller(const ClockSample& sample, uint32_t reach_words) const {
  std::optional<SampleVerdict> verdict;
  const size_t words = sample.stack.size() / sizeof(uint64_t);
  size_t last_in_reach = reach_words;
  for (size_t i = 0; i <= words; ++i) {
    uint64_t word = sample.link;
    if (i > 0) std::memcpy(&word, sample.stack.data() + (i - 1) * sizeof word, sizeof word);
    const Range* range = Find(word & kAddressBits);
    if (range == nullptr) continue;
    const bool is_in_reach = i <= last_in_reach;
    if (range->kind == v1::CODE_KIND_SYSTEM) {
      if (is_in_reach) last_in_reach = std::max(last_in_reach, i + range->reach_words);
      continue;
    }
    if (!verdict)
      verdict = VerdictFor(is_in_reach ? range->kind : v1::CODE_KIND_UNSPECIFIED, sample.in_kernel);
    // The top word is the return address of a function without a frame, such as memcpy.
    const bool may_be_stale = i > 1 && reach_words == kReachOfLibc && !sample.in_kernel;
    if (WaitingUseOf(range->kind))
      return {.use = verdict->use, .is_progress = false, .may_be_stale = may_be_stale};
  }
  return verdict.value_or(
      SampleVerdict{.use = VerdictWithoutMap(sample.in_kernel).use, .is_progress = false});
}

}  // namespace jobtop
