// CSV that is safe to open in a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "model/report/report.h"
#include "views/text_sink.h"

namespace jobtop {

// Builds one row, cell by cell.
class CsvRow {
 public:
  // Adds a cell of text. Text that a spreadsheet could take for a formula gets an apostrophe first.
  CsvRow& Text(absl::string_view text);

  // Adds a number. An unknown figure leaves its cell empty.
  CsvRow& Number(std::optional<double> number);

  // Returns the row, with its newline.
  std::string Finish() const;

 private:
  std::vector<std::string> cells_;
};

// A header, and then one row for each run.
void WriteSummaryCsv(const AssessedRunReader& runs, const TextSink& out);

// The same for a list of jobs, which has times and nodes in place of advice.
void WriteJobListCsv(const AssessedRunReader& runs, const TextSink& out);

}  // namespace jobtop
