#include "schedulers/slurm/sacct_delimited.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/slurm/sacct_values.h"

namespace jobtop {
namespace {

// These bound the search for the cells of one row.
constexpr size_t kMostSurplusCells = 1000;
constexpr size_t kMostPaddingsTried = 16;

absl::string_view Trimmed(absl::string_view cell) {
  const bool is_trim = cell.empty() || (cell.front() > ' ' && cell.back() > ' ');
  return is_trim ? cell : absl::StripAsciiWhitespace(cell);
}

// Returns a word with the top bit set in each byte that is `wanted` among the eight at `bytes`. The
// first byte is the lowest.
uint64_t FindInEightBytes(const char* bytes, char wanted) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  constexpr uint64_t kLowBits = 0x7f * kOnes;
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  word ^= kOnes * static_cast<unsigned char>(wanted);
  return ~(((word & kLowBits) + kLowBits) | word | kLowBits);
}

}  // namespace

// Splitting is most of the work of reading a file, and most cells are too short for memchr to pay.
void CellSplitter::SplitPlain(absl::string_view line) {
  if (delimiter_.size() != 1) {
    cells_ = absl::StrSplit(line, delimiter_);
    return;
  }
  const char delimiter = delimiter_[0];
  const char* start = line.begin();
  const auto end_cell = [this, &start](const char* end) {
    cells_.emplace_back(start, end - start);
    start = end + 1;
  };
  const char* at = line.begin();
  for (; line.end() - at >= 8; at += 8) {
    for (uint64_t found = FindInEightBytes(at, delimiter); found != 0; found &= found - 1)
      end_cell(at + std::countr_zero(found) / 8);
  }
  for (; at < line.end(); ++at) {
    if (*at == delimiter) end_cell(at);
  }
  cells_.emplace_back(start, line.end() - start);
}

void CellSplitter::SplitQuoted(absl::string_view line) {
  constexpr size_t kNone = absl::string_view::npos;
  cells_.clear();
  while (true) {
    const bool opens = absl::StartsWith(line, "\"") && !has_open_quote_;
    size_t close = opens ? line.find('"', 1) : kNone;
    while (close != kNone && line.substr(close + 1, 1) == "\"") close = line.find('"', close + 2);
    has_open_quote_ = has_open_quote_ || (opens && close == kNone);
    const bool is_quoted = close != kNone && (close + 1 == line.size() ||
                                              absl::StartsWith(line.substr(close + 1), delimiter_));
    const size_t end = line.find(delimiter_, is_quoted ? close : 0);
    const absl::string_view cell = is_quoted ? line.substr(1, close - 1) : line.substr(0, end);
    cells_.push_back(is_quoted && absl::StrContains(cell, '"')
                         ? unquoted_.emplace_back(absl::StrReplaceAll(cell, {{"\"\"", "\""}}))
                         : cell);
    if (end == kNone) return;
    line.remove_prefix(end + delimiter_.size());
  }
}

const std::vector<absl::string_view>& CellSplitter::Split(absl::string_view line) {
  while (has_comma_padding_ && absl::ConsumeSuffix(&line, ",")) {
  }
  cells_.clear();
  has_open_quote_ = false;
  if (!absl::StrContains(line, '"')) {
    SplitPlain(line);
    return cells_;
  }
  unquoted_.clear();
  SplitQuoted(line);
  // A spreadsheet that did not split at the delimiter saves each line as one cell.
  if (cells_.size() == 1 && cells_[0] != line) SplitQuoted(cells_[0]);
  has_open_quote_ =
      has_open_quote_ && (delimiter_ == "," || delimiter_ == ";" || delimiter_ == "\t");
  return cells_;
}

DelimitedCutter::DelimitedCutter(const SacctHeader& header, CellSplitter splitter,
                                 std::optional<size_t> padding)
    : headings_(header.headings()),
      id_index_(header.FindId()),
      splitter_(std::move(splitter)),
      padding_(padding) {
  for (size_t i = 0; i < headings_.size(); ++i) {
    if (headings_[i].kind == CellKind::kFreeText) free_indices_.push_back(i);
  }
}

