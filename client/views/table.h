#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace jobtop {

// Text in aligned columns. Cells may hold any bytes, and are escaped here.
class Table {
 public:
  enum class Align { kLeft, kRight };

  struct Column {
    std::string title;
    Align align = Align::kLeft;
    bool optional = false;  // It is left out if all its cells are empty.
  };

  explicit Table(std::vector<Column> columns);

  // One cell for each column. An empty cell is shown as "-".
  void AddRow(const std::vector<std::string>& cells);

  // The titles and the rows, each cut to `width` columns and ended by a newline.
  std::string Render(size_t width) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> lines_;  // The titles come first.
};

}  // namespace jobtop
