// The columns of a usage report as text.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "views/usage_figures.h"

namespace jobtop {

struct UsageColumn {
  std::string title;
  std::string legend;  // Empty if the title says enough.
  bool is_text = false;
  std::function<std::string(size_t row)> cell;  // An unknown figure gives "".
};

// Cells are made only when they are wanted, since there can be a row for each job.
struct UsageTable {
  size_t rows = 0;
  std::vector<UsageColumn> columns;
};

// The table refers to `usage`, which must outlive it.
UsageTable TableOfUsage(const ShownUsage& usage);

}  // namespace jobtop
