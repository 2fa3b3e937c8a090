#include "daemon/sampling/notice/idle_clocks.h"

#include <algorithm>

#include "common/units.h"
#include "model/gpu_use.h"
#include "model/live_rules.h"

namespace jobtop {

// A job that waits for a CPU on a crowded node is not idle.
IdleClocks::Window IdleClocks::WindowFrom(const v1::Part& part) {
  const v1::Usage& usage = part.usage();
  return {.time = part.end_time(),
          .cpu_seconds = usage.cpu_seconds() + usage.run_queue_seconds(),
          .bytes = usage.read_bytes() + usage.write_bytes()};
}

void IdleClocks::Restore(const v1::Part& part) {
  std::optional<double> gpu_time;
  for (const v1::Event& event : part.events()) {
    if (!event.lasts()) continue;
    if (event.kind() == v1::EVENT_KIND_IDLE_NODES) node_since_time_ = event.start_time();
    if (event.kind() == v1::EVENT_KIND_IDLE_GPUS) gpu_time = event.start_time();
  }
  window_ = WindowFrom(part);
  sample_time_ = part.end_time();
  for (const v1::Gpu& gpu : part.equipment().gpus()) {
    gpus_[gpu.uuid()] = {.busy_seconds = gpu.busy_seconds(),
                         .held_seconds = gpu.held_seconds(),
                         .since_time = IsBusyNow(gpu) ? std::nullopt : gpu_time};
  }
}

bool IdleClocks::JudgeGpus(const v1::Part& part, double window_time) {
  bool are_all_idle = !part.equipment().has_unread_gpus();
  for (const v1::Gpu& gpu : part.equipment().gpus()) {
    GpuClock& clock = gpus_[gpu.uuid()];
    const double busy = gpu.busy_seconds() - std::exchange(clock.busy_seconds, gpu.busy_seconds());
    const double held = gpu.held_seconds() - std::exchange(clock.held_seconds, gpu.held_seconds());
    const bool is_idle = !gpu.is_lost() && held > 0 && busy < kIdleGpuShare * held;
    clock.since_time = is_idle ? clock.since_time.value_or(window_time) : std::optional<double>();
    are_all_idle = are_all_idle && is_idle;
  }
  return are_all_idle;
}

void IdleClocks::Observe(const v1::Part& part, const Surroundings& surroundings,
                         double window_seconds) {
  const v1::Usage& usage = part.usage();
  const Window now = WindowFrom(part);
  const double step_seconds = now.time - std::exchange(sample_time_, now.time);
  if (!window_) {
    window_ = now;
    JudgeGpus(part, now.time);
    return;
  }
  untracked_cpu_seconds_ += surroundings.untracked_cpus * step_seconds;
  const double seconds = now.time - window_->time;
  if (seconds < window_seconds) return;
  const Window before = *std::exchange(window_, now);
  const double cpu_seconds =
      now.cpu_seconds - before.cpu_seconds + std::exchange(untracked_cpu_seconds_, 0);
  const bool are_gpus_idle = JudgeGpus(part, before.time);
  // A suspended job has not chosen to be idle, and nor has one that waits for a dead file server.
  const bool is_held_up = surroundings.is_held_up();
  if (is_held_up) {
    for (auto& [uuid, clock] : gpus_) clock.since_time.reset();
  }
  const bool is_idle = are_gpus_idle && !is_held_up && usage.has_cpu_seconds() &&
                       IsIdleUse(cpu_seconds / seconds,
                                 static_cast<double>(Excess(now.bytes, before.bytes)) / seconds);
  node_since_time_ = is_idle ? node_since_time_.value_or(before.time) : std::optional<double>();
}

std::vector<double> IdleClocks::GpuSinceTimes() const {
  std::vector<double> times;
  for (const auto& [uuid, clock] : gpus_) {
    if (clock.since_time) times.push_back(*clock.since_time);
  }
  return times;
}

}  // namespace jobtop
