// What a scheduler provides so that jobtop can read its accounting files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "accounting/job_record.h"

namespace jobtop {

// Turns the lines of one format into job records. One reader gets all the files of its format,
// because a job's records can be in several. A reader never gets a blank line or a comment.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  // Returns whether a file in this format can start with `line`. If so, Read gets that line and the
  // rest of the file.
  virtual bool Begins(absl::string_view line) = 0;

  // An error says why the line was skipped.
  virtual absl::Status Read(absl::string_view line) = 0;

  // Returns whether a file's last line, which has no line end, is only the start of a record. A
  // copy of a growing log can end so.
  virtual bool LooksCut(absl::string_view /*line*/) const { return false; }

  // Called after the last line of each file. An error says what was skipped there.
  virtual absl::Status EndFile() { return absl::OkStatus(); }

  // Called after the last file, to pass on the records that the reader still holds.
  virtual void Finish() {}
};

// What the user said with --columns and --delimiter. An empty member is taken from the header line.
struct TableLayout {
  std::vector<std::string> columns;
  std::string delimiter;
};

// One scheduler's kind of accounting file.
struct AccountingFormat {
  // Null if jobtop cannot read the scheduler's files. `sink` outlives the reader.
  std::unique_ptr<FormatReader> (*make_reader)(const TableLayout& layout,
                                               const RecordSink& sink) = nullptr;

  // These three go into the error for a file in no known format. Each may be empty.
  std::vector<std::string> log_writers;  // The products whose logs it reads, such as "Torque".
  std::vector<std::string> commands;     // The commands whose output it reads, such as "qacct -j".
  std::string hint;                      // What to do if the file is in this format after all.

  // Only a format that is a table of named columns has this function, which checks the names that
  // the user gave. Such a format is tried last, since with --columns it accepts almost any line.
  absl::Status (*check_columns)(const std::vector<std::string>& columns) = nullptr;
};

}  // namespace jobtop
