// Text with styles, for a screen or a pipe.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Styles only stress what the text says anyway, since a terminal may show none.
enum class Style {
  kPlain,
  kDim,
  kBold,
  kAccent,
  kGood,
  kWarning,
  kBad,
  kBar,
  kSortedBar,
  kSelected
};

// One line. All that is added to it is escaped, so it cannot control a terminal.
class Line {
 public:
  struct Span {
    std::string text;
    Style style = Style::kPlain;
  };

  Line() = default;
  // NOLINTBEGIN(google-explicit-constructor): text is a line wherever one is wanted.
  Line(const std::string& text, Style style = Style::kPlain) { Add(text, style); }
  Line(const char* text, Style style = Style::kPlain) { Add(text, style); }
  // NOLINTEND(google-explicit-constructor)

  Line& Add(absl::string_view text, Style style = Style::kPlain);
  Line& Append(const Line& other);

  // Adds spaces up to that width.
  Line& PadTo(size_t columns);

  // Puts `other` at the right end of that width, if there is room.
  Line& AppendRight(const Line& other, size_t columns);

  // As CutToWidth and SkipColumns.
  Line& CutTo(size_t columns);
  Line& Skip(size_t columns);

  // Gives `style` to all of it but the title of a sorted column.
  Line& Restyle(Style style);

  size_t width() const { return width_; }
  const std::vector<Span>& spans() const { return spans_; }
  std::string Text() const;

 private:
  std::vector<Span> spans_;
  size_t width_ = 0;
};

using Lines = std::vector<Line>;

// Without styles or trailing spaces, each ended by a newline.
std::string PlainText(const Lines& lines);

// Breaks text at spaces. The first line starts with `lead`, and the others are indented as far.
Lines Wrap(const Line& lead, absl::string_view text, size_t columns, Style style = Style::kPlain);

}  // namespace jobtop
