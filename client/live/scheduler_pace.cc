#include "client/live/scheduler_pace.h"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

constexpr double kMinute = 60;

}  // namespace

void SchedulerPace::Observe(Situation situation, double uptime) {
  if (situation == situation_) return;
  situation_ = situation;
  changed_uptime_ = uptime;
  asks_in_situation_ = 0;
}

void SchedulerPace::NoteAsking(double uptime) {
  credit_ = std::min(kBurst, credit_ + (uptime - asked_uptime_) / kMinute) - 1;
  asked_uptime_ = uptime;
  ++asks_in_situation_;
}

double SchedulerPace::due_uptime() const {
  const auto backing_off = [this](double first_seconds) {
    return std::max(asked_uptime_, changed_uptime_) +
           std::min(kMinute, std::ldexp(first_seconds, std::min(asks_in_situation_, 16)));
  };
  double wish = asked_uptime_ + kMinute;
  // Less often than credit comes, so that there is some for the job's end.
  if (situation_ == Situation::kRunning) wish += kMinute;
  if (situation_ == Situation::kPending) wish = backing_off(2);
  if (situation_ == Situation::kInDoubt) wish = backing_off(0.25);
  return std::max(wish, asked_uptime_ + (1 - credit_) * kMinute);
}

}  // namespace jobtop