// A quick check of a row that has the usual number of cells. That can be chance, if free text has
// both delimiters and a line break, so the cells after such text are looked at.
bool DelimitedCutter::LooksRight(const Cells& cells) const {
  if (!padding_ || cells.size() != headings_.size() + *padding_) return false;
  // A spreadsheet pads every line to the longest, which hides a row's surplus.
  if (*padding_ > (splitter_.delimiter() == "|" ? 1 : 0)) return false;
  if (*padding_ > 0 && !Trimmed(cells.back()).empty()) return false;
  for (size_t i = free_indices_.empty() ? cells.size() : free_indices_[0]; i < headings_.size();
       ++i) {
    const absl::string_view cell = cells[i];
    if (cell.empty() || absl::ascii_isdigit(cell[0]) || headings_[i].kind == CellKind::kWord)
      continue;
    if (!FitsKind(headings_[i].kind, Trimmed(cell))) return false;
  }
  return FitsKind(CellKind::kId, Trimmed(cells[id_index_]));
}

// Whether the columns from `first` up to `end` suit the cells that lie `shift` further on.
bool DelimitedCutter::Fits(const Cells& cells, size_t first, size_t end, size_t shift) const {
  for (size_t i = first; i < end; ++i) {
    const absl::string_view cell = Trimmed(cells[i + shift]);
    if ((!cell.empty() || i == id_index_) && !FitsKind(headings_[i].kind, cell)) return false;
  }
  return true;
}

// Tries the shifts from the first to the second, and returns the one at which the columns fit.
std::optional<size_t> DelimitedCutter::FindShift(const Cells& cells,
                                                 std::pair<size_t, size_t> columns,
                                                 std::pair<size_t, size_t> shifts,
                                                 bool is_between_texts) const {
  const auto [first, end] = columns;
  // sacct pads no cell, so between two texts a cell with spaces around it is a piece of one.
  const auto is_padded = [](absl::string_view cell) { return Trimmed(cell) != cell; };
  for (size_t shift = shifts.first;; shift = shift < shifts.second ? shift + 1 : shift - 1) {
    if (Fits(cells, first, end, shift) &&
        !(is_between_texts &&
          std::ranges::any_of(std::span(cells).subspan(first + shift, end - first), is_padded)))
      return shift;
    if (shift == shifts.second) return std::nullopt;
  }
}

// Gives the surplus cells to the columns of free text, so that all other columns get cells that
// suit them. Of the ways to do so, this finds the one that uses the surplus earliest, or latest.
std::optional<DelimitedCutter::Placement> DelimitedCutter::Place(const Cells& cells, size_t surplus,
                                                                 bool is_early) const {
  const size_t runs = free_indices_.size() + 1;  // The runs of columns between those of free text.
  if (runs == 1 && surplus > 0) return std::nullopt;
  Placement placement(headings_.size() + 1, headings_.size() + surplus);
  size_t shift = is_early ? surplus : 0;
  for (size_t step = 0; step < runs; ++step) {
    const size_t run = is_early ? runs - 1 - step : step;
    const size_t first = run == 0 ? 0 : free_indices_[run - 1] + 1;
    const size_t end = run + 1 == runs ? headings_.size() : free_indices_[run];
    const bool is_fixed = run == 0 || run + 1 == runs;
    if (is_fixed) shift = run == 0 ? 0 : surplus;
    const size_t last_shift = is_early ? 0 : surplus;
    const std::optional<size_t> found = FindShift(
        cells, {first, end}, {shift, is_fixed ? shift : last_shift}, !is_fixed && surplus > 0);
    if (!found) return std::nullopt;
    shift = *found;
    for (size_t i = first; i <= end; ++i) placement[i] = i + shift;
  }
  return placement;
}

// Counts the texts that would start or end with the delimiter, which real ones seldom do.
size_t DelimitedCutter::CountLooseEnds(const Cells& cells, const Placement& placement) const {
  return std::ranges::count_if(free_indices_, [&](size_t i) {
    const size_t last = placement[i + 1] - 1;
    return last > placement[i] && (cells[placement[i]].empty() || cells[last].empty());
  });
}

absl::string_view DelimitedCutter::Joined(const Cells& cells, const Placement& placement,
                                          size_t index) {
  if (placement[index + 1] == placement[index] + 1) return Trimmed(cells[placement[index]]);
  return Trimmed(joined_.emplace_back(absl::StrJoin(
      cells.begin() + static_cast<ptrdiff_t>(placement[index]),
      cells.begin() + static_cast<ptrdiff_t>(placement[index + 1]), splitter_.delimiter())));
}

