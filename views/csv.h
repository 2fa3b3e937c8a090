// CSV that is safe to open in a spreadsheet.
#pragma once

#include <string>

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "model/report/report.h"

namespace jobtop {

class CsvRow {
 public:
  // Text that could be taken for a formula gets an apostrophe before it.
  CsvRow& Text(absl::string_view text);

  // An unknown figure leaves its cell empty.
  CsvRow& Number(std::optional<double> number);

  // With its newline.
  std::string Finish() const;

 private:
  std::vector<std::string> cells_;
};

// One row for each run.
std::string SummaryCsv(const JobReport& report);

}  // namespace jobtop
