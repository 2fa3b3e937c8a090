#include "daemon/sampling/equipment/gpu_reader.h"

#include <algorithm>

#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"

namespace jobtop {

void GpuReader::SetClosedCards(std::optional<std::set<std::string>> closed_cards) {
  const absl::MutexLock lock(&mutex_);
  wanted_ = std::move(closed_cards);
}

std::vector<GpuEvent> GpuReader::TakeEvents() {
  const absl::MutexLock lock(&mutex_);
  return std::exchange(events_, {});
}

std::vector<GpuReading> GpuReader::ReadInOrder() {
  std::vector<GpuReading> readings = library_->Read();
  for (GpuReading& reading : readings) reading.uptime = Uptime();
  if (numbers_by_device_file_) {
    std::ranges::stable_sort(readings, {},
                             [](const GpuReading& each) { return each.identity.device_number; });
  }
  return readings;
}

absl::StatusOr<std::vector<GpuReading>> GpuReader::Attach(
    const std::set<std::string>& closed_cards) {
  result_.is_attached = false;
  if (task_.lists_anew) numbers_by_device_file_ = task_.numbers_by_device_file();
  if (library_ == nullptr) {
    ASSIGN_OR_RETURN(library_, OpenGpuLibrary(roots_, calls_));
    result_.closed_cards.clear();
  } else {
    RETURN_IF_ERROR(library_->Attach(closed_cards));
    result_.closed_cards = closed_cards;
  }
  result_.is_attached = true;
  return ReadInOrder();
}

void GpuReader::Perform() {
  const Timed timed({"collect_gpu", "ReadNvml"});
  result_.readings.clear();
  result_.fresh.reset();
  if (result_.is_attached) {
    std::vector<GpuEvent> events = library_->TakeEvents();
    {
      const absl::MutexLock lock(&mutex_);
      std::ranges::move(events, std::back_inserter(events_));
    }
    result_.readings = ReadInOrder();
  }
  const auto wanted = [this] {
    const absl::MutexLock lock(&mutex_);
    return wanted_;
  };
  if (const std::optional<std::set<std::string>> closed = wanted();
      closed && (task_.lists_anew || !result_.is_attached || *closed != result_.closed_cards))
    result_.fresh = Attach(*closed);
  if (!wanted() && std::exchange(result_.is_attached, false)) library_->Detach();
}

}  // namespace jobtop
