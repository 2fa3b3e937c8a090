// Finding the cells in the text of a row of sacct's output.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "schedulers/slurm/sacct_row.h"

namespace jobtop {

// Whether hardly any free text would pass for a cell of this kind.
inline bool IsFirm(CellKind kind) {
  return kind != CellKind::kFreeText && kind != CellKind::kWord && kind != CellKind::kUnknown;
}

// The columns of a table, in order.
class SacctHeader {
 public:
  // A column that comes twice is read only the first time.
  void Add(SacctHeading heading);

  const std::vector<SacctHeading>& headings() const { return headings_; }
  const SacctColumnSet& columns() const { return columns_; }

  // The index of the column that gives a row's id, or the number of columns if there is none.
  size_t FindId() const;
  bool has_id() const { return FindId() < headings_.size(); }

  // Whether enough of the names are sacct's for the line to be a header.
  bool IsOfSacct() const;

  // Whether a column of ids, times or the like comes before the first free text, or after the last
  // one. Only such a column shows that a line is the start, or the end, of a row.
  bool HasFirmStart() const;
  bool HasFirmEnd() const;

 private:
  std::vector<SacctHeading> headings_;
  SacctColumnSet columns_;
};

// Cuts texts into the cells of one table.
class RowCutter {
 public:
  enum class Fit {
    kWhole,
    kDoubtful,    // The row has an id and all its cells, but some do not suit their columns.
    kUnfinished,  // The text starts as a row does, and may go on in the next line.
    kNone,
  };

  virtual ~RowCutter() = default;

  // If the result is kWhole or kDoubtful, row() has the cells until the next call, and for as long
  // as `text` lasts.
  virtual Fit Cut(absl::string_view text) = 0;

  // Says why the latest text is not a row, as in "has 3 fields, not 9".
  virtual std::string Problem() const = 0;

  // Whether some cells of the latest row were left empty, because a delimiter in a neighbouring
  // column made it impossible to tell which text is theirs.
  virtual bool is_unclear() const { return false; }

  // Whether the latest text has an id, a time or the like before its first free text. The rest of
  // an earlier row's text hardly ever does.
  virtual bool starts_firmly() const { return true; }

  const SacctRow& row() const { return row_; }

 protected:
  SacctRow& mutable_row() { return row_; }

 private:
  SacctRow row_;
};

}  // namespace jobtop
