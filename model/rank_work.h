// Adds up how the ranks of a job shared its work, and tells why they waited in MPI.
#pragma once

#include <optional>

#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// Sets the run's rank_work from its parts, which must be in order of start.
void AddUpRankWork(const NodeParts& parts, v1::Run& run);

// How evenly the ranks of the run's largest group worked. It points into the run.
struct RankBalance {
  // Why the ranks waited, as far as the busiest and the idlest rank show it.
  enum class Cause {
    kUnevenWork,     // The busiest rank had much more to do than the others.
    kOneIdleRank,    // One rank only waited, as one does that hands out work.
    kSleepingRank,   // One rank was often off its CPU, for example while it read files.
    kCommunication,  // Even the busiest rank was in MPI for much of the time.
  };

  const v1::RankWork* group = nullptr;
  Cause cause = Cause::kCommunication;
  const v1::RankTime* culprit = nullptr;  // The rank that the cause is about, or else the busiest.
  double share_of_job = 0;                // The group's share of the profiled CPU time.

  // These are shares of a rank's time.
  double mean_in_mpi = 0;     // For the mean rank.
  double others_in_mpi = 0;   // For the mean rank other than the culprit.
  double culprit_in_mpi = 0;  // For the culprit.
  double culprit_asleep = 0;  // For which the culprit used no CPU, while the mean rank did.
};

// The result is empty unless every node was reliably profiled, and a group of several ranks spent
// a quarter of its time in MPI and used a fifth of the job's CPU time.
std::optional<RankBalance> RankBalanceOf(const v1::Run& run);

// Returns the share of its time that the rank spent in MPI, in a run of this length.
double ShareInMpi(const v1::RankTime& rank, double wall_seconds);

}  // namespace jobtop
