#include "daemon/sampling/figures/mapped_reuse.h"

#include <algorithm>
#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// This much is taken for programs and libraries, which a job always goes back to.
constexpr uint64_t kProgramBytes = 32 * kMiB;
constexpr double kShortestCpuSeconds = 0.5;

}  // namespace

uint64_t MappedReuse::KnownBytes() const {
  return reused_bytes_ + reused_bytes_ / 4 + kProgramBytes;
}

// The mapped bytes stop growing when a job streams at its limit, or maps a piece at a time. The
// bytes that it fetches from storage keep growing, so the larger of the two counts.
MappedReuse::Point MappedReuse::Extend(const Sample& sample, Growth& growth) {
  growth.most_bytes = std::max(growth.most_bytes, sample.mapped_bytes);
  return growth.latest = {
             .cpu_seconds = sample.cpu_seconds - growth.start.cpu_seconds,
             .new_bytes = std::max(Excess(growth.most_bytes, growth.start.mapped_bytes),
                                   Excess(sample.fetched_bytes, growth.start.fetched_bytes))};
}

bool MappedReuse::HasSlowed(Point now, double age_factor, double share, Point& mark) {
  const double seconds = now.cpu_seconds - mark.cpu_seconds;
  if (seconds < kShortestCpuSeconds || now.cpu_seconds < age_factor * mark.cpu_seconds)
    return false;
  const Point before = std::exchange(mark, now);
  return before.cpu_seconds > 0 &&
         static_cast<double>(now.new_bytes - before.new_bytes) * before.cpu_seconds <=
             share * static_cast<double>(before.new_bytes) * seconds;
}

uint64_t MappedReuse::Add(const Sample& sample) {
  const Sample last = std::exchange(last_, sample).value_or(Sample());
  if (sample.mapped_bytes <= KnownBytes()) return sample.mapped_bytes;
  if (!growth_) growth_ = Growth{.start = last};
  const Point before = growth_->latest;
  Point now = Extend(sample, *growth_);

  // A new file, long after the last, must not wait until the job has doubled its age.
  const double step_seconds = sample.cpu_seconds - last.cpu_seconds;
  if (growth_->long_mark.cpu_seconds > 0 &&
      static_cast<double>(now.new_bytes - before.new_bytes) * now.cpu_seconds >
          8 * static_cast<double>(now.new_bytes) * std::max(step_seconds, kShortestCpuSeconds)) {
    growth_ = Growth{.start = last};
    now = Extend(sample, *growth_);
  }

  // A slight fall counts over a long span, as with a file of which some pieces are read far more
  // than others. A steep fall counts over a short span, as when an index has been loaded.
  if (HasSlowed(now, 1.8, 0.7, growth_->long_mark) ||
      HasSlowed(now, 1.1, 0.15, growth_->short_mark)) {
    reused_bytes_ = growth_->most_bytes;
    growth_.reset();
    return reused_bytes_;
  }
  return KnownBytes();
}

}  // namespace jobtop
