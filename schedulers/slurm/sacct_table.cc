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

bool IsBlankRow(absl::string_view text) {
  return text.find_first_not_of("\n|\t,; \"") == absl::string_view::npos;
}

bool HasDelimiter(absl::string_view text) {
  return text.find_first_of("|\t,;") != absl::string_view::npos;
}

// The lines of a row that may go on.
struct OpenRow {
  std::string text;
  size_t lines = 1;
  size_t row_bytes = 0;      // This much of the text has all of a row's cells.
  size_t other_start = 0;    // The latest line that could also be the start of a row.
  bool is_whole = false;     // Those cells suit their columns.
  bool may_be_rest = false;  // The text can also be the rest of the last row's last column.
};

class SacctTableReader final : public FormatReader {
 public:
  SacctTableReader(const TableLayout& layout, const RecordSink& sink)
      : layout_(layout), sink_(sink) {}

  bool Begins(absl::string_view line) override {
    file_.emplace(layout_, sink_);
    open_ = {};
    unclear_rows_ = 0;
    cutter_ = nullptr;
    is_at_header_ = TakeHeader(line);
    return is_at_header_ || TakeNamedColumns(line);
  }

  absl::Status Read(absl::string_view line) override {
    if (std::exchange(is_at_header_, false)) return CheckHeader();
    if (!awaits_dashes_.empty()) return ReadDashes(line);
    if (open_.text.empty()) return StartRow(line, cutter_->Cut(line));
    return ContinueRow(line);
  }

  bool IsWithinRecord() const override { return !open_.text.empty(); }

  absl::Status EndFile() override {
    absl::Status status = CloseRow();
    if (status.ok() || absl::IsDataLoss(status)) RETURN_IF_ERROR(file_->Finish());
    return status;
  }

