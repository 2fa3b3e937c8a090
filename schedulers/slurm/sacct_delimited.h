// The rows of `sacct -P` and `sacct -p`, also after a spreadsheet has opened and saved them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "schedulers/slurm/sacct_cutter.h"

namespace jobtop {

// Splits lines at a delimiter. sacct quotes nothing, so quotes count only where a spreadsheet would
// put them: around a whole cell.
class CellSplitter {
 public:
  // With `has_comma_padding`, commas at the end of a line are dropped. A spreadsheet that splits at
  // commas, and not at bars, adds those.
  CellSplitter(std::string delimiter, bool has_comma_padding)
      : delimiter_(std::move(delimiter)), has_comma_padding_(has_comma_padding) {}

  // The cells are valid until the next call, and for as long as `line` lasts.
  const std::vector<absl::string_view>& Split(absl::string_view line);

  const std::vector<absl::string_view>& cells() const { return cells_; }

  // Whether the latest line has a cell whose quote is never closed.
  bool has_open_quote() const { return has_open_quote_; }
  const std::string& delimiter() const { return delimiter_; }

 private:
  void SplitPlain(absl::string_view line);
  void SplitQuoted(absl::string_view line);

  const std::string delimiter_;
  const bool has_comma_padding_;
  std::vector<absl::string_view> cells_;
  std::deque<std::string> unquoted_;
  bool has_open_quote_ = false;
};

class DelimitedCutter final : public RowCutter {
 public:
  // `padding` is the number of empty cells that follow the last column, if a header has shown it.
  DelimitedCutter(const SacctHeader& header, CellSplitter splitter, std::optional<size_t> padding);

  Fit Cut(absl::string_view text) override;
  std::string Problem() const override;
  bool is_unclear() const override { return is_unclear_; }
  bool starts_firmly() const override;

 private:
  using Cells = std::vector<absl::string_view>;
  // The index of each column's first cell, and then the number of cells that the columns take.
  using Placement = std::vector<size_t>;

  bool LooksRight(const Cells& cells) const;
  bool Fits(const Cells& cells, size_t first, size_t end, size_t shift) const;
  std::optional<Placement> Place(const Cells& cells, size_t surplus, bool is_early) const;
  size_t CountLooseEnds(const Cells& cells, const Placement& placement) const;
  bool SpreadSurplus(const Cells& cells, size_t surplus);
  bool SpreadAroundPadding(const Cells& cells, size_t extra, size_t blanks);
  std::optional<size_t> FindShift(const Cells& cells, std::pair<size_t, size_t> columns,
                                  std::pair<size_t, size_t> shifts, bool is_between_texts) const;
  void TakeInOrder(const Cells& cells);
  absl::string_view Joined(const Cells& cells, const Placement& placement, size_t index);

  const std::vector<SacctHeading> headings_;
  const size_t id_index_;
  std::vector<size_t> free_indices_;  // Those of the columns of free text.
  CellSplitter splitter_;
  std::optional<size_t> padding_;
  std::deque<std::string> joined_;
  bool is_unclear_ = false;
};

}  // namespace jobtop
