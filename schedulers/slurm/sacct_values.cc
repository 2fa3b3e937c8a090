#include "schedulers/slurm/sacct_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {
namespace {

// Whether sacct, or a program that saved its output, has written that there is no value.
bool SaysNoValue(absl::string_view cell) {
  static constexpr auto kWords = std::to_array<absl::string_view>(
      {"Unknown", "None", "UNLIMITED", "INVALID", "Partition_Limit", "N/A", "#N/A", "NA", "NaN",
       "NaT", "null", "(null)", "-", "0", "0?"});
  const bool is_cut = absl::ConsumeSuffix(&cell, "+");
  return cell.empty() || std::ranges::any_of(kWords, [&](absl::string_view word) {
           return absl::EqualsIgnoreCase(is_cut ? word.substr(0, cell.size()) : word, cell);
         });
}

// With SLURM_TIME_FORMAT=relative, a time is like "12:00:00", "Ystday 12:00", "Mon 12:00" or
// "9 Sep 12:00". Nothing says on which day the file was written.
bool IsRelativeDate(absl::string_view cell) {
  const size_t space = cell.rfind(' ');
  const absl::string_view clock = cell.substr(space + 1);
  return absl::StrContains(clock, ':') && ParseWrittenDuration(clock) &&
         (space == absl::string_view::npos ||
          (space > 0 && space <= 6 && absl::ascii_isalpha(cell[space - 1])));
}

// The default width cuts the seconds off ten days or more, as in "10-03:24:+". Such a time is taken
// as it is if its hours and tens of minutes are there, which makes it right to 0.1%.
std::optional<double> ParseCutDuration(absl::string_view cell) {
  constexpr absl::string_view kZeros = "-00:00:00";
  cell.remove_suffix(1);
  const size_t dash = cell.find('-');
  if (dash == absl::string_view::npos || dash < 2 || cell.size() < dash + 5) return std::nullopt;
  return ParseWrittenDuration(
      absl::StrCat(cell, kZeros.substr(std::min(cell.size() - dash, kZeros.size()))));
}

}  // namespace

absl::string_view SacctStateWord(absl::string_view cell) {
  const absl::string_view word = cell.substr(0, cell.find(' '));
  if (SlurmState(word) != v1::JOB_STATE_UNSPECIFIED) return word;
  return FindSlurmStateName(absl::StripSuffix(word, "+"), /*is_start=*/IsCutShort(word));
}

bool FitsKind(CellKind kind, absl::string_view cell) {
  if (kind == CellKind::kId) {
    return !cell.empty() && absl::ascii_isdigit(cell[0]) &&
           (cell.find_first_of(" :") >= cell.find('[') || ParseWrittenCount(cell));
  }
  if (cell.empty()) return true;
  switch (kind) {
    case CellKind::kWord:
      return std::ranges::none_of(cell, [](char c) { return absl::ascii_isspace(c) || c == '"'; });
    case CellKind::kNumber:
      return (absl::ascii_isdigit(cell[0]) && !absl::StrContains(cell, ':')) || SaysNoValue(cell);
    case CellKind::kDuration:
      return ParseWrittenDuration(absl::StripSuffix(absl::StripSuffix(cell, "+"), ":")) ||
             SaysNoValue(cell);
    case CellKind::kTime:
      return ParseWrittenTime(cell).is_valid() || SaysNoValue(cell) || IsRelativeDate(cell);
    case CellKind::kState:
      return !SacctStateWord(cell).empty();
    default:
      return true;
  }
}

std::optional<double> SacctValues::Seconds(const SacctRow& row, Sacct column) {
  const absl::string_view cell = row[column];
  if (cell.empty()) return std::nullopt;
  const std::optional<double> seconds =
      IsCutShort(cell) ? ParseCutDuration(cell) : ParseWrittenDuration(cell);
  if (!seconds) NoteUnread(row, column);
  // A spreadsheet keeps a time as a fraction of a day, and shows it so in a cell without a format.
  const bool is_part_of_day =
      seconds < 1 && seconds > 0 && !absl::StrContains(cell, ':') &&
      (column == Sacct::kElapsed || ParseWrittenCount(row[Sacct::kElapsed]).value_or(0) == 0);
  return is_part_of_day ? std::round(seconds.value_or(0) * 86400) : seconds;
}

std::optional<uint64_t> SacctValues::Count(const SacctRow& row, Sacct column) {
  if (row[column].empty()) return std::nullopt;
  const std::optional<uint64_t> count = ParseWrittenCount(row[column]);
  if (!count) NoteUnread(row, column);
  return count;
}

std::optional<uint64_t> SacctValues::Bytes(const SacctRow& row, Sacct column) {
  if (row[column].empty()) return std::nullopt;
  const std::optional<uint64_t> bytes = ParseWrittenBytes(row[column], 1);
  if (!bytes) NoteUnread(row, column);
  return bytes;
}

std::optional<double> SacctValues::Time(const SacctRow& row, Sacct column) {
  if (row[column].empty()) return std::nullopt;
  const WrittenTime written = ParseWrittenTime(row[column]);
  const std::optional<double> time = written.In(date_order_);
  if (!time) NoteUnread(row, column);
  return written.has_clock || column == Sacct::kEnd ? time : std::nullopt;
}

void SacctValues::NoteUnread(const SacctRow& row, Sacct column) {
  constexpr size_t kMostQuotedBytes = 40;
  const absl::string_view cell = row[column];
  if (SaysNoValue(cell)) return;
  const bool is_time = column >= Sacct::kSubmit && column <= Sacct::kEnd;
  // One note covers the dates of all columns.
  Unread& unread = is_time && IsRelativeDate(cell)
                       ? unread_[{Cause::kRelativeDate, Sacct::kEnd}]
                       : unread_[{IsCutShort(cell) ? Cause::kCutShort : Cause::kDamaged, column}];
  ++unread_count_;
  if (unread.rows++ > 0) return;
  const absl::string_view id = row[row[Sacct::kJobId].empty() ? Sacct::kJobIdRaw : Sacct::kJobId];
  unread.first_id = std::string(id.substr(0, kMostQuotedBytes));
  unread.first_cell = std::string(cell.substr(0, kMostQuotedBytes));
}

std::vector<FileNote> SacctValues::Notes() const {
  std::vector<FileNote> notes;
  for (const auto& [key, unread] : unread_) {
    const auto [cause, column] = key;
    const std::string example = absl::StrCat("'", unread.first_cell, "' of job ", unread.first_id);
    const std::string rows = absl::StrCat(FormatCount(unread.rows, "row"), ", such as ", example);
    if (cause == Cause::kRelativeDate) {
      notes.push_back({absl::StrCat(
          "times such as ", example,
          " count from the day on which sacct ran, so those jobs have no dates; unset "
          "SLURM_TIME_FORMAT before you run sacct")});
    } else if (cause == Cause::kCutShort) {
      notes.push_back({absl::StrCat("sacct has cut the column ", SacctName(column), " short in ",
                                    rows, "; 'sacct -P' prints values whole")});
    } else {
      notes.push_back({absl::StrCat("the column ", SacctName(column), " cannot be read in ", rows,
                                    ", so those values are unknown"),
                       /*is_damage=*/true});
    }
  }
  return notes;
}

}  // namespace jobtop