bool DelimitedCutter::SpreadSurplus(const Cells& cells, size_t surplus) {
  const std::optional<Placement> late = Place(cells, surplus, /*is_early=*/false);
  if (!late) return false;
  const Placement early =
      surplus == 0 ? *late : Place(cells, surplus, /*is_early=*/true).value_or(*late);
  const size_t early_ends = CountLooseEnds(cells, early);
  const size_t late_ends = CountLooseEnds(cells, *late);
  // A job's name tends to come first, and has a bar less often than its constraints or its command.
  const Placement& chosen = early_ends < late_ends ? early : *late;
  joined_.clear();
  bool is_unclear = false;
  for (size_t i = 0; i < headings_.size(); ++i) {
    const auto [column, kind] = headings_[i];
    if (column == Sacct::kUnread) continue;
    const bool differs = early_ends == late_ends && kind != CellKind::kFreeText &&
                         cells[early[i]] != cells[(*late)[i]];
    if (differs && i == id_index_) return false;
    is_unclear = is_unclear || differs;
    mutable_row()[column] = differs ? "" : Joined(cells, chosen, i);
  }
  is_unclear_ = is_unclear;
  return true;
}

// The last `blanks` of the `extra` cells are blank.
bool DelimitedCutter::SpreadAroundPadding(const Cells& cells, size_t extra, size_t blanks) {
  // Blank cells at the end are either padding or the last columns'.
  const size_t usual = std::min(padding_.value_or(blanks), blanks);
  if (SpreadSurplus(cells, extra - usual)) {
    if (!padding_ && extra == usual) padding_ = usual;
    return true;
  }
  for (size_t kept = 0; kept <= std::min(blanks, kMostPaddingsTried); ++kept) {
    if (SpreadSurplus(cells, extra - blanks + kept)) return true;
  }
  return false;
}

void DelimitedCutter::TakeInOrder(const Cells& cells) {
  SacctRow& row = mutable_row();
  for (size_t i = 0; i < headings_.size(); ++i) row[headings_[i].column] = Trimmed(cells[i]);
}

RowCutter::Fit DelimitedCutter::Cut(absl::string_view text) {
  const Cells& cells = splitter_.Split(text);
  is_unclear_ = false;
  const bool is_closed = !splitter_.has_open_quote();
  if (is_closed && LooksRight(cells)) {
    TakeInOrder(cells);
    return Fit::kWhole;
  }
  const size_t extra = Excess(cells.size(), headings_.size());
  size_t blanks = 0;
  while (blanks < extra && Trimmed(cells[cells.size() - 1 - blanks]).empty()) ++blanks;
  if (is_closed && cells.size() >= headings_.size() && extra - blanks < kMostSurplusCells) {
    // `sacct -p` ends every row with a bar, so a line without one probably goes on.
    const Fit placed =
        padding_ == 1 && blanks == 0 && splitter_.delimiter() == "|" ? Fit::kDoubtful : Fit::kWhole;
    if (SpreadAroundPadding(cells, extra, blanks)) return placed;
  }
  if (cells.size() - blanks == headings_.size() && Fits(cells, id_index_, id_index_ + 1, 0)) {
    TakeInOrder(cells);
    return Fit::kDoubtful;
  }
  const size_t first_free = free_indices_.empty() ? cells.size() : free_indices_[0];
  const bool may_go_on = first_free < cells.size() || !is_closed;
  const size_t leading = std::min({first_free, cells.size() - 1, headings_.size()});
  return may_go_on && Fits(cells, 0, leading, 0) ? Fit::kUnfinished : Fit::kNone;
}

bool DelimitedCutter::starts_firmly() const {
  const Cells& cells = splitter_.cells();
  const size_t leading =
      std::min(free_indices_.empty() ? headings_.size() : free_indices_[0], cells.size() - 1);
  bool has_firm_cell = false;
  for (size_t i = 0; i < leading; ++i)
    has_firm_cell = has_firm_cell || (IsFirm(headings_[i].kind) && !Trimmed(cells[i]).empty());
  return has_firm_cell && Fits(cells, 0, leading, 0);
}

std::string DelimitedCutter::Problem() const {
  const size_t count = splitter_.cells().size();
  if (count == headings_.size() + padding_.value_or(0)) return "has no job id";
  return absl::StrCat("has ", FormatCount(count, "field"), ", not ", headings_.size());
}

}  // namespace jobtop