  std::vector<FileNote> NotesOnFile() const override {
    std::vector<FileNote> notes = file_->Notes();
    if (unclear_rows_ > 0) {
      notes.push_back({absl::StrCat("in ", FormatCount(unclear_rows_, "row"),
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
    cutter_ = std::move(cutter);
    has_id_ = header.has_id();
    ends_with_free_text_ = header.headings().back().kind == CellKind::kFreeText;
    has_firm_start_ = header.HasFirmStart();
    waits_after_rows_ = !cuts_names && !ends_with_free_text_ && !header.HasFirmEnd();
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
    unclear_rows_ += cutter_->is_unclear() ? 1 : 0;
    return file_->Add(cutter_->row());
  }

  // `fit` is what the cutter has just made of the line.
  absl::Status StartRow(absl::string_view line, Fit fit) {
    if (fit == Fit::kWhole && !waits_after_rows_) return AddRow();
    if (IsBlankRow(line)) return absl::OkStatus();
    const bool may_be_row = absl::ascii_isdigit(line[0]) && HasDelimiter(line.substr(0, 32));
    const bool may_be_rest = follows_row_ && ends_with_free_text_ && !may_be_row;
    const std::string problem = fit == Fit::kNone ? cutter_->Problem() : "";
    if (fit != Fit::kWhole && TakeHeader(line)) return CheckHeader();
    if (fit != Fit::kNone) {
      open_ = {.text = std::string(line),
               .row_bytes = fit == Fit::kUnfinished ? 0 : line.size(),
               .is_whole = fit == Fit::kWhole,
               .may_be_rest = may_be_rest};
      return absl::OkStatus();
    }
    if (may_be_rest) return absl::OkStatus();
    follows_row_ = false;
    return absl::DataLossError("the row " + problem);
  }

  // What a line can be, when it follows a row that may go on.
  struct LineRoles {
    bool may_join = false;
    bool may_start_row = false;
    bool starts_row = false;  // It does so unless it makes the open row whole.
  };

  LineRoles RolesOf(absl::string_view line) {
    const Fit alone = cutter_->Cut(line);
    const bool is_firm = cutter_->starts_firmly();
    const bool has_all_cells = alone == Fit::kWhole || alone == Fit::kDoubtful;
    LineRoles roles{.may_start_row = alone == Fit::kUnfinished && is_firm};
    if (open_.row_bytes > 0 || open_.may_be_rest) {
      roles.starts_row = has_all_cells || roles.may_start_row;
    } else {
      roles.starts_row = has_all_cells && (is_firm || !has_firm_start_);
    }
    if (absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(line), "JobID"))
      roles.starts_row = true;
    roles.may_join = open_.is_whole ? !roles.starts_row && (has_firm_start_ || alone == Fit::kNone)
                                    : alone != Fit::kWhole || !(is_firm || open_.may_be_rest);
    return roles;
  }

  absl::Status ContinueRow(absl::string_view line) {
    const auto [may_join, may_start_row, starts_row] = RolesOf(line);
    const size_t bytes = open_.text.size();
    if (may_join && ++open_.lines <= kMostLinesOfRow && bytes <= kMostBytesOfRow) {
      absl::StrAppend(&open_.text, "\n", line);
      if (open_.other_start > 0 && IsWholeFrom(open_.other_start)) return TakeOtherStart();
      if ((!open_.is_whole || HasDelimiter(line)) && IsWholeFrom(0)) return NoteWhole();
      if (may_start_row) open_.other_start = bytes + 1;
      if (!starts_row) return absl::OkStatus();
      open_.text.resize(bytes);
    }
    absl::Status closed = CloseRow();
    if (!closed.ok() && !absl::IsDataLoss(closed)) return closed;
    const absl::Status started = StartRow(line, cutter_->Cut(line));
    return started.ok() ? closed : started;
  }

  bool IsWholeFrom(size_t start) {
    return cutter_->Cut(absl::string_view(open_.text).substr(start)) == Fit::kWhole;
  }

  absl::Status NoteWhole() {
    open_.row_bytes = open_.text.size();
    open_.is_whole = true;
    open_.other_start = 0;
    return waits_after_rows_ ? absl::OkStatus() : CloseRow();
  }

  // Gives up on the first lines of the open row, since the later ones make a row by themselves.
  absl::Status TakeOtherStart() {
    OpenRow later{.text = open_.text.substr(open_.other_start)};
    open_.text.resize(open_.other_start);
    absl::Status status = CloseRow();
    open_ = std::move(later);
    if (absl::Status added = NoteWhole(); !added.ok()) return added;
    return status;
  }

  // Ends a row that has no further lines.
  absl::Status CloseRow() {
    if (open_.text.empty()) return absl::OkStatus();
    const OpenRow row = std::exchange(open_, {});
    const absl::string_view text = row.text;
    if (row.row_bytes > 0) {
      cutter_->Cut(text.substr(0, row.row_bytes));
      RETURN_IF_ERROR(AddRow());
      if (ends_with_free_text_ || IsBlankRow(text.substr(row.row_bytes))) return absl::OkStatus();
      return absl::DataLossError("the text before this line is not a row");
    }
    if (row.may_be_rest) return absl::OkStatus();
    follows_row_ = false;
    cutter_->Cut(text.substr(0, text.find('\n')));
    return absl::DataLossError("the row before this line " + cutter_->Problem());
  }

  const TableLayout& layout_;
  const RecordSink& sink_;
  std::optional<SacctFile> file_;
  uint64_t unclear_rows_ = 0;

  std::unique_ptr<RowCutter> cutter_;
  bool is_at_header_ = false;
  std::string awaits_dashes_;  // A header of fixed widths, until the next line has given them.
  bool has_id_ = false;
  bool ends_with_free_text_ = false;
  bool has_firm_start_ = false;
  // A piece of free text can pass for the last columns, so a row that seems whole may yet go on.
  bool waits_after_rows_ = false;
  bool follows_row_ = false;  // The lines since the last whole row have had no error.
  OpenRow open_;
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
