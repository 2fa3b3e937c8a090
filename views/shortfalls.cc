#include "views/shortfalls.h"

#include "absl/strings/str_cat.h"
#include "model/report/report.h"
#include "views/html.h"

namespace jobtop {

std::string ShortfallsHtml(const std::vector<v1::Shortfall>& shortfalls) {
  std::string html;
  for (const v1::Shortfall& each : shortfalls)
    absl::StrAppend(&html, "<p><strong>Warning:</strong> ", HtmlText(DescribeShortfall(each)),
                    ".</p>\n");
  return html;
}

void PutShortfalls(Json& object, const std::vector<v1::Shortfall>& shortfalls) {
  for (const v1::Shortfall& each : shortfalls) {
    Json entry = {{"id", each.id()}, {"text", each.text()}};
    PutNumbers(entry, each);
    object["shortfalls"].push_back(std::move(entry));
  }
}

}  // namespace jobtop
