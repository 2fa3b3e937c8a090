#include "views/line.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "common/units.h"

namespace jobtop {

Line& Line::Add(absl::string_view text, Style style) {
  if (text.empty()) return *this;
  const std::string escaped = EscapeForTerminal(text);
  width_ += DisplayWidth(escaped);
  if (spans_.empty() || spans_.back().style != style) spans_.push_back({.style = style});
  spans_.back().text += escaped;
  return *this;
}

Line& Line::Append(const Line& other) {
  spans_.insert(spans_.end(), other.spans_.begin(), other.spans_.end());
  width_ += other.width_;
  return *this;
}

Line& Line::PadTo(size_t columns) { return Add(std::string(Excess(columns, width_), ' ')); }

Line& Line::AppendRight(const Line& other, size_t columns) {
  if (width_ + 2 + other.width_ > columns) return *this;
  return PadTo(columns - other.width_).Append(other);
}

Line& Line::CutTo(size_t columns) {
  if (width_ <= columns) return *this;
  for (const Span& span : std::exchange(*this, {}).spans_) {
    const size_t room = columns - width_;
    const bool is_last = DisplayWidth(span.text) >= room;
    Add(is_last ? CutToWidth(span.text + " ", room) : span.text, span.style);
    if (is_last) break;
  }
  return *this;
}

Line& Line::Skip(size_t columns) {
  if (columns == 0) return *this;
  for (const Span& span : std::exchange(*this, {}).spans_) {
    Add(SkipColumns(span.text, columns), span.style);
    columns = Excess(columns, DisplayWidth(span.text));
  }
  return *this;
}

Line& Line::Restyle(Style style) {
  for (Span& span : spans_) {
    if (span.style != Style::kSortedBar) span.style = style;
  }
  return *this;
}

std::string Line::Text() const {
  std::string text;
  for (const Span& span : spans_) text += span.text;
  return text;
}

std::string PlainText(const Lines& lines) {
  std::string text;
  for (const Line& line : lines)
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line.Text()), "\n");
  return text;
}

Lines Wrap(const Line& lead, absl::string_view text, size_t columns, Style style) {
  Lines lines = {lead};
  for (const absl::string_view each : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const Line word = Line().Add(each, style);
    if (lines.back().width() > lead.width()) {
      if (lines.back().width() + 1 + word.width() > columns) {
        lines.emplace_back().PadTo(lead.width());
      } else {
        lines.back().Add(" ", style);
      }
    }
    lines.back().Append(word);
  }
  return lines;
}

}  // namespace jobtop
