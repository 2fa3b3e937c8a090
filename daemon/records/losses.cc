#include "daemon/records/losses.h"

#include <algorithm>

#include "common/whole_number.h"

namespace jobtop {
namespace {

constexpr int kMostLosses = 32;

// Parts that end this close together belong to one loss, even if the archive answers in between.
constexpr double kOneLossSeconds = 600;

PartTally TallyOf(const store::NodeState::Loss& loss) {
  return {loss.parts(), loss.first_end_time(), loss.last_end_time()};
}

}  // namespace

void PartTally::Add(const PartTally& other) {
  if (other.parts == 0) return;
  first_end_time =
      parts == 0 ? other.first_end_time : std::min(first_end_time, other.first_end_time);
  last_end_time = parts == 0 ? other.last_end_time : std::max(last_end_time, other.last_end_time);
  parts += other.parts;
}

void AddLoss(const PartTally& lost, double wall_time, store::NodeState& state) {
  if (lost.parts == 0) return;
  auto& losses = *state.mutable_losses();
  const store::NodeState::Loss last = losses.empty() ? store::NodeState::Loss() : *losses.rbegin();
  const bool is_near = lost.first_end_time <= last.last_end_time() + kOneLossSeconds &&
                       lost.last_end_time >= last.first_end_time() - kOneLossSeconds;
  if (losses.empty() || (last.reported_parts() == last.parts() && !is_near)) {
    // An id from the time differs from those of a store that a reboot has wiped.
    losses.Add()->set_id(std::max(last.id() + 1, WholeNumber<uint64_t>(wall_time * 1e6)));
  }
  // Only the latest loss can be unreported, so the archive knows of the one that is forgotten.
  if (losses.size() > kMostLosses) losses.DeleteSubrange(0, 1);
  store::NodeState::Loss& loss = *losses.rbegin();
  PartTally sum = TallyOf(loss);
  sum.Add(lost);
  loss.set_parts(sum.parts);
  loss.set_first_end_time(sum.first_end_time);
  loss.set_last_end_time(sum.last_end_time);
  loss.set_loss_time(wall_time);
  state.set_lost_parts(state.lost_parts() + lost.parts);
}

void AddLossesToPush(const store::NodeState& state, v1::PushRequest& push) {
  for (const store::NodeState::Loss& loss : state.losses()) {
    v1::Loss& sent = *push.add_losses();
    sent.set_id(loss.id());
    sent.set_parts(loss.parts());
    sent.set_first_end_time(loss.first_end_time());
    sent.set_last_end_time(loss.last_end_time());
  }
}

void MarkLossesReported(const v1::PushRequest& push, store::NodeState& state) {
  for (store::NodeState::Loss& loss : *state.mutable_losses()) {
    const auto sent = std::ranges::find(push.losses(), loss.id(), &v1::Loss::id);
    if (sent != push.losses().end()) loss.set_reported_parts(sent->parts());
  }
}

PartTally LostSince(const store::NodeState& state, double wall_time) {
  PartTally sum;
  for (const store::NodeState::Loss& loss : state.losses()) {
    if (loss.loss_time() >= wall_time) sum.Add(TallyOf(loss));
  }
  return sum;
}

}  // namespace jobtop
