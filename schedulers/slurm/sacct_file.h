#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "accounting/format_reader.h"
#include "schedulers/slurm/sacct_joiner.h"

namespace jobtop {

// Turns the rows of one file into job records, whatever the file's layout. Rows whose dates can be
// read in two ways are held back until a later row shows whether the day or the month comes first.
class SacctFile {
 public:
  // Both arguments must outlive the object.
  SacctFile(const TableLayout& layout, const RecordSink& sink);

  // Says which columns the rows from now on have, so that those which are needed can be named.
  // `cuts_names` is true for a layout that cuts long names short.
  void SetColumns(SacctColumnSet columns, bool cuts_names);

  // The row must have an id. These two fail if the order of day and month cannot be told.
  absl::Status Add(const SacctRow& row);
  absl::Status Finish();

  std::vector<FileNote> Notes() const;

 private:
  void LookForDateOrder(const SacctRow& row);
  absl::Status ReleaseHeldRows();
  void Emit(const SacctJob& job);

  const TableLayout& layout_;
  const RecordSink& sink_;
  const bool needs_programs_;
  SacctJoiner joiner_;
  std::vector<std::string> missing_columns_;
  std::vector<Sacct> cut_columns_;  // The names in these are needed, and may be cut short.

  std::vector<KeptSacctRow> held_rows_;
  std::string doubtful_date_;  // The first date that can be read in two ways.
  bool has_meridiem_ = false;
};

}  // namespace jobtop
