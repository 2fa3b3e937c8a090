// Pages that need no other file and run no script.
#pragma once

#include <string>

#include <functional>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Makes any bytes plain text, in an element or a quoted attribute.
std::string HtmlText(absl::string_view text);

// `body` is markup.
std::string HtmlPage(const std::string& title, const std::string& body);

// Bars side by side: stretches of time, nodes or users.
struct Plot {
  struct Bar {
    double width = 1;
    double value = 0;
    std::string name;
  };

  std::string title;
  std::vector<Bar> bars;
  std::function<std::string(double)> format;
  double limit = 0;  // Drawn as a line, if above 0.
};

// Empty if it has no bars.
std::string PlotHtml(const Plot& plot);

}  // namespace jobtop
