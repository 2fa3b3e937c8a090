#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/config.h"
#include "daemon/records/losses.h"

namespace jobtop {

// How a node's store is doing, for the doctor and the metrics.
struct StoreStatus {
  static constexpr double kRecentSeconds = 7 * 86400;

  bool has_folder = false;
  bool feeds_archive = false;
  absl::Status writing;     // The outcome of the last write.
  bool is_written = false;  // The store has no write waiting.
  absl::Status reading;  // An error if the last search met tables that are not as they should be.
  uint64_t bytes = 0;
  uint64_t max_bytes = 0;
  MaxAge max_age;
  // How long a job stays until its room is needed, at the rate at which the store has filled. It is
  // empty while the store holds too little to tell.
  std::optional<double> room_seconds;
  double lag_seconds = 0;  // As AgeClock::LagSeconds.
  uint64_t unpushed_parts = 0;
  uint64_t lost_parts = 0;  // All that this store has ever lost before the archive had them.
  PartTally recently_lost;  // Those of the losses that have grown in the last kRecentSeconds.
  uint64_t damaged_records = 0;
  std::string set_aside_path;  // Where this daemon has put a damaged database, if it has.
};

}  // namespace jobtop
