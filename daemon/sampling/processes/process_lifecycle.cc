#include "daemon/sampling/processes/process_lifecycle.h"

#include <utility>

namespace jobtop {

ProcessLifecycle ProcessLifecycle::OfZombie() {
  ProcessLifecycle lifecycle;
  lifecycle.state_ = State::kZombie;
  return lifecycle;
}

void ProcessLifecycle::ReceiveExit(ProcessExit exit) {
  if (has_exit_record()) return;
  state_ = is_gone() ? State::kReaped : State::kExited;
  exit_ = std::move(exit);
}

std::optional<ProcessExit> ProcessLifecycle::TakeExit() {
  if (!exit_) return std::nullopt;
  state_ = is_gone() ? State::kFinished : State::kZombie;
  return std::exchange(exit_, std::nullopt);
}

void ProcessLifecycle::MarkGone() {
  if (state_ == State::kRunning) state_ = State::kVanished;
  if (state_ == State::kExited) state_ = State::kReaped;
  if (state_ == State::kZombie) state_ = State::kFinished;
}

}  // namespace jobtop
