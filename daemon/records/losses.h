// The count of the closed parts that a node has lost before the archive had them.
#pragma once

#include <cstdint>

#include "jobtop/store/node_state.pb.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// A number of closed parts, and the times between which they ended.
struct PartTally {
  uint64_t parts = 0;
  double first_end_time = 0;
  double last_end_time = 0;

  static PartTally Of(double end_time) { return {1, end_time, end_time}; }
  void Add(const PartTally& other);
};

// Counts the parts as lost at `wall_time`. All that are lost in one outage of the archive make one
// loss. Equal arguments give equal states, down to a new loss's id.
void AddLoss(const PartTally& lost, double wall_time, store::NodeState& state);

void AddLossesToPush(const store::NodeState& state, v1::PushRequest& push);

// Notes that the archive has received the losses in `push`.
void MarkLossesReported(const v1::PushRequest& push, store::NodeState& state);

// The parts of the losses that have grown since `wall_time`.
PartTally LostSince(const store::NodeState& state, double wall_time);

}  // namespace jobtop
