// The rows of sacct's default layout, in which each column has a width.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedulers/slurm/sacct_cutter.h"

namespace jobtop {

// Where the columns are, as the line of dashes under the header shows.
struct ColumnWidths {
  size_t indent = 0;
  std::vector<size_t> widths;
};

// Returns nothing unless the line has only dashes and single spaces between them.
std::optional<ColumnWidths> ParseDashes(absl::string_view line);

class FixedWidthCutter final : public RowCutter {
 public:
  // There must be a width for each of the header's columns.
  FixedWidthCutter(const SacctHeader& header, ColumnWidths layout)
      : headings_(header.headings()), id_index_(header.FindId()), layout_(std::move(layout)) {}

  Fit Cut(absl::string_view text) override;
  std::string Problem() const override { return "does not line up with the header"; }

 private:
  Fit CutBy(absl::string_view text, bool counts_characters);

  const std::vector<SacctHeading> headings_;
  const size_t id_index_;
  const ColumnWidths layout_;
};

}  // namespace jobtop
