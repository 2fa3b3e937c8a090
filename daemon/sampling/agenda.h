#pragma once

#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace jobtop {

// When each job, by its sequence number, next needs the sampler. A node with hundreds of jobs wakes
// the sampler some fifty times a second, mostly for one or two of them.
class Agenda {
 public:
  // Replaces the job's time. An infinite one takes the job off the agenda.
  void Set(uint64_t sequence, double uptime);

  double first_uptime() const { return by_time_.empty() ? INFINITY : by_time_.begin()->first; }

  // Adds the jobs whose time has come to `sequences`.
  void AddDue(double uptime, std::set<uint64_t>& sequences) const;

 private:
  std::set<std::pair<double, uint64_t>> by_time_;
  absl::flat_hash_map<uint64_t, double> time_of_job_;
};

}  // namespace jobtop
