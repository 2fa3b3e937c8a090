#include "daemon/sampling/profile/process_profile.h"

#include <algorithm>

#include "common/units.h"

namespace jobtop {
namespace {

// A live share rests on this many samples, so its standard error is 7 points at worst.
constexpr double kRecentSamples = 48;
constexpr double kFewestRecentSamples = 4;

// A system call that polls spends up to this many times as long in the kernel as on its way out. So
// a library that seldom makes one cannot be blamed for the time of the program's own large writes.
constexpr double kMostKernelTimeOfReturn = 100;
constexpr double kMostCreditSeconds = 20;
constexpr double kFadeOfSystemCallers = 0.9;
// About how much the kernel reads or writes in a second of CPU time.
constexpr double kBytesOfSystemSecond = 1e9;

// A library that waits spends far more time in its own code than in the C library's functions that
// have frames. But a program's printf can find the same stale address of MPI's in every sample.
constexpr double kStaleCreditOfSample = 0.25;
constexpr double kMostStaleCredit = 4;

}  // namespace

void ProcessProfile::Add(const ClockSample& sample, double seconds) {
  if (const std::optional<SampleVerdict> verdict = map_.Classify(sample)) {
    Count(*verdict, seconds);
  } else if (kept_.size() < kMaxKeptSamples) {
    kept_.emplace_back(sample, seconds);
  }
}

void ProcessProfile::SetMap(CodeKinds map) {
  map_ = std::move(map);
  ClassifyKept();
}

void ProcessProfile::ClassifyKept() {
  for (const KeptSample& kept : std::exchange(kept_, {})) {
    const ClockSample sample = kept.sample();
    Count(map_.Classify(sample).value_or(VerdictWithoutMap(sample.in_kernel)), kept.seconds());
  }
}

CpuUse ProcessProfile::BelievedUse(const SampleVerdict& verdict) {
  if (std::ranges::count(kWaitingUses, verdict.use) == 0) return verdict.use;
  if (verdict.may_be_stale && stale_credit_ < 1) return CpuUse::kProgram;
  stale_credit_ = std::min(stale_credit_ + (verdict.may_be_stale ? -1 : kStaleCreditOfSample),
                           kMostStaleCredit);
  return verdict.use;
}

void ProcessProfile::Count(const SampleVerdict& verdict, double seconds) {
  const bool in_burst = seconds == 0;
  ++(in_burst ? counts_.burst_samples : counts_.samples);
  if (verdict.is_progress) ++(in_burst ? counts_.burst_progress_samples : counts_.progress_samples);
  if (in_burst) return;
  fresh_[BelievedUse(verdict)] += seconds;
  ++fresh_samples_;
  if (samples_kernel_ || !verdict.follows_system_call) return;
  system_callers_ = system_callers_.Times(kFadeOfSystemCallers);
  ++system_callers_[verdict.use];
  if (std::ranges::count(kWaitingUses, verdict.use) > 0) {
    waiting_credit_seconds_ =
        std::min(waiting_credit_seconds_ + kMostKernelTimeOfReturn * seconds, kMostCreditSeconds);
  }
}

CpuSplit ProcessProfile::DivideSystemTime(double seconds) {
  CpuSplit waiting;
  for (const CpuUse use : kWaitingUses) waiting[use] = system_callers_[use];
  const double waited =
      std::min(system_callers_.Divide(seconds).waiting(), waiting_credit_seconds_);
  waiting_credit_seconds_ -= waited;
  CpuSplit split = waiting.Divide(waited);
  split[CpuUse::kKernel] = seconds - waited;
  return split;
}

CpuSplit ProcessProfile::Advance(CpuTimes now) {
  // The kept samples are those of new code, so the others alone would give the wrong proportions.
  const double seconds = SecondsHeldBack(now);
  if (seconds == 0 || !kept_.empty()) return {};
  if (fresh_samples_ > 0) latest_ = std::exchange(fresh_, {});
  if (latest_.total() == 0) return {};
  const double system_seconds =
      samples_kernel_ ? 0 : std::clamp(now.system_seconds - divided_.system_seconds, 0.0, seconds);
  divided_.seconds = now.seconds;
  divided_.system_seconds += system_seconds;
  system_share_ = system_seconds / seconds;
  CpuSplit split = latest_.Divide(seconds - system_seconds);
  const uint64_t moved_bytes = Excess(now.moved_bytes, divided_.moved_bytes);
  divided_.moved_bytes += moved_bytes;
  if (system_seconds > 0) {
    const CpuSplit system = DivideSystemTime(system_seconds);
    counts_.doubtful_seconds +=
        std::min(system.waiting(), static_cast<double>(moved_bytes) / kBytesOfSystemSecond);
    split += system;
  }

  const double room = std::max(kRecentSamples - fresh_samples_, 0.0);
  if (recent_samples_ > room) {
    recent_ = recent_.Times(room / recent_samples_);
    recent_samples_ = room;
  }
  recent_ += split;
  recent_samples_ += std::exchange(fresh_samples_, 0);
  return split;
}

CpuSplit ProcessProfile::Finish() {
  constexpr double kMostSystemShare = 0.9;
  ClassifyKept();
  CpuSplit split = std::exchange(fresh_, {});
  const double share = std::min(system_share_, kMostSystemShare);
  split += DivideSystemTime(split.total() * share / (1 - share));
  return split;
}

std::optional<CpuSplit> ProcessProfile::RecentShares() const {
  if (recent_samples_ < kFewestRecentSamples) return std::nullopt;
  return recent_.Divide(1);
}

}  // namespace jobtop
