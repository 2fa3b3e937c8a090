// A reader for each format of accounting file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "accounting/job_record.h"

namespace jobtop {

// It reads all files of its format, since a job's records can be in several.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  // Whether a file in this format starts with this line, which Read then gets too.
  virtual bool Begins(absl::string_view line) = 0;

  // Lines are not blank. An error says why the line was skipped.
  virtual absl::Status Read(absl::string_view line) = 0;

  // For a last line without an end, which a copy of a growing log can have.
  virtual bool LooksCut(absl::string_view /*line*/) const { return false; }

  virtual absl::Status EndFile() { return absl::OkStatus(); }
  virtual void Finish() {}
};

// How to read sacct's output. Each is empty to go by the header.
struct SacctLayout {
  std::vector<std::string> columns;
  std::string delimiter;
};

// `sink` must outlive the reader.
std::unique_ptr<FormatReader> MakePbsReader(const RecordSink& sink);
std::unique_ptr<FormatReader> MakeGeReader(const RecordSink& sink);
std::unique_ptr<FormatReader> MakeLsfReader(const RecordSink& sink);
std::unique_ptr<FormatReader> MakeSacctReader(SacctLayout layout, const RecordSink& sink);

}  // namespace jobtop
