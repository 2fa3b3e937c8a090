#include "collectors/gpu/gpu_calls.h"

#include "absl/strings/str_format.h"
#include "common/clock.h"

namespace jobtop {

// Two stuck calls with something in common show that the whole card, or the whole call, is broken.
bool GpuCalls::WouldHang(GpuCall call, int gpu) const {
  int on_gpu = 0;
  int of_call = 0;
  for (const Pending& stuck : pending_) {
    const bool is_same_call = absl::string_view(stuck.call.name) == call.name;
    if (is_same_call && stuck.gpu == gpu) return true;
    on_gpu += stuck.gpu == gpu && gpu != kNoGpu ? 1 : 0;
    of_call += is_same_call ? 1 : 0;
  }
  return on_gpu >= 2 || of_call >= 2;
}

absl::Status GpuCalls::Make(GpuCall call, int gpu, absl::FunctionRef<absl::Status()> body) {
  std::list<Pending>::iterator entry;
  {
    const absl::MutexLock lock(&mutex_);
    if (WouldHang(call, gpu)) return absl::UnavailableError("an earlier call has not returned");
    entry = pending_.insert(pending_.end(), {call, gpu, Uptime()});
  }
  absl::Status result = body();
  const absl::MutexLock lock(&mutex_);
  pending_.erase(entry);
  if (result.ok() || absl::IsNotFound(result) || absl::IsOutOfRange(result)) {
    failures_.erase({call.name, gpu});
  } else {
    failures_.insert_or_assign({call.name, gpu}, Failure{call, gpu, result});
  }
  return result;
}

std::vector<GpuCalls::Failure> GpuCalls::Failures() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<Failure> all;
  for (const Pending& stuck : pending_) {
    if (const double seconds = Uptime() - stuck.start_uptime; seconds >= 1)
      all.push_back({stuck.call, stuck.gpu,
                     absl::UnavailableError(absl::StrFormat("it has hung for %.0f s", seconds))});
  }
  for (const auto& [key, failure] : failures_) all.push_back(failure);
  return all;
}

std::vector<GpuCalls::Pending> GpuCalls::pending() const {
  const absl::MutexLock lock(&mutex_);
  return {pending_.begin(), pending_.end()};
}

}  // namespace jobtop
