#include "schedulers/slurm/sacct_table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/slurm/sacct_delimited.h"
#include "schedulers/slurm/sacct_file.h"
#include "schedulers/slurm/sacct_fixed_width.h"

namespace jobtop {
namespace {

// Limits on a row that goes on over several lines, as a script in SubmitLine does.
constexpr size_t kMostLinesOfRow = 1000;
constexpr size_t kMostBytesOfRow = 256 * kKiB;

template <typename Names>
SacctHeader HeaderOf(const Names& names, size_t count) {
  SacctHeader header;
  for (size_t i = 0; i < count; ++i) header.Add(FindSacctHeading(names[i]));
  return header;
}

std::vector<std::string> WordsOfHeader(absl::string_view line) {
  return absl::StrSplit(line, ' ', absl::SkipEmpty());
}

class SacctTableReader final : public FormatReader {
 public:
  SacctTableReader(const TableLayout& layout, const RecordSink& sink)
      : layout_(layout), sink_(sink) {}

  bool Begins(absl::string_view line) override {
    file_.emplace(layout_, sink_);
    open_row_.clear();
    unclear_rows_ = 0;
    cutter_ = nullptr;
    is_at_header_ = TakeHeader(line);
    return is_at_header_ || TakeNamedColumns(line);
  }

  absl::Status Read(absl::string_view line) override {
    if (std::exchange(is_at_header_, false)) return CheckHeader();
    if (!awaits_dashes_.empty()) return ReadDashes(line);
    if (open_row_.empty()) return StartRow(line, cutter_->Cut(line));
    return ContinueRow(line);
  }

  bool IsWithinRecord() const override { return !open_row_.empty(); }

  absl::Status EndFile() override {
    absl::Status status = CloseRow();
    if (status.ok() || absl::IsDataLoss(status)) RETURN_IF_ERROR(file_->Finish());
    return status;
  }

  std::vector<FileNote> NotesOnFile() const override {
    std::vector<FileNote> notes = file_->Notes();
    if (const uint64_t rows = unclear_rows_ + (cutter_ ? cutter_->unclear_rows() : 0); rows > 0) {
      notes.push_back({absl::StrCat("in ", FormatCount(rows, "row"),
                                    ", a text has the delimiter in it, and the columns next to it "
                                    "cannot be told apart, so their values are unknown; give sacct "
                                    "another --delimiter"),
                       /*is_damage=*/true});
    }
    return notes;
  }

 private:
  using Fit = RowCutter::Fit;

  std::vector<std::string> Delimiters() const {
    if (!layout_.delimiter.empty()) return {layout_.delimiter};
    return {"|", "\t", ",", ";"};
  }

  void UseCutter(const SacctHeader& header, std::unique_ptr<RowCutter> cutter, bool cuts_names) {
    if (cutter_ != nullptr) unclear_rows_ += cutter_->unclear_rows();
    cutter_ = std::move(cutter);
    has_id_ = header.has_id();
    ends_with_free_text_ = header.headings().back().kind == CellKind::kFreeText;
    follows_row_ = false;
    file_->SetColumns(header.columns(), cuts_names);
  }

  // Starts a new table if `line` is a header. One file can hold several outputs.
  bool TakeHeader(absl::string_view line) {
    awaits_dashes_.clear();
    for (const std::string& delimiter : Delimiters()) {
      const CellSplitter splitter(delimiter, delimiter == "|" && absl::EndsWith(line, ","));
      CellSplitter of_header = splitter;
      const std::vector<absl::string_view>& names = of_header.Split(line);
      size_t count = names.size();
      while (count > 0 && absl::StripAsciiWhitespace(names[count - 1]).empty()) --count;
      SacctHeader header = HeaderOf(names, count);
      if (!header.IsOfSacct()) continue;
      if (layout_.columns.size() == count) header = HeaderOf(layout_.columns, count);
      UseCutter(header, std::make_unique<DelimitedCutter>(header, splitter, names.size() - count),
                /*cuts_names=*/false);
      return true;
    }
    const std::vector<std::string> words = WordsOfHeader(line);
    const SacctHeader header = HeaderOf(words, words.size());
    // A title can have such words too.
    if (!header.IsOfSacct() || header.columns().count() < 2 ||
        !std::ranges::all_of(line, [](char c) { return c == ' ' || absl::ascii_isalnum(c); }))
      return false;
    awaits_dashes_ = std::string(line);
    has_id_ = header.has_id();
    return true;
  }

  bool TakeNamedColumns(absl::string_view line) {
    if (layout_.columns.empty()) return false;
    for (const std::string& delimiter : Delimiters()) {
      if (!absl::StrContains(line, delimiter)) continue;
      const SacctHeader header = HeaderOf(layout_.columns, layout_.columns.size());
      UseCutter(
          header,
          std::make_unique<DelimitedCutter>(header, CellSplitter(delimiter, false), std::nullopt),
          /*cuts_names=*/false);
      return true;
    }
    return false;
  }

  absl::Status CheckHeader() const {
    if (has_id_) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "there is no column JobID, so jobs cannot be told from their steps; add it to sacct's "
        "--format");
  }

