#include "client/live/scheduler_pace.h"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

constexpr double kMinute = 60;

}  // namespace

SchedulerPace::SchedulerPace(double uptime) : query_uptime_(uptime), budget_(kBurst, 1 / kMinute) {
  budget_.Spend(1, uptime);
}

void SchedulerPace::Observe(Situation situation, double uptime) {
  if (situation == situation_) return;
  situation_ = situation;
  changed_uptime_ = uptime;
  queries_in_situation_ = 0;
}

void SchedulerPace::NoteQuery(double uptime) {
  budget_.Spend(1, uptime);
  query_uptime_ = uptime;
  ++queries_in_situation_;
}

double SchedulerPace::due_uptime() const {
  const auto backing_off = [this](double first_seconds) {
    return std::max(query_uptime_, changed_uptime_) +
           std::min(kMinute, std::ldexp(first_seconds, std::min(queries_in_situation_, 16)));
  };
  double wanted = query_uptime_ + kMinute;
  // A running job is queried more slowly than the budget refills, which saves some for its end.
  if (situation_ == Situation::kRunning) wanted += kMinute;
  if (situation_ == Situation::kPending) wanted = backing_off(2);
  if (situation_ == Situation::kInDoubt) wanted = backing_off(0.25);
  return std::max(wanted, budget_.UptimeWith(1));
}

}  // namespace jobtop
