// The values in sacct's cells.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "accounting/format_reader.h"
#include "jobtop/v1/run.pb.h"
#include "schedulers/slurm/sacct_row.h"

namespace jobtop {

// Whether a column of this kind can hold `cell`.
bool FitsKind(CellKind kind, absl::string_view cell);

// Returns the first word of a state as Slurm spells it, such as "OUT_OF_MEMORY" for "OUT_OF_ME+".
// The result is empty for a word that is no state.
absl::string_view SacctStateWord(absl::string_view cell);

// Reads the figures of rows, and remembers which ones it could not read. Each function returns
// nothing for a cell that is empty, that says "Unknown" or the like, or that cannot be read.
class SacctValues {
 public:
  void set_date_order(DateOrder order) { date_order_ = order; }
  DateOrder date_order() const { return date_order_; }

  std::optional<double> Seconds(const SacctRow& row, Sacct column);
  std::optional<uint64_t> Count(const SacctRow& row, Sacct column);
  std::optional<uint64_t> Bytes(const SacctRow& row, Sacct column);

  // A day without its time counts only as an end, since it would spoil any wait or wall time.
  std::optional<double> Time(const SacctRow& row, Sacct column);

  // Counts a cell that cannot be used, unless it says that there is no value.
  void NoteUnread(const SacctRow& row, Sacct column);

  // The number of cells that have been counted so.
  uint64_t unread_count() const { return unread_count_; }

  // Says what could not be read.
  std::vector<FileNote> Notes() const;

 private:
  enum class Cause { kDamaged, kCutShort, kRelativeDate };
  struct Unread {
    uint64_t rows = 0;
    std::string first_id;
    std::string first_cell;
  };

  DateOrder date_order_ = DateOrder::kUnknown;
  std::map<std::pair<Cause, Sacct>, Unread> unread_;
  uint64_t unread_count_ = 0;
};

}  // namespace jobtop
