#include "daemon/records/store_account.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_format.h"
#include "common/units.h"

namespace jobtop {

void StoreAccount::Resume(store::NodeState state, const DamagedRows& known_damage) {
  state_ = std::move(state);
  for (const DamagedRow& row : known_damage) damaged_[row.key] = row.end_time;
  if (!state_.store_id().empty()) return;
  std::random_device random;
  state_.set_store_id(absl::StrFormat("%08x%08x", random(), random()));
}

std::optional<Bookmark> StoreAccount::pushed() const {
  if (!feeds_archive_) return std::nullopt;
  return Bookmark::Parse(state_.pushed_bookmark());
}

void StoreAccount::Lose(const PartTally& parts, double wall_time) {
  if (!feeds_archive_) return;
  AddLoss(parts, wall_time, state_);
  log_.Add(StoreLog::Event::kLostUnpushed, parts);
}

void StoreAccount::MarkPushed(const v1::PushRequest& push, const std::string& bookmark,
                              double wall_time) {
  MarkLossesReported(push, state_);
  // An archive that was restored from a backup can ask again for parts that have been deleted. One
  // with no bookmark at all is new, and was never meant to have them.
  const Bookmark::Mark now = Bookmark::Parse(bookmark).part;
  const int64_t last_gone_id =
      std::min(Bookmark::Parse(state_.pushed_bookmark()).part.id, extent_.first_id - 1);
  if (now.id > 0 && now.id < last_gone_id) {
    // A sequence number is about the time, in microseconds, at which its part was found.
    Lose({static_cast<uint64_t>(last_gone_id - now.id),
          std::min(static_cast<double>(now.check) / 1e6, extent_.first_end_time),
          extent_.first_end_time},
         wall_time);
  }
  state_.set_pushed_bookmark(bookmark);
}

void StoreAccount::MarkDroppedFromMemory(const v1::Part& part, double wall_time) {
  log_.Add(StoreLog::Event::kDroppedFromMemory, PartTally::Of(part.end_time()));
  if (pushed_from_memory_.erase(part.sequence()) == 0)
    Lose(PartTally::Of(part.end_time()), wall_time);
}

bool StoreAccount::MarkDamaged(const DamagedRow& row, double wall_time) {
  if (!damaged_.emplace(row.key, row.end_time).second) return false;
  log_.Add(StoreLog::Event::kDamaged, PartTally::Of(row.end_time));
  const auto [kind, id] = row.key;
  if (kind == DamagedRow::Kind::kPart && id > Bookmark::Parse(state_.pushed_bookmark()).part.id)
    Lose(PartTally::Of(row.end_time), wall_time);
  return true;
}

store::NodeState StoreAccount::StateAfter(const Pruned& pruned, double wall_time) const {
  store::NodeState state = state_;
  AddLoss(pruned.unpushed, wall_time, state);
  return state;
}

void StoreAccount::MarkCommitted(const Pruned& pruned, const StoreExtent& extent,
                                 double wall_time) {
  extent_ = extent;
  log_.Add(StoreLog::Event::kDeletedForAge, pruned.for_age);
  log_.Add(StoreLog::Event::kDeletedForRoom, pruned.for_room);
  Lose(pruned.unpushed, wall_time);
  if (pruned.swept_time > 0)
    std::erase_if(damaged_, [&pruned](const auto& row) { return row.second <= pruned.swept_time; });
}

void StoreAccount::MarkDatabaseLost(double wall_time) {
  Lose({UnpushedOnDisk(), extent_.first_end_time, extent_.last_end_time}, wall_time);
  extent_ = {};
  damaged_.clear();
  state_.clear_pushed_bookmark();
}

uint64_t StoreAccount::UnpushedOnDisk() const {
  const std::optional<Bookmark> position = pushed();
  if (!position || extent_.last_id == 0) return 0;
  return Excess(extent_.last_id, std::max(position->part.id, extent_.first_id - 1));
}

void StoreAccount::Describe(double wall_time, StoreStatus& status) const {
  status.feeds_archive = feeds_archive_;
  status.bytes = extent_.bytes;
  status.unpushed_parts = UnpushedOnDisk();
  status.lost_parts = state_.lost_parts();
  status.recently_lost = LostSince(state_, wall_time - StoreStatus::kRecentSeconds);
  status.damaged_records = damaged_.size();
  const double fullness =
      static_cast<double>(extent_.bytes) / static_cast<double>(DatabaseBytes(status.max_bytes));
  if (extent_.last_id > 0 && fullness >= 0.25)
    status.room_seconds = std::max(0.0, wall_time - extent_.first_end_time) / fullness;
}

}  // namespace jobtop
