#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "views/line.h"

namespace jobtop {

// Text in aligned columns.
class Table {
 public:
  enum class Align { kLeft, kRight };

  struct Column {
    std::string title;
    Align align = Align::kLeft;
    bool optional = false;  // It is left out if all its cells are empty.
    int drop_order = 0;     // Above 0, it is left out if room is short; the highest first.
    size_t min_width = 0;   // The last column is cut to this before any is left out.
    bool sorted = false;
  };

  explicit Table(std::vector<Column> columns, size_t gap = 2);

  // One cell for each column. An empty cell is shown as "-".
  void AddRow(std::vector<Line> cells);

  // The titles and the rows, each cut to `width` columns.
  Lines Arrange(size_t width) const;
  std::string Render(size_t width) const { return PlainText(Arrange(width)); }

  // The width in which nothing is left out or cut.
  size_t FullWidth() const;

 private:
  // 0 for a column that is left out.
  std::vector<size_t> ColumnWidths(size_t width) const;

  std::vector<Column> columns_;
  size_t gap_;
  std::vector<std::vector<Line>> rows_;  // The titles come first.
};

}  // namespace jobtop
