// What a scheduler provides so that jobtop can read its accounting files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "accounting/job_record.h"
#include "accounting/line_reader.h"
#include "accounting/written_values.h"

namespace jobtop {

// Something that the user has to know about a file, such as a column that it lacks.
struct FileNote {
  std::string text;        // The text follows the file's name and a colon.
  bool is_damage = false;  // With --strict, damage is an error.
};

// Turns the lines of one format into job records. One reader gets all the files of its format,
// because a job's records can be in several. A reader gets blank lines and comments only within a
// record.
//
// An error with the code DataLoss says what was skipped, and reading goes on. FailedPrecondition
// says why the whole file cannot be read, and any other code why the user has to step in.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  // For a format that is not made of lines, reads the whole file if `lines.Peek()` shows that it is
  // in that format. Returns nothing, and takes nothing from `lines`, for any other file.
  virtual std::optional<absl::Status> ReadDocument(LineReader& /*lines*/) { return std::nullopt; }

  // Returns whether a file in this format can start with `line`. If so, Read gets that line and the
  // rest of the file.
  virtual bool Begins(absl::string_view line) = 0;

  virtual absl::Status Read(absl::string_view line) = 0;

  // Returns whether the next line may be the rest of a record.
  virtual bool IsWithinRecord() const { return false; }

  // Returns whether a file's last line, which has no line end, is only the start of a record. A
  // copy of a growing log can end so.
  virtual bool LooksCut(absl::string_view /*line*/) const { return false; }

  // Called after the last line of each file.
  virtual absl::Status EndFile() { return absl::OkStatus(); }

  // Called after EndFile.
  virtual std::vector<FileNote> NotesOnFile() const { return {}; }

  // Returns whether the reader holds records that Finish will pass on.
  virtual bool HoldsRecords() const { return false; }

  // Called after the last file.
  virtual void Finish() {}
};

// The things that a command may need to know of each job, and that a table may have no column for.
enum class RecordField {
  kUser,
  kGroup,
  kAccount,
  kQueue,
  kName,
  kPrograms,
  kHosts,
  kState,
  kDates,
  kWallTime,
  kCpus,
  kCpuTime,
};

// How to read a file that is a table.
struct TableLayout {
  // These three are what the user said. If one is not given, the file has to show it.
  std::vector<std::string> columns;
  std::string delimiter;
  DateOrder date_order = DateOrder::kUnknown;

  // The reader names the columns that a file lacks for these.
  std::vector<RecordField> needed;
};

// One scheduler's kind of accounting file.
struct AccountingFormat {
  using ReaderMaker = std::unique_ptr<FormatReader> (*)(const TableLayout& layout,
                                                        const RecordSink& sink);

  // One for each form that the files can have, in the order in which to try them. The list is empty
  // if jobtop cannot read the scheduler's files. The arguments outlive the reader.
  std::vector<ReaderMaker> make_readers;

  // These three go into the error for a file in no known format. Each may be empty.
  std::vector<std::string> log_writers;  // The products whose logs it reads, such as "Torque".
  std::vector<std::string> commands;     // The commands whose output it reads, such as "qacct -j".
  std::string hint;                      // What to do if the file is in this format after all.

  // Only a format that is a table of named columns has this function, which checks the names that
  // the user gave. Such a format is tried last, since with --columns it accepts almost any line.
  absl::Status (*check_columns)(const std::vector<std::string>& columns) = nullptr;
};

}  // namespace jobtop
