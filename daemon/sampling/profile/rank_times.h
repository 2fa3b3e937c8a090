#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "daemon/sampling/profile/cpu_use.h"
#include "jobtop/store/checkpoint.pb.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// How each rank of a job has used its CPU time on this node, including the ranks that have exited.
// All processes with one rank count together, such as a wrapper script and its program.
class RankTimes {
 public:
  void Add(const v1::Rank& rank, const CpuSplit& seconds);

  // Sets the part's rank_work.
  void Describe(v1::Part& part) const;

  void Save(store::Checkpoint& checkpoint) const;
  void Restore(const store::Checkpoint& checkpoint);

 private:
  struct Times {
    double work_seconds = 0;
    double mpi_seconds = 0;
  };
  struct Group {
    std::map<uint32_t, Times> ranks;
    double cpu_seconds = 0;
    uint64_t last_addition = 0;
  };

  void MakeRoomForGroup();

  std::map<std::pair<std::string, uint32_t>, Group> groups_;  // By name and size.
  uint64_t additions_ = 0;
};

}  // namespace jobtop
