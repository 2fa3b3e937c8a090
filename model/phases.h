// Divides a job's time into phases, by the command that took the most CPU time.
#pragma once

#include <cstddef>
#include <vector>

#include "jobtop/v1/part.pb.h"
#include "model/stretches.h"

namespace jobtop {

using Phases = google::protobuf::RepeatedPtrField<v1::Phase>;

// Holds the stretches of a job in bounded space. When there are too many, commands that take turns
// become one stretch, and then the neighbours that are shortest and most alike do. No CPU time is
// lost by that.
class PhaseTable {
 public:
  static constexpr size_t kMaxPhases = 12;

  // Adds a stretch that begins where the last one ended.
  void Append(Stretch stretch);

  // Adds what `stretch` used to the last stretch, which then ends where `stretch` does.
  void ExtendLast(Stretch stretch);

  // Adds the phases of another part or pool, which may have run at the same time. Phases with
  // impossible figures are ignored.
  void AddAlongside(const Phases& phases);

  // Makes the last stretch end at `time`. Any that would begin later become part of it.
  void EndAt(double time);

  double cpu_seconds() const;

  // Returns at most kMaxPhases phases. Those too brief to matter are merged into a neighbour.
  Phases Rows() const;

  // The same for one of several nodes. It also keeps the idle stretches that are long enough for
  // another node to have a phase in them, which this node's work must not be spread over.
  Phases RowsOfNode() const;

  // Returns every stretch, for a table that others will be added to.
  Phases AllRows() const;

 private:
  std::vector<Stretch> stretches_;
};

}  // namespace jobtop
