#include "daemon/sampling/figures/memory_peak.h"

#include <algorithm>
#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

constexpr uint64_t kNoiseBytes = 2 * kMiB;
constexpr uint64_t kToleranceBytes = 16 * kMiB;
constexpr double kRecentSeconds = 2;
constexpr uint64_t kUnbounded = UINT64_MAX / 2;

// Returns the most that `weight` adds up to over processes that were alive together.
template <typename Weight>
uint64_t MostTogether(const std::vector<MemoryBounds>& bounds_of_processes, Weight weight) {
  std::vector<std::pair<double, int64_t>> changes;
  for (const MemoryBounds& bounds : bounds_of_processes) {
    const auto bytes = static_cast<int64_t>(weight(bounds));
    if (bytes == 0) continue;
    changes.emplace_back(bounds.from_uptime, bytes);
    changes.emplace_back(std::max(bounds.to_uptime, bounds.from_uptime + 1e-6), -bytes);
  }
  std::ranges::sort(changes);
  int64_t level = 0;
  int64_t most = 0;
  for (const auto& [uptime, change] : changes) most = std::max(most, level += change);
  return most;
}

MemoryPeak::Range Higher(const MemoryPeak::Range& a, const MemoryPeak::Range& b) {
  return {.bytes = std::max(a.bytes, b.bytes),
          .upper_bytes = std::max(a.upper_bytes, b.upper_bytes)};
}

bool ReachedLimit(const MemoryPoll& poll) {
  return poll.limit_bytes &&
         poll.charged_peak_bytes.value_or(kUnbounded) >= *poll.limit_bytes - *poll.limit_bytes / 20;
}

}  // namespace

void MemoryPeak::AddPoll(const MemoryPoll& poll) {
  Range& seen = window_.seen;
  if (poll.used_bytes >= seen.bytes) seen.uptime = poll.uptime;
  seen.bytes = std::max(seen.bytes, poll.used_bytes);
  seen.upper_bytes = std::max(seen.upper_bytes, poll.used_upper_bytes);
  window_.most_tmpfs_bytes = std::max(window_.most_tmpfs_bytes, poll.tmpfs_bytes);

  const uint64_t tmpfs_growth = Excess(poll.tmpfs_bytes, last_.tmpfs_bytes);
  const uint64_t cache_growth = Excess(poll.cache_bytes, last_.cache_bytes);
  CountPrivateGrowth(poll);
  window_.tmpfs_growth_bytes += tmpfs_growth;
  window_.cache_growth_bytes += cache_growth;
  WeighCharge(poll);
  if (cache_growth > kNoiseBytes) cache_grew_uptime_ = poll.uptime;
  last_ = poll;
  may_have_missed_some_ = false;
}

// A level that only rises within its earlier upper bound has not grown: those faults came earlier.
void MemoryPeak::CountPrivateGrowth(const MemoryPoll& poll) {
  const uint64_t least = Excess(poll.used_bytes, poll.tmpfs_bytes);
  const uint64_t most = Excess(poll.used_upper_bytes, poll.tmpfs_bytes);
  uint64_t& base = window_.growth_base_bytes;
  window_.private_growth_bytes += Excess(least, base);
  base = std::max({std::min(base, most), least, Excess(most, kNoiseBytes)});
}

void MemoryPeak::WeighCharge(const MemoryPoll& poll) {
  const std::optional<uint64_t> ceiling =
      poll.charged_peak_bytes ? poll.charged_peak_bytes : poll.limit_bytes;
  if (!ceiling) return;
  const auto [least_cache, most_cache] = std::minmax(poll.cache_bytes, last_.cache_bytes);
  const auto [least_kernel, most_kernel] = std::minmax(poll.kernel_bytes, last_.kernel_bytes);
  window_.charge_allows_bytes = std::max(window_.charge_allows_bytes.value_or(0),
                                         Excess(*ceiling, least_cache + least_kernel));

  // A file that is being deleted may have grown further than any poll saw, even the one before.
  const bool cache_came_and_went = poll.uptime - cache_grew_uptime_ < kRecentSeconds &&
                                   poll.cache_bytes + kNoiseBytes < last_.cache_bytes;
  Range earlier = std::exchange(window_.charge_may_show, {});
  // Pages that are being freed leave the levels before they leave the charge. So what the last poll
  // could not attribute was memory, unless it is still in doubt or has turned up as something else.
  const uint64_t not_memory = (poll.used_upper_bytes - poll.used_bytes) +
                              (most_cache - last_.cache_bytes) + (most_kernel - last_.kernel_bytes);
  earlier.bytes = std::max(earlier.bytes, Excess(earlier.upper_bytes, not_memory));
  if (!cache_came_and_went) window_.charge_shows = Higher(window_.charge_shows, earlier);
  if (poll.charged_peak_bytes > last_.charged_peak_bytes && !cache_came_and_went) {
    // Unattributed bytes may be either cache or memory.
    const uint64_t most = Excess(*ceiling, most_cache + most_kernel);
    window_.charge_may_show = {.bytes = Excess(most, poll.used_upper_bytes - poll.used_bytes),
                               .upper_bytes = most};
    if (window_.charge_may_show.bytes > window_.seen.bytes) window_.seen.uptime = poll.uptime;
  }
  if (poll.killed && ReachedLimit(poll)) {
    window_.killed_at_bytes = Excess(*ceiling, poll.cache_bytes + most_kernel);
  }
}

