#include "client/screen/stack_listing.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "views/stack_text.h"

namespace jobtop {

Listing StackListing(const StackPage& page, size_t width) {
  std::string title = "Stacks";
  if (page.report != nullptr && !page.report->entries.empty())
    absl::StrAppend(&title, " at ", FormatLocalTime(page.report->entries[0].stacks.take_time()));
  absl::StrAppend(&title, page.is_wanted ? " (taking them now)" : ", innermost call first");
  Listing listing{.lines = {title},
                  .note = page.is_wanted ? "Waiting for the nodes to answer."
                                         : "No process of the job is running."};
  const auto add = [&listing](Lines lines) {
    std::ranges::move(lines, std::back_inserter(listing.lines));
  };
  if (!page.failure.empty()) add(Wrap(Line("! ", Style::kBad), page.failure, width, Style::kBad));
  if (page.report == nullptr) return listing;
  for (const std::string& warning : page.report->warnings)
    add(Wrap(Line("! ", Style::kWarning), warning, width, Style::kWarning));
  add(StackReportLines(*page.report, {.all_threads = page.all_threads,
                                      .is_long = page.is_long,
                                      .width = width,
                                      .all_threads_hint = "H"}));
  listing.is_cut = std::ranges::any_of(listing.lines,
                                       [width](const Line& line) { return line.width() > width; });
  return listing;
}

}  // namespace jobtop
