#include "accounting/files.h"

#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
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
          if (IsNew(record)) sink(record, describe);
        }) {
    for (const bool is_table : {false, true}) {
      for (const AccountingFormat& format : formats) {
        if ((format.check_columns != nullptr) == is_table)
          readers_.push_back(format.make_reader(files.table, sink_));
      }
    }
  }

  absl::StatusOr<std::vector<std::string>> Run(const std::vector<Input>& inputs) {
    for (const Input& input : inputs) all_bytes_ += input.bytes;
    for (const Input& input : inputs) {
      name_ = input.path == "-" ? "standard input" : input.path;
      const absl::Status status = ReadFile(input.path);
      if (!status.ok() && (input.was_named || strict_ || !absl::IsFailedPrecondition(status)))
        return status;
      if (!status.ok()) Warn(absl::StrCat("skipped: ", status.message()));
      done_bytes_ += input.bytes;
    }
    for (const std::unique_ptr<FormatReader>& reader : readers_) reader->Finish();
    if (problems_ > kMostWarnings)
      warnings_.push_back(
          absl::StrCat(problems_ - kMostWarnings, " more lines or files were skipped"));
    return warnings_;
  }

 private:
  // Returns false for a run that has been read before, from this file or another.
  bool IsNew(const JobRecord& record) {
    const std::tuple key(
        record.id_without_server.empty() ? record.job_id : record.id_without_server, record.user,
        static_cast<int64_t>(record.start_time > 0 ? record.start_time : record.end_time));
    return seen_.insert(absl::Hash<std::remove_const_t<decltype(key)>>()(key)).second;
  }

  void Warn(std::string text) {
    if (++problems_ <= kMostWarnings) warnings_.push_back(std::move(text));
  }

  absl::Status Skip(uint64_t line, const absl::Status& why) {
    if (why.ok()) return why;
    const std::string text = absl::StrCat(name_, ", line ", line, ": ", why.message());
    if (strict_) return absl::DataLossError(text);
    Warn(text + "; skipped");
    return absl::OkStatus();
  }

  FormatReader* ReaderFor(absl::string_view line) const {
    const auto found =
        std::ranges::find_if(readers_, [line](const auto& reader) { return reader->Begins(line); });
    return found == readers_.end() ? nullptr : found->get();
  }

  absl::Status ReadFile(const std::string& path) {
    ASSIGN_OR_RETURN(const std::unique_ptr<LineReader> lines, LineReader::Open(path));
    FormatReader* reader = nullptr;
    // The number of each line before the first record, and whether that line can be a title.
    std::vector<std::pair<uint64_t, bool>> before;
    while (const std::optional<absl::string_view> next = lines->Next()) {
      const absl::string_view line = absl::StripAsciiWhitespace(*next).empty() ? "" : *next;
      if (line.empty() || (line[0] == '#' && !absl::StrContains(line, '|'))) continue;
      if (reader == nullptr && (reader = ReaderFor(line)) == nullptr) {
        before.emplace_back(lines->line_number(), CanBeTitle(line));
        if (before.size() > kMostLinesBeforeFormat) break;
        continue;
      }
      for (const auto& [number, is_title] : std::exchange(before, {})) {
        if (!is_title)
          RETURN_IF_ERROR(
              Skip(number, absl::DataLossError("the line is not an accounting record")));
      }
      const bool is_cut = lines->lacked_end() && reader->LooksCut(line);
      RETURN_IF_ERROR(Skip(lines->line_number(), is_cut
                                                     ? absl::DataLossError("the line is cut short")
                                                     : reader->Read(line)));
      if (++lines_ % 16384 == 0)
        progress_(all_bytes_ > 0 ? static_cast<double>(done_bytes_ + lines->bytes_read()) /
                                       static_cast<double>(all_bytes_)
                                 : 0,
                  lines_);
    }
    return EndOfFile(*lines, reader, before.empty());
  }

  absl::Status EndOfFile(const LineReader& lines, FormatReader* reader, bool was_empty) {
    if (reader != nullptr) RETURN_IF_ERROR(Skip(lines.line_number() + 1, reader->EndFile()));
    if (absl::IsDataLoss(lines.status())) return Skip(lines.line_number() + 1, lines.status());
    if (!lines.status().ok())
      return absl::UnavailableError(
          absl::StrCat("cannot read ", name_, ": ", lines.status().message()));
    if (reader != nullptr || was_empty) return absl::OkStatus();
    return absl::FailedPreconditionError(name_ + DescribeUnknownFormat(formats_));
  }

  const bool strict_;
  const std::vector<AccountingFormat>& formats_;
  const ReadProgress& progress_;
  const RecordSink sink_;
  std::vector<std::unique_ptr<FormatReader>> readers_;  // Readers are tried in this order.
  absl::flat_hash_set<size_t> seen_;
  std::string name_;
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
