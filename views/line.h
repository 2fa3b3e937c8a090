// Text with styles, for a screen or a pipe.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// A style may only stress what the text already says, since a terminal may show no styles at all.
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

// One line of styled text. All text is escaped as it is added, so a line cannot control a terminal.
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

  // Adds spaces until the line is `columns` wide.
  Line& PadTo(size_t columns);

  // Adds `other` so that it ends at column `columns`. Adds nothing if there is no room for it.
  Line& AppendRight(const Line& other, size_t columns);

  // These two work like CutToWidth and SkipColumns in common/text.h, and keep the styles.
  Line& CutTo(size_t columns);
  Line& Skip(size_t columns);

  // Gives `style` to the whole line, except for the title of a sorted column.
  Line& Restyle(Style style);

  size_t width() const { return width_; }
  const std::vector<Span>& spans() const { return spans_; }
  std::string Text() const;

 private:
  std::vector<Span> spans_;
  size_t width_ = 0;
};

using Lines = std::vector<Line>;

// Joins the lines without their styles and trailing spaces. Each line ends with a newline.
std::string PlainText(const Lines& lines);

// Breaks text at spaces. The first line starts with `lead`, and the others are indented as far.
Lines Wrap(const Line& lead, absl::string_view text, size_t columns, Style style = Style::kPlain);

}  // namespace jobtop
