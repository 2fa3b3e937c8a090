// Building blocks for HTML pages that need no other file and run no script.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Escapes any bytes so that they show as plain text, in an element or in a quoted attribute.
std::string HtmlText(absl::string_view text);

// A whole page. `title` is escaped here, but `body` must be markup already.
std::string HtmlPage(const std::string& title, const std::string& body);

// What HtmlPage puts before and after the body, for a page that is written in pieces.
std::string HtmlPageStart(const std::string& title);
inline constexpr const char* kHtmlPageEnd = "</body></html>\n";

// A bar chart. The bars stand for stretches of time, for nodes or for users.
struct Plot {
  struct Bar {
    double width = 1;
    double value = 0;
    std::string name;
    double waiting = 0;  // The part of `value` that is drawn, at the bar's top, as waiting.
  };

  std::string title;
  std::vector<Bar> bars;
  std::function<std::string(double)> format;
  double limit = 0;  // A limit above 0 is drawn as a dashed line.
};

// The plot as a figure with inline SVG, or "" if it has no bars.
std::string PlotHtml(const Plot& plot);

}  // namespace jobtop
