#include "schedulers/slurm/sacct_fixed_width.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "schedulers/slurm/sacct_values.h"

namespace jobtop {
namespace {

// Returns the number of bytes that the first `count` characters of UTF-8 take. If the text has
// fewer, each missing one counts as a byte.
size_t BytesOfCharacters(absl::string_view text, size_t count) {
  size_t bytes = 0;
  for (; count > 0 && bytes < text.size(); --count) {
    for (++bytes; bytes < text.size() && (text[bytes] & 0xc0) == 0x80;) ++bytes;
  }
  return bytes + count;
}

}  // namespace

std::optional<ColumnWidths> ParseDashes(absl::string_view line) {
  ColumnWidths layout{.indent = line.find_first_not_of(' ')};
  for (const absl::string_view dashes : absl::StrSplit(absl::StripAsciiWhitespace(line), ' ')) {
    if (dashes.empty() || dashes.find_first_not_of('-') != absl::string_view::npos)
      return std::nullopt;
    layout.widths.push_back(dashes.size());
  }
  return layout;
}

RowCutter::Fit FixedWidthCutter::CutBy(absl::string_view text, bool counts_characters) {
  text.remove_prefix(std::min({layout_.indent, text.find_first_not_of(' '), text.size()}));
  bool ends_in_free_text = false;
  for (size_t i = 0; i < headings_.size(); ++i) {
    const auto [column, kind] = headings_[i];
    const size_t width = layout_.widths[i];
    size_t end = counts_characters ? BytesOfCharacters(text, width) : width;
    if (end < text.size() && text[end] != ' ') {
      // sacct cuts texts to their width, but a long number pushes the rest of the row along.
      if (kind == CellKind::kFreeText || !absl::ascii_isdigit(text[0])) return Fit::kNone;
      end = std::min(text.find(' ', end), text.size());
    }
    const absl::string_view cell = absl::StripAsciiWhitespace(text.substr(0, end));
    if (i == id_index_ && !FitsKind(CellKind::kId, cell))
      return ends_in_free_text ? Fit::kUnfinished : Fit::kNone;
    // An editor may have dropped the spaces at the end of the line, or the text has a line break.
    if (!text.empty() && text.size() <= end && i + 1 < headings_.size())
      ends_in_free_text = kind == CellKind::kFreeText;
    mutable_row()[column] = cell;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  if (!absl::StripAsciiWhitespace(text).empty()) return Fit::kNone;
  return ends_in_free_text ? Fit::kDoubtful : Fit::kWhole;
}

// sacct counts bytes. But each of its bytes has become a character in a line that was not UTF-8, as
// when a name was cut within a character.
RowCutter::Fit FixedWidthCutter::Cut(absl::string_view text) {
  const Fit fit = CutBy(text, /*counts_characters=*/false);
  return fit == Fit::kNone ? CutBy(text, /*counts_characters=*/true) : fit;
}

}  // namespace jobtop
