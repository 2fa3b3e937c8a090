#include "daemon/ledger/mapped_reuse.h"

#include <algorithm>
#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// This much is taken for programs and libraries, which a job always goes back to.
constexpr uint64_t kProgramBytes = 32 * kMiB;
constexpr double kShortestCpuSeconds = 0.5;

// A job goes back to its files if it brings in pages at under this share of its earlier rate.
constexpr double kFallenRate = 0.7;

}  // namespace

uint64_t MappedReuse::KnownBytes() const {
  return reused_bytes_ + reused_bytes_ / 4 + kProgramBytes;
}

// What is mapped stops growing when a job streams at its limit, or maps a piece at a time. What it
// fetches from storage does not.
MappedReuse::Point MappedReuse::Extend(const Sample& sample, Growth& growth) {
  growth.most_bytes = std::max(growth.most_bytes, sample.mapped_bytes);
  return growth.latest = {
             .cpu_seconds = sample.cpu_seconds - growth.start.cpu_seconds,
             .new_bytes = std::max(Excess(growth.most_bytes, growth.start.mapped_bytes),
                                   Excess(sample.fetched_bytes, growth.start.fetched_bytes))};
}

uint64_t MappedReuse::Add(const Sample& sample) {
  const Sample last = std::exchange(last_, sample).value_or(Sample());
  if (sample.mapped_bytes <= KnownBytes()) return sample.mapped_bytes;
  if (!growth_) growth_ = Growth{.start = last};
  const Point before = growth_->latest;
  Point now = Extend(sample, *growth_);

  // A new file, long after the last, must not wait until the job has doubled its age.
  const double step_seconds = sample.cpu_seconds - last.cpu_seconds;
  if (growth_->mark &&
      static_cast<double>(now.new_bytes - before.new_bytes) * now.cpu_seconds >
          8 * static_cast<double>(now.new_bytes) * std::max(step_seconds, kShortestCpuSeconds)) {
    growth_ = Growth{.start = last};
    now = Extend(sample, *growth_);
  }

  const std::optional<Point> mark = growth_->mark;
  // Samples come at a steady pace, so the second is at a little more or less than twice the first.
  if (now.cpu_seconds < (mark ? 1.8 * mark->cpu_seconds : kShortestCpuSeconds)) return KnownBytes();
  growth_->mark = now;
  if (mark && static_cast<double>(now.new_bytes - mark->new_bytes) * mark->cpu_seconds <=
                  kFallenRate * static_cast<double>(mark->new_bytes) *
                      (now.cpu_seconds - mark->cpu_seconds)) {
    reused_bytes_ = growth_->most_bytes;
    growth_.reset();
    return reused_bytes_;
  }
  return KnownBytes();
}

}  // namespace jobtop
