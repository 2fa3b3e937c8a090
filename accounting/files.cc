#include "accounting/files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "accounting/job_numbering.h"
#include "accounting/line_reader.h"
#include "common/alternatives.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostLinesBeforeFormat = 50;
constexpr size_t kMostWarnings = 20;

struct Input {
  std::string path;
  uint64_t bytes = 0;
  // False for a file that was found in a folder, which may hold other things too.
  bool was_named = true;
};

absl::StatusOr<std::vector<Input>> ListInputs(const std::vector<std::string>& paths) {
  std::vector<Input> inputs;
  for (const std::string& path : paths) {
    std::error_code error;
    const auto size_of = [](const fs::path& file) {
      std::error_code unknown;
      const uint64_t bytes = fs::file_size(file, unknown);
      return unknown ? 0 : bytes;
    };
    if (path == "-" || !fs::is_directory(path, error)) {
      inputs.push_back({.path = path, .bytes = size_of(path)});
      continue;
    }
    const auto first = static_cast<ptrdiff_t>(inputs.size());
    for (fs::recursive_directory_iterator each(path, error), end; !error && each != end;
         each.increment(error)) {
      std::error_code unknown;
      if (each->is_regular_file(unknown) && !each->path().filename().string().starts_with('.'))
        inputs.push_back(
            {.path = each->path(), .bytes = size_of(each->path()), .was_named = false});
    }
    if (error)
      return absl::UnavailableError(absl::StrCat("cannot read ", path, ": ", error.message()));
    std::sort(inputs.begin() + first, inputs.end(),
              [](const Input& a, const Input& b) { return a.path < b.path; });
  }
  return inputs;
}

// Returns whether a line before the first record may be a title, which is skipped without a
// warning. A spreadsheet pads a title with delimiters.
bool CanBeTitle(absl::string_view line) {
  line = line.substr(0, line.find_last_not_of(";,\t") + 1);
  return line.size() < 120 && !absl::StrContains(line, ';');
}

// Returns the rest of a sentence that starts with the name of a file in none of the formats.
std::string DescribeUnknownFormat(const std::vector<AccountingFormat>& formats) {
  std::vector<std::string> writers;
  std::vector<std::string> commands;
  std::string hints;
  for (const AccountingFormat& format : formats) {
    writers.insert(writers.end(), format.log_writers.begin(), format.log_writers.end());
    for (const std::string& command : format.commands) commands.push_back("'" + command + "'");
    if (!format.hint.empty()) absl::StrAppend(&hints, "; ", format.hint);
  }
  return absl::StrCat(" is not an accounting file of ", JoinAlternatives(writers),
                      ", nor the output of ", JoinAlternatives(commands), hints);
}

// One reading of a list of files.
class AccountingPass {
 public:
  AccountingPass(const AccountingFiles& files, const std::vector<AccountingFormat>& formats,
                 const RecordSink& sink, const ReadProgress& progress)
      : strict_(files.strict),
        formats_(formats),
        progress_(progress),
        sink_([this, &sink](const JobRecord& record, const std::function<v1::Facts()>& describe) {
          file_.has_records = true;
          JobRecord numbered = record;
          numbered.job_number = numbering_.Number(record);
          if (numbered.job_number) sink(numbered, describe);
        }) {
    for (const bool is_table : {false, true}) {
      for (const AccountingFormat& format : formats) {
        if ((format.check_columns != nullptr) != is_table) continue;
        for (const auto make : format.make_readers) readers_.push_back(make(files.table, sink_));
      }
    }
  }

  absl::StatusOr<std::vector<std::string>> Run(const std::vector<Input>& inputs) {
    for (const Input& input : inputs) all_bytes_ += input.bytes;
    for (const Input& input : inputs) {
      file_ = {.name = input.path == "-" ? "standard input" : input.path};
      const absl::Status status = ReadFile(input.path);
      if (!status.ok() && (input.was_named || strict_ || !absl::IsFailedPrecondition(status)))
        return status;
      if (!status.ok()) Warn(absl::StrCat("skipped: ", status.message()));
      if (!status.ok()) refusal_.Update(status);
      numbering_.EndFile();
      done_bytes_ += input.bytes;
    }
    // One empty file among others is a quiet day. Nothing at all means that an export has failed.
    if (!has_read_a_file_) {
      RETURN_IF_ERROR(refusal_);
      return absl::FailedPreconditionError(absl::StrCat(
          inputs.size() == 1 ? file_.name + " is empty" : "there is no file that is not empty",
          "; check the command that wrote it"));
    }
    for (const std::unique_ptr<FormatReader>& reader : readers_) reader->Finish();
    if (problems_ > kMostWarnings)
      warnings_.push_back(absl::StrCat("there are ", problems_ - kMostWarnings, " more warnings"));
    return warnings_;
  }

 private:
  // What is known so far of the file that is being read.
  struct File {
    std::string name;
    FormatReader* reader = nullptr;
    // The number of each line before the first record, and whether that line can be a title.
    std::vector<std::pair<uint64_t, bool>> lines_before;
    std::string first_damage;
    bool has_records = false;
  };

  void Warn(std::string text) {
    if (++problems_ <= kMostWarnings) warnings_.push_back(std::move(text));
  }