  absl::Status ReadDashes(absl::string_view line) {
    const std::vector<std::string> names = WordsOfHeader(std::exchange(awaits_dashes_, ""));
    const std::optional<ColumnWidths> layout = ParseDashes(line);
    if (!layout || layout->widths.size() != names.size())
      return absl::FailedPreconditionError(
          "the line of dashes under the header is missing or wrapped, so the columns' widths are "
          "unknown; save the output of 'sacct -P'");
    SacctHeader header;
    for (size_t i = 0; i < names.size(); ++i)
      header.Add(FindSacctHeading(names[i], /*may_be_cut=*/names[i].size() == layout->widths[i]));
    UseCutter(header, std::make_unique<FixedWidthCutter>(header, *layout), /*cuts_names=*/true);
    return CheckHeader();
  }

  absl::Status AddRow() {
    follows_row_ = true;
    return file_->Add(cutter_->row());
  }

  // `fit` is what the cutter has just made of the line.
  absl::Status StartRow(absl::string_view line, Fit fit) {
    if (fit == Fit::kWhole) return AddRow();
    const std::string problem = cutter_->Problem();
    if (line.find_first_not_of("|\t,; \"") == absl::string_view::npos) return absl::OkStatus();
    if (TakeHeader(line)) return CheckHeader();
    if (fit != Fit::kNone) {
      open_row_ = std::string(line);
      first_line_bytes_ = line.size();
      open_lines_ = 1;
      may_be_rest_ = follows_row_ && ends_with_free_text_ && !absl::ascii_isdigit(line[0]);
      return absl::OkStatus();
    }
    // This is the rest of a text in the last column, unless it is a row that was cut short.
    const bool may_be_row = absl::ascii_isdigit(line[0]) && line.find_first_of("|\t,;") < 32;
    if (follows_row_ && ends_with_free_text_ && !may_be_row) return absl::OkStatus();
    follows_row_ = false;
    return absl::DataLossError("the row " + problem);
  }

  absl::Status ContinueRow(absl::string_view line) {
    const Fit alone = cutter_->Cut(line);
    const size_t bytes = open_row_.size();
    if (alone != Fit::kWhole && ++open_lines_ <= kMostLinesOfRow && bytes <= kMostBytesOfRow) {
      absl::StrAppend(&open_row_, "\n", line);
      if (cutter_->Cut(open_row_) == Fit::kWhole) {
        absl::Status status = AddRow();
        open_row_.clear();
        return status;
      }
      const bool starts_row =
          alone == Fit::kDoubtful || (alone == Fit::kUnfinished && absl::ascii_isdigit(line[0])) ||
          absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(line), "JobID");
      if (!starts_row) return absl::OkStatus();
      open_row_.resize(bytes);
    }
    absl::Status closed = CloseRow();
    if (!closed.ok() && !absl::IsDataLoss(closed)) return closed;
    const absl::Status started = StartRow(line, cutter_->Cut(line));
    return started.ok() ? closed : started;
  }

  // Ends a row that no further line has made whole.
  absl::Status CloseRow() {
    if (open_row_.empty()) return absl::OkStatus();
    const std::string text = std::exchange(open_row_, "");
    const absl::string_view first_line = absl::string_view(text).substr(0, first_line_bytes_);
    if (cutter_->Cut(first_line) == Fit::kDoubtful) {
      RETURN_IF_ERROR(AddRow());
      if (ends_with_free_text_ ||
          text.find_first_not_of("\n|\t,; \"", first_line_bytes_) == std::string::npos)
        return absl::OkStatus();
      return absl::DataLossError("the text before this line is not a row");
    }
    if (may_be_rest_) return absl::OkStatus();
    follows_row_ = false;
    return absl::DataLossError("the row before this line " + cutter_->Problem());
  }

  const TableLayout& layout_;
  const RecordSink& sink_;
  std::optional<SacctFile> file_;
  uint64_t unclear_rows_ = 0;  // Those of the file's earlier tables.

  std::unique_ptr<RowCutter> cutter_;
  bool is_at_header_ = false;
  std::string awaits_dashes_;  // A header of fixed widths, until the next line has given them.
  bool has_id_ = false;
  bool ends_with_free_text_ = false;
  bool follows_row_ = false;  // The lines since the last whole row have had no error.

  std::string open_row_;  // The lines of a row that may go on.
  size_t first_line_bytes_ = 0;
  size_t open_lines_ = 0;
  bool may_be_rest_ = false;  // Those lines can also be the rest of the last row's last column.
};

}  // namespace

std::unique_ptr<FormatReader> MakeSacctTableReader(const TableLayout& layout,
                                                   const RecordSink& sink) {
  return std::make_unique<SacctTableReader>(layout, sink);
}

absl::Status CheckSacctColumns(const std::vector<std::string>& columns) {
  if (HeaderOf(columns, columns.size()).has_id()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--columns must include JobID; name all of sacct's columns in order, as in JobID,User,State");
}

}  // namespace jobtop