// Returns what the job held throughout the window.
uint64_t MemoryPeak::FloorBytes(const ProcessEvidence& evidence) const {
  uint64_t released = Excess(window_.start_tmpfs_bytes, last_.tmpfs_bytes);
  for (const MemoryBounds& bounds : evidence.bounds_of_processes)
    released += bounds.before_bytes - bounds.held_bytes;
  return Excess(window_.start_low_bytes, released);
}

// Returns the peak of the job that one process's high-water mark shows, or 0 if it shows none.
uint64_t MemoryPeak::HighWaterShows(const MemoryBounds& bounds, uint64_t floor_bytes,
                                    uint64_t allowed_bytes) const {
  // The process's faults may only have mapped shared memory that is already in the floor.
  const uint64_t added = Excess(bounds.proven_bytes, bounds.held_bytes + window_.start_tmpfs_bytes);
  const uint64_t bytes = std::max(bounds.likely_bytes, floor_bytes + added);

  // The mark includes a mapped file if it is more than can have been memory. It may include one if
  // the faults went into memory that was seen to come and go at a far lower level.
  const uint64_t seen = window_.seen.bytes;
  const uint64_t recycled = Excess(window_.private_growth_bytes, Excess(seen, floor_bytes));
  const bool churned = recycled > std::max(kToleranceBytes, bounds.faulted_bytes / 16);
  if (bytes > allowed_bytes + allowed_bytes / 20 + kToleranceBytes ||
      (churned && bytes > 2 * seen)) {
    return 0;
  }
  return std::min(bytes, allowed_bytes);
}

// Returns the most that the processes can have used: the lowest of four bounds, each of which is
// loose where another is tight.
uint64_t MemoryPeak::ProcessesAllow(const ProcessEvidence& evidence, uint64_t unseen_faults) const {
  const std::vector<MemoryBounds>& bounds_of_processes = evidence.bounds_of_processes;
  const uint64_t tmpfs = window_.most_tmpfs_bytes;
  const uint64_t from_start =
      window_.start_high_bytes + Excess(tmpfs, window_.start_tmpfs_bytes) +
      MostTogether(bounds_of_processes, [](const MemoryBounds& bounds) {
        return std::min(bounds.faulted_bytes, bounds.possible_bytes - bounds.held_bytes);
      });
  const uint64_t from_end = std::max(last_.used_upper_bytes, before_reading_.used_upper_bytes) +
                            Excess(tmpfs, last_.tmpfs_bytes) +
                            MostTogether(bounds_of_processes, [](const MemoryBounds& bounds) {
                              return bounds.possible_bytes - bounds.after_bytes;
                            });
  const uint64_t from_nothing = evidence.steady_bytes + tmpfs +
                                MostTogether(bounds_of_processes, [](const MemoryBounds& bounds) {
                                  return bounds.possible_bytes;
                                });

  const uint64_t unseen = FaultedBytes(unseen_faults, evidence.huge_faults);
  uint64_t faulted = unseen;
  for (const MemoryBounds& bounds : bounds_of_processes) faulted += bounds.faulted_bytes;
  // Stale levels can pass for a fall and a new rise, so one poll's worth always stays in doubt.
  constexpr uint64_t kRiseOfOnePoll = 12 * kMiB;
  const uint64_t from_polls =
      window_.seen.upper_bytes +
      std::max(Excess(faulted, window_.private_growth_bytes), std::min(faulted, kRiseOfOnePoll));

  return std::min(std::min({from_start, from_end, from_nothing}) + unseen, from_polls) +
         UnseenTmpfsBytes(evidence.io);
}

// A write to tmpfs costs no fault, and the counters do not tell it from one to a pipe, a socket or
// /dev/null. So unless tmpfs is seen to move, writes count only where the cgroup's peak will bound
// them, and only beyond what was read.
uint64_t MemoryPeak::UnseenTmpfsBytes(const ProcIo& io) const {
  const uint64_t written =
      Excess(io.write_bytes, io.storage_write_bytes + window_.tmpfs_growth_bytes);
  if (window_.tmpfs_growth_bytes + Excess(window_.most_tmpfs_bytes, last_.tmpfs_bytes) >
      kNoiseBytes)
    return written;
  return last_.charged_peak_bytes ? Excess(written, io.read_bytes) : 0;
}

uint64_t MemoryPeak::UnseenCacheBytes(uint64_t inflow_bytes) const {
  return Excess(inflow_bytes, window_.cache_growth_bytes);
}

