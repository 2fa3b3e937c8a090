#include "views/table.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace jobtop {

Table::Table(std::vector<Column> columns, size_t gap)
    : columns_(std::move(columns)), gap_(gap), rows_(1) {
  for (const Column& column : columns_) {
    rows_[0].emplace_back(column.title, column.sorted ? Style::kSortedBar : Style::kPlain);
    extents_.push_back({.width = rows_[0].back().width()});
  }
}

void Table::Measure(const std::vector<Line>& cells) {
  for (size_t c = 0; c < columns_.size(); ++c) {
    Extent& extent = extents_[c];
    extent.width = std::max(extent.width, cells[c].width());
    extent.is_blank =
        extent.is_blank && cells[c].Text().find_first_not_of(' ') == std::string::npos;
  }
}

void Table::AddRow(std::vector<Line> cells) {
  Measure(cells);
  rows_.push_back(std::move(cells));
}

std::vector<size_t> Table::ColumnWidths(size_t width) const {
  std::vector<size_t> widths(columns_.size());
  std::vector<size_t> droppable;
  size_t needed = 0;
  for (size_t c = 0; c < columns_.size(); ++c) {
    if (columns_[c].optional && extents_[c].is_blank) continue;
    widths[c] = std::max({columns_[c].min_width, extents_[c].width, size_t{1}});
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

Line Table::ArrangeRow(const std::vector<Line>& cells, const std::vector<size_t>& widths,
                       size_t width) const {
  Line line;
  size_t start = 0;
  for (size_t c = 0; c < columns_.size(); ++c) {
    if (widths[c] == 0) continue;
    const Line cell = cells[c].width() == 0 ? Line("-", Style::kDim) : cells[c];
    line.PadTo(columns_[c].align == Align::kLeft ? start : start + widths[c] - cell.width())
        .Append(cell);
    start += widths[c] + gap_;
  }
  line.CutTo(width);
  return line;
}

Lines Table::Arrange(size_t width) const {
  const std::vector<size_t> widths = ColumnWidths(width);
  Lines lines;
  for (const std::vector<Line>& row : rows_) lines.push_back(ArrangeRow(row, widths, width));
  return lines;
}

void Table::Write(size_t count, const std::function<std::vector<Line>(size_t)>& row, size_t width,
                  const TextSink& out) && {
  for (size_t index = 0; index < count; ++index) Measure(row(index));
  out(Render(width));
  const std::vector<size_t> widths = ColumnWidths(width);
  for (size_t index = 0; index < count; ++index)
    out(PlainText({ArrangeRow(row(index), widths, width)}));
}

}  // namespace jobtop
