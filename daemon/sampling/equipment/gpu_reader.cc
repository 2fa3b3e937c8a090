#include "daemon/sampling/equipment/gpu_reader.h"

#include <algorithm>

#include "common/instruments.h"
#include "common/status.h"

namespace jobtop {

void GpuReader::Want(std::optional<std::set<std::string>> spared_cards) {
  const absl::MutexLock lock(&mutex_);
  wanted_ = std::move(spared_cards);
}

std::vector<GpuEvent> GpuReader::TakeEvents() {
  const absl::MutexLock lock(&mutex_);
  return std::exchange(events_, {});
}

std::vector<GpuReading> GpuReader::ReadInOrder() {
  std::vector<GpuReading> readings = library_->Read();
  if (numbers_by_device_file_) {
    std::ranges::stable_sort(readings, {},
                             [](const GpuReading& each) { return each.identity.device_number; });
  }
  return readings;
}

absl::StatusOr<std::vector<GpuReading>> GpuReader::Attach(
    const std::set<std::string>& spared_cards) {
  result_.is_attached = false;
  if (task_.lists_anew) numbers_by_device_file_ = task_.numbers_by_device_file();
  if (library_ == nullptr) {
    ASSIGN_OR_RETURN(library_, OpenGpuLibrary(roots_, calls_));
    result_.spared_cards.clear();
  } else {
    RETURN_IF_ERROR(library_->Attach(spared_cards));
    result_.spared_cards = spared_cards;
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
  if (const std::optional<std::set<std::string>> spared = wanted();
      spared && (task_.lists_anew || !result_.is_attached || *spared != result_.spared_cards))
    result_.fresh = Attach(*spared);
  if (!wanted() && std::exchange(result_.is_attached, false)) library_->Detach();
}

}  // namespace jobtop
