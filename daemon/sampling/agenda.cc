#include "daemon/sampling/agenda.h"

namespace jobtop {

void Agenda::Set(uint64_t sequence, double uptime) {
  if (const auto earlier = time_of_job_.extract(sequence))
    by_time_.erase({earlier.mapped(), sequence});
  if (std::isinf(uptime) && uptime > 0) return;
  time_of_job_[sequence] = uptime;
  by_time_.emplace(uptime, sequence);
}

void Agenda::AddDue(double uptime, std::set<uint64_t>& sequences) const {
  for (auto each = by_time_.begin(); each != by_time_.end() && each->first <= uptime; ++each)
    sequences.insert(each->second);
}

}  // namespace jobtop