// Returns the most that the job can have used, given its cgroup's peak charge or limit.
uint64_t MemoryPeak::ChargeAllows(const ProcessEvidence& evidence) const {
  if (window_.is_charge_unread) return last_.limit_bytes.value_or(kUnbounded);
  if (!window_.charge_allows_bytes) return kUnbounded;
  const ProcIo& io = evidence.io;
  const uint64_t ceiling =
      last_.charged_peak_bytes.value_or(last_.limit_bytes.value_or(kUnbounded));
  // At the limit a spike pushes cache out, and any read or write can bring it back unseen.
  if (ReachedLimit(last_) && evidence.may_lack_io) return ceiling;
  const uint64_t dip = ReachedLimit(last_)
                           ? std::max(io.read_bytes, io.storage_read_bytes) + io.storage_write_bytes
                           : UnseenCacheBytes(io.storage_read_bytes + io.storage_write_bytes);
  return std::min(ceiling, *window_.charge_allows_bytes + dip);
}

MemoryPeak::Range MemoryPeak::EndWindow(const ProcessEvidence& evidence) {
  const ProcIo& io = evidence.io;
  const uint64_t floor = FloorBytes(evidence);
  const uint64_t allowed =
      std::min(ProcessesAllow(evidence, evidence.unseen_faults), ChargeAllows(evidence));
  uint64_t high_water_shows = 0;
  for (const MemoryBounds& bounds : evidence.bounds_of_processes) {
    high_water_shows = std::max(high_water_shows, HighWaterShows(bounds, floor, allowed));
  }
  const Range charge = Higher(window_.charge_shows, window_.charge_may_show);
  const uint64_t unseen_cache = UnseenCacheBytes(io.storage_read_bytes + io.storage_write_bytes);
  Range range = window_.seen;
  range.bytes = std::max(
      {range.bytes, Excess(charge.bytes, unseen_cache), window_.killed_at_bytes, high_water_shows});
  // The last faults of a process that leaves no record can be missing from its cgroup's count.
  range.upper_bytes = std::max({range.bytes, allowed, Excess(charge.upper_bytes, unseen_cache)});
  if (!window_.charge_allows_bytes && evidence.unseen_faults > 0) {
    range.unseen_bytes =
        Excess(range.upper_bytes, std::max(range.bytes, ProcessesAllow(evidence, 0)));
  }

  // Only the cgroup shows what was written to tmpfs.
  may_have_missed_some_ |=
      window_.is_charge_unread &&
      (evidence.may_lack_io || Excess(io.write_bytes, io.storage_write_bytes) > kToleranceBytes);

  const uint64_t reach = evidence.largest_unrecorded.used_bytes +
                         FaultedBytes(evidence.unseen_faults, evidence.huge_faults);
  if (reach > unrecorded_.reach_bytes) {
    unrecorded_ = {.before = evidence.largest_unrecorded,
                   .faults = evidence.unseen_faults,
                   .huge_faults = evidence.huge_faults,
                   .floor_bytes = Excess(floor, window_.start_tmpfs_bytes),
                   .reach_bytes = reach};
  }
  StartWindow();
  return range;
}

// What a process took after its reading counts in the next window, and can have come on top of
// either of the two polls around that reading.
void MemoryPeak::StartWindow() {
  const uint64_t high_bytes = std::max(last_.used_upper_bytes, before_reading_.used_upper_bytes);
  window_ = {
      .start_low_bytes = std::min(last_.used_bytes, before_reading_.used_bytes),
      .start_high_bytes = high_bytes,
      .start_tmpfs_bytes = last_.tmpfs_bytes,
      .seen = {.upper_bytes = high_bytes, .uptime = last_.uptime},
      .most_tmpfs_bytes = last_.tmpfs_bytes,
      .growth_base_bytes = Excess(last_.used_upper_bytes, last_.tmpfs_bytes),
  };
}

uint64_t MemoryPeak::WithUnrecordedHighWater(uint64_t high_water_bytes) const {
  Footprint after = unrecorded_.before;
  after.high_water_bytes = high_water_bytes;
  after.faults += unrecorded_.faults;
  const MemoryBounds bounds = BoundsBetween(unrecorded_.before, after, unrecorded_.huge_faults);
  return std::max(bounds.likely_bytes, unrecorded_.floor_bytes + bounds.proven_bytes);
}

void MemoryPeak::Save(store::Memory& saved) const {
  saved.set_used_bytes(last_.used_bytes);
  saved.set_used_upper_bytes(last_.used_upper_bytes);
  saved.set_tmpfs_bytes(last_.tmpfs_bytes);
  saved.set_cache_bytes(last_.cache_bytes);
  saved.set_kernel_bytes(last_.kernel_bytes);
  if (last_.charged_peak_bytes) saved.set_charged_peak_bytes(*last_.charged_peak_bytes);
}

void MemoryPeak::Restore(const store::Memory& saved, double uptime) {
  last_ = {.uptime = uptime,
           .used_bytes = saved.used_bytes(),
           .used_upper_bytes = saved.used_upper_bytes(),
           .tmpfs_bytes = saved.tmpfs_bytes(),
           .cache_bytes = saved.cache_bytes(),
           .kernel_bytes = saved.kernel_bytes()};
  if (saved.has_charged_peak_bytes()) last_.charged_peak_bytes = saved.charged_peak_bytes();
  before_reading_ = last_;
  StartWindow();
}

}  // namespace jobtop
