#include "views/table.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace jobtop {

Table::Table(std::vector<Column> columns, size_t gap)
    : columns_(std::move(columns)), gap_(gap), rows_(1) {
  for (const Column& column : columns_)
    rows_[0].emplace_back(column.title, column.sorted ? Style::kSortedBar : Style::kPlain);
}

void Table::AddRow(std::vector<Line> cells) { rows_.push_back(std::move(cells)); }

std::vector<size_t> Table::ColumnWidths(size_t width) const {
  std::vector<size_t> widths(columns_.size());
  std::vector<size_t> droppable;
  size_t needed = 0;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const auto is_blank = [c](const std::vector<Line>& row) {
      return row[c].Text().find_first_not_of(' ') == std::string::npos;
    };
    if (columns_[c].optional && std::all_of(rows_.begin() + 1, rows_.end(), is_blank)) continue;
    widths[c] = std::max<size_t>(columns_[c].min_width, 1);
    for (const auto& row : rows_) widths[c] = std::max(widths[c], row[c].width());
    needed += c + 1 < columns_.size() ? widths[c] + gap_ : columns_[c].min_width;
    if (columns_[c].drop_order > 0 && !columns_[c].sorted) droppable.push_back(c);
  }
  std::ranges::stable_sort(droppable, std::greater(),
                           [this](size_t c) { return columns_[c].drop_order; });
  // Columns with the same drop_order are left out together.
  int dropped_order = 0;
  for (const size_t c : droppable) {
    if (needed <= width && columns_[c].drop_order != dropped_order) break;
    dropped_order = columns_[c].drop_order;
    needed -= std::exchange(widths[c], 0) + gap_;
  }
  return widths;
}

size_t Table::FullWidth() const {
  size_t width = 0;
  for (const size_t column : ColumnWidths(SIZE_MAX)) width += column > 0 ? column + gap_ : 0;
  return width - gap_;
}

Lines Table::Arrange(size_t width) const {
  const std::vector<size_t> widths = ColumnWidths(width);
  Lines lines;
  for (const std::vector<Line>& row : rows_) {
    Line& line = lines.emplace_back();
    size_t start = 0;
    for (size_t c = 0; c < columns_.size(); ++c) {
      if (widths[c] == 0) continue;
      const Line cell = row[c].width() == 0 ? Line("-", Style::kDim) : row[c];
      line.PadTo(columns_[c].align == Align::kLeft ? start : start + widths[c] - cell.width())
          .Append(cell);
      start += widths[c] + gap_;
    }
    line.CutTo(width);
  }
  return lines;
}

}  // namespace jobtop
