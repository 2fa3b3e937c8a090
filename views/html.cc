#include "views/html.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace jobtop {
namespace {

constexpr absl::string_view kStyleSheet = R"(
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; } h2 { font-size: 1.1rem; margin-top: 1.6rem; }
pre { background: #8881; padding: .6rem .8rem; overflow-x: auto; font-size: 13px; }
.row { display: flex; flex-wrap: wrap; gap: 1rem 1.5rem; align-items: flex-start; }
figure { margin: 0; width: 19rem; } figcaption { font-weight: 600; }
svg text { fill: currentColor; font-size: 11px; } .bar { fill: #2b7bba; }
.waiting { fill: #e6a532; color: #b97a0a; }
.limit { stroke: #d9622b; stroke-dasharray: 4 3; } .axis { stroke: #888; }
table { border-collapse: collapse; } td, th { padding: .15rem .7rem; text-align: right; }
td:first-child, th:first-child { text-align: left; } tr:nth-child(even) { background: #8881; }
)";

}  // namespace

std::string HtmlText(absl::string_view text) {
  return absl::StrReplaceAll(
      EscapeForTerminal(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string HtmlPage(const std::string& title, const std::string& body) {
  return HtmlPageStart(title) + body + kHtmlPageEnd;
}

std::string HtmlPageStart(const std::string& title) {
  return absl::StrCat(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>)",
                      HtmlText(title), "</title><style>", kStyleSheet, "</style></head><body>\n");
}

std::string PlotHtml(const Plot& plot) {
  constexpr double kWidth = 300;
  constexpr double kTop = 16;
  constexpr double kBottom = 126;
  double all_widths = 0;
  double highest = plot.limit;
  for (const Plot::Bar& bar : plot.bars) {
    all_widths += bar.width;
    highest = std::max(highest, bar.value);
  }
  if (!(all_widths > 0)) return "";
  const auto y_of = [highest](double value) {
    return kBottom - (highest > 0 ? (kBottom - kTop) * value / highest : 0);
  };
  const bool has_waiting =
      std::ranges::any_of(plot.bars, [](const Plot::Bar& bar) { return bar.waiting > 0; });
  std::string html = absl::StrFormat(
      R"(<figure><figcaption>%1$s%2$s</figcaption><svg viewBox="0 0 300 142" role="img" aria-label="%1$s">)",
      HtmlText(plot.title),
      has_waiting ? R"(, with <span class="waiting">waiting</span> on top)" : "");
  double x = 0;
  for (const Plot::Bar& bar : plot.bars) {
    const double width = kWidth * bar.width / all_widths;
    const auto add_rectangle = [&](const char* kind, double from, double to, const char* remark) {
      absl::StrAppendFormat(
          &html,
          R"(<rect class="%s" x="%.2f" y="%.1f" width="%.2f" height="%.1f"><title>%s: %s%s</title></rect>)",
          kind, x, y_of(to), width > 8 ? width - 1 : width + 0.3, y_of(from) - y_of(to),
          HtmlText(bar.name), HtmlText(plot.format(to - from)), remark);
    };
    const double working = std::max(bar.value - bar.waiting, 0.0);
    add_rectangle("bar", 0, working, bar.waiting > 0 ? " working" : "");
    if (bar.waiting > 0) add_rectangle("waiting", working, bar.value, " waiting");
    x += width;
  }
  const auto add_line = [&html](const char* kind, double y) {
    absl::StrAppendFormat(&html, R"(<line class="%1$s" x1="0" x2="300" y1="%2$.1f" y2="%2$.1f"/>)",
                          kind, y);
  };
  add_line("axis", kBottom);
  if (plot.limit > 0) add_line("limit", y_of(plot.limit));
  absl::StrAppendFormat(
      &html,
      R"(<text y="11">%s%s</text><text y="139">%s</text><text x="300" y="139" text-anchor="end">%s</text>)",
      HtmlText(plot.format(highest)), highest == plot.limit && highest > 0 ? " allocated" : "",
      HtmlText(plot.bars.front().name), HtmlText(plot.bars.back().name));
  return html + "</svg></figure>\n";
}

}  // namespace jobtop
