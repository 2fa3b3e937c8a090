#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "views/line.h"
#include "views/text_sink.h"

namespace jobtop {

// Lays out text in aligned columns.
class Table {
 public:
  enum class Align { kLeft, kRight };

  struct Column {
    std::string title;
    Align align = Align::kLeft;
    bool optional = false;  // An optional column is left out if all its cells are blank.
    // If room is short, columns are left out from the highest drop_order down. 0 means never.
    int drop_order = 0;
    size_t min_width = 0;  // The last column is cut to this width before any column is left out.
    // A sorted column's title is highlighted, and the column is never dropped.
    bool sorted = false;
  };

  explicit Table(std::vector<Column> columns, size_t gap = 2);

  // `cells` must have one entry for each column. An empty cell is shown as "-".
  void AddRow(std::vector<Line> cells);

  // Returns the line of titles and then the rows, each cut to `width` columns.
  Lines Arrange(size_t width) const;
  std::string Render(size_t width) const { return PlainText(Arrange(width)); }

  // Writes what Render would return after `count` more rows had been added, but holds only one of
  // those rows at a time. `row` is called twice for each index.
  void Write(size_t count, const std::function<std::vector<Line>(size_t)>& row, size_t width,
             const TextSink& out) &&;

  // The width in which nothing is left out or cut.
  size_t FullWidth() const;

 private:
  // What the rows so far need of a column.
  struct Extent {
    size_t width = 0;
    bool is_blank = true;
  };

  void Measure(const std::vector<Line>& cells);
  Line ArrangeRow(const std::vector<Line>& cells, const std::vector<size_t>& widths,
                  size_t width) const;

  // A column that is left out gets the width 0.
  std::vector<size_t> ColumnWidths(size_t width) const;

  std::vector<Column> columns_;
  size_t gap_;
  std::vector<Extent> extents_;
  std::vector<std::vector<Line>> rows_;  // The first row holds the titles.
};

}  // namespace jobtop
