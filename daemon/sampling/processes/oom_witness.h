#pragma once

#include <cstdint>
#include <vector>

#include "daemon/sampling/processes/process_use.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Records which processes held a job's memory when the kernel first killed one for lack of it.
//
// The victim's exit record gives the moment of the kill, and the size to which the victim had
// grown. Without that record, the sizes are those of the last sample before the kill.
class OomWitness {
 public:
  // Whether the job has come so much closer to its limit than at any sample so far that it is worth
  // sampling now. This holds at most five times in a job's life.
  bool WantsSample(uint64_t used_bytes, uint64_t limit_bytes) const;

  // Call this at the end of each sample that read the processes, after ExitCauses::Describe and
  // with the same `time`. It fills in the processes of the part's first_oom_kill.
  void Describe(std::vector<ProcessUse> uses, uint64_t used_bytes, double time, v1::Part& part);

 private:
  // The latest samples, the oldest first. The count of kills and the victim's end can show in
  // different samples, in either order.
  std::vector<std::vector<ProcessUse>> samples_;
  int samples_to_find_victim_ = 0;
  uint64_t most_sampled_bytes_ = 0;
};

}  // namespace jobtop
