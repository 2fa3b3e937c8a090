#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "daemon/records/part_tables.h"
#include "daemon/records/pruning.h"
#include "daemon/records/store_log.h"
#include "daemon/records/store_status.h"
#include "jobtop/store/node_state.pb.h"

namespace jobtop {

// Accounts for the records of a node's store: which of them the archive has, and which have been
// deleted, damaged or lost. It tells the log of each, and does no I/O. Not thread-safe.
class StoreAccount {
 public:
  // `log` must outlive the account.
  explicit StoreAccount(StoreLog& log) : log_(log) {}

  // Carries on from what earlier daemons left, and gives the store an id if it has none.
  void Resume(store::NodeState state, const DamagedRows& known_damage);

  // Without an archive no record waits to be pushed, and so none is counted as lost.
  void set_feeds_archive(bool feeds_archive) { feeds_archive_ = feeds_archive; }

  // The archive's position, or nothing if there is no archive.
  std::optional<Bookmark> pushed() const;
  const std::string& store_id() const { return state_.store_id(); }
  void AddLossesTo(v1::PushRequest& push) const { AddLossesToPush(state_, push); }

  // Notes that the archive has taken `push`, and now stands at `bookmark`.
  void MarkPushed(const v1::PushRequest& push, const std::string& bookmark, double wall_time);

  // These follow a closed part that is only in memory. The last two end its stay there.
  void MarkPushedFromMemory(const v1::Part& part) { pushed_from_memory_.insert(part.sequence()); }
  void MarkWritten(const v1::Part& part) { pushed_from_memory_.erase(part.sequence()); }
  void MarkDroppedFromMemory(const v1::Part& part, double wall_time);

  // Returns whether the damage is new.
  bool MarkDamaged(const DamagedRow& row, double wall_time);

  // The state to store in the transaction that pruned, and what to call once that is committed.
  store::NodeState StateAfter(const Pruned& pruned, double wall_time) const;
  void MarkCommitted(const Pruned& pruned, const StoreExtent& extent, double wall_time);

  // Notes that the database is gone, with all its records.
  void MarkDatabaseLost(double wall_time);

  // Fills in the figures that the account knows. `status.max_bytes` must be set.
  void Describe(double wall_time, StoreStatus& status) const;

 private:
  uint64_t UnpushedOnDisk() const;
  void Lose(const PartTally& parts, double wall_time);

  StoreLog& log_;
  bool feeds_archive_ = false;
  store::NodeState state_;
  StoreExtent extent_;                         // As of the last write.
  std::set<uint64_t> pushed_from_memory_;      // Sequence numbers.
  std::map<DamagedRow::Key, double> damaged_;  // With each row's end time.
};

}  // namespace jobtop
