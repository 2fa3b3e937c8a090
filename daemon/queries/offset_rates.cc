#include "daemon/queries/offset_rates.h"

#include <functional>
#include <string>
#include <utility>

namespace jobtop {

bool OffsetRates::Observe(double uptime, v1::Process& process) {
  constexpr double kBaseLifeSeconds = 10;
  constexpr size_t kMostTracks = 65536;
  const auto is_old = [uptime](const Track& track) {
    return uptime - track.last.uptime > kBaseLifeSeconds;
  };
  const absl::MutexLock lock(&mutex_);
  if (uptime - pruned_uptime_ > kBaseLifeSeconds) {
    absl::erase_if(tracks_, [&is_old](const auto& entry) { return is_old(entry.second); });
    pruned_uptime_ = uptime;
  }
  if (tracks_.size() > kMostTracks) tracks_.clear();
  bool has_offsets = false;
  bool has_rates = false;
  for (v1::OpenFile& file : *process.mutable_open_files()->mutable_files()) {
    if (!file.has_offset_bytes()) continue;
    has_offsets = true;
    const Reading now{.uptime = uptime, .offset_bytes = file.offset_bytes()};
    const auto [entry, is_new] =
        tracks_.try_emplace({process.pid(), file.fd(), std::hash<std::string>()(file.path())});
    Track& track = entry->second;
    // Two callers can bring their readings in either order.
    const bool went_back = uptime > track.last.uptime && now.offset_bytes < track.last.offset_bytes;
    if (is_new || is_old(track) || went_back) track = {.base = now, .next_base = now};
    if (uptime - track.next_base.uptime >= kBaseLifeSeconds)
      track.base = std::exchange(track.next_base, now);
    if (uptime > track.last.uptime) track.last = now;
    const double seconds = track.last.uptime - track.base.uptime;
    if (seconds < kShortestSeconds) continue;
    file.set_bytes_per_second(
        static_cast<double>(track.last.offset_bytes - track.base.offset_bytes) / seconds);
    has_rates = true;
  }
  return has_rates || !has_offsets;
}

}  // namespace jobtop