  // Deals with what a reader returned for a line, and fails if the reading has to stop.
  absl::Status Check(uint64_t line, const absl::Status& status) {
    if (status.ok()) return status;
    if (!absl::IsDataLoss(status))
      return {status.code(), absl::StrCat(file_.name, ": ", status.message())};
    const std::string damage = absl::StrCat("line ", line, ": ", status.message());
    if (strict_) return absl::DataLossError(absl::StrCat(file_.name, ", ", damage));
    if (file_.first_damage.empty()) file_.first_damage = damage;
    Warn(absl::StrCat(file_.name, ", ", damage, "; skipped"));
    return absl::OkStatus();
  }

  // Looks for the file's format in a line that comes before its first record.
  absl::Status FindReader(absl::string_view line, uint64_t line_number) {
    const auto found =
        std::ranges::find_if(readers_, [line](const auto& reader) { return reader->Begins(line); });
    if (found == readers_.end()) {
      file_.lines_before.emplace_back(line_number, CanBeTitle(line));
      return absl::OkStatus();
    }
    file_.reader = found->get();
    for (const auto& [number, is_title] : file_.lines_before) {
      if (!is_title)
        RETURN_IF_ERROR(Check(number, absl::DataLossError("the line is not an accounting record")));
    }
    return absl::OkStatus();
  }

  absl::Status ReadLine(absl::string_view line, const LineReader& lines) {
    const bool is_filler = absl::StripAsciiWhitespace(line).empty() ||
                           (line[0] == '#' && !absl::StrContains(line, '|'));
    if (is_filler && (file_.reader == nullptr || !file_.reader->IsWithinRecord()))
      return absl::OkStatus();
    if (file_.reader == nullptr) RETURN_IF_ERROR(FindReader(line, lines.line_number()));
    if (file_.reader == nullptr) return absl::OkStatus();
    if (++lines_ % 16384 == 0)
      progress_(all_bytes_ > 0 ? static_cast<double>(done_bytes_ + lines.bytes_read()) /
                                     static_cast<double>(all_bytes_)
                               : 0,
                lines_);
    const bool is_cut = lines.lacked_end() && file_.reader->LooksCut(line);
    return Check(lines.line_number(),
                 is_cut ? absl::DataLossError("the line is cut short") : file_.reader->Read(line));
  }

  absl::Status ReadFile(const std::string& path) {
    ASSIGN_OR_RETURN(const std::unique_ptr<LineReader> lines, LineReader::Open(path));
    for (const std::unique_ptr<FormatReader>& reader : readers_) {
      const std::optional<absl::Status> status = reader->ReadDocument(*lines);
      if (!status) continue;
      file_.reader = reader.get();
      RETURN_IF_ERROR(Check(lines->line_number(), *status));
      return EndOfFile(*lines);
    }
    while (file_.lines_before.size() <= kMostLinesBeforeFormat) {
      const std::optional<absl::string_view> line = lines->Next();
      if (!line) break;
      RETURN_IF_ERROR(ReadLine(*line, *lines));
    }
    return EndOfFile(*lines);
  }

  absl::Status EndOfFile(const LineReader& lines) {
    FormatReader* const reader = file_.reader;
    if (reader != nullptr) RETURN_IF_ERROR(Check(lines.line_number() + 1, reader->EndFile()));
    if (!lines.status().ok() && !absl::IsDataLoss(lines.status()))
      return absl::UnavailableError(
          absl::StrCat("cannot read ", file_.name, ": ", lines.status().message()));
    RETURN_IF_ERROR(Check(lines.line_number() + 1, lines.status()));
    if (reader == nullptr && !file_.lines_before.empty())
      return absl::FailedPreconditionError(file_.name + DescribeUnknownFormat(formats_));
    if (!file_.first_damage.empty() && !file_.has_records &&
        (reader == nullptr || !reader->HoldsRecords()))
      return absl::FailedPreconditionError(absl::StrCat("no finished job could be read from ",
                                                        file_.name, "; see ", file_.first_damage));
    if (reader == nullptr) return absl::OkStatus();
    has_read_a_file_ = true;
    for (const FileNote& note : reader->NotesOnFile()) {
      const std::string text = absl::StrCat(file_.name, ": ", note.text);
      if (note.is_damage && strict_) return absl::DataLossError(text);
      Warn(text);
    }
    return absl::OkStatus();
  }

  const bool strict_;
  const std::vector<AccountingFormat>& formats_;
  const ReadProgress& progress_;
  const RecordSink sink_;
  std::vector<std::unique_ptr<FormatReader>> readers_;  // Readers are tried in this order.
  JobNumbering numbering_;
  File file_;
  bool has_read_a_file_ = false;
  absl::Status refusal_;  // Why the first of the files that were skipped could not be read.
  std::vector<std::string> warnings_;
  uint64_t problems_ = 0;
  uint64_t lines_ = 0;
  uint64_t all_bytes_ = 0;
  uint64_t done_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadAccounting(
    const AccountingFiles& files, const std::vector<AccountingFormat>& formats,
    const RecordSink& sink, const ReadProgress& progress) {
  ASSIGN_OR_RETURN(const std::vector<Input> inputs, ListInputs(files.paths));
  return AccountingPass(files, formats, sink, progress).Run(inputs);
}

}  // namespace jobtop
