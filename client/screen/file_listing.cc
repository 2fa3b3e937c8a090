#include "client/screen/file_listing.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/screen/process_rows.h"
#include "views/open_files.h"

namespace jobtop {
namespace {

// Returns null if the process has ended.
const JobProcess* OwnerOfFiles(const LiveSnapshot& snapshot, const ViewState& state) {
  const std::vector<ProcessRow> rows = ProcessRows(snapshot, state);
  return rows.empty() ? nullptr : rows[0].shown;
}

std::string RemarkAsSentence(std::string remark) {
  if (remark.empty()) return remark;
  remark[0] = absl::ascii_toupper(remark[0]);
  return remark + ".";
}

// The snapshot can be older than the question, so the lack of an answer proves nothing.
std::string WhyNoFiles(const JobProcess* shown) {
  if (shown == nullptr) return "The process has ended.";
  if (!shown->process.has_open_files())
    return absl::StrCat("Waiting for ", shown->node,
                        " to list the files. If it runs release 0.1, it cannot.");
  const std::string remark = OpenFilesRemark(*shown);
  return remark.empty() ? "The process has no open files." : RemarkAsSentence(remark);
}

}  // namespace

Lines FileHeadlines(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  const Focus& focus = state.pages.back().focus;
  const JobProcess* shown = OwnerOfFiles(snapshot, state);
  Line title(absl::StrCat("Open files of ", shown == nullptr ? "a process" : shown->process.name(),
                          " (", focus.pid.value_or(0), " on ", focus.node, ")"),
             Style::kBold);
  if (snapshot.silences.contains(focus.node))
    title.Add(", as of the node's last answer", Style::kWarning);
  if (shown == nullptr || shown->process.open_files().files().empty()) return {title};
  // The line of the awaited file is kept even if it is empty, so that the rows do not jump.
  Lines lines = {title, AwaitedFilesLine(shown->process.open_files(), width)};
  if (const std::string remark = OpenFilesRemark(*shown); !remark.empty())
    lines.emplace_back(RemarkAsSentence(remark), Style::kWarning);
  lines.emplace_back(kOffsetCaveat, Style::kDim);
  return lines;
}

Listing FileListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width) {
  const JobProcess* shown = OwnerOfFiles(snapshot, state);
  FileTable table = ArrangeFiles(
      shown == nullptr ? v1::OpenFiles::default_instance() : shown->process.open_files(), width);
  return {.lines = std::move(table.lines), .note = WhyNoFiles(shown), .is_cut = table.is_cut};
}

}  // namespace jobtop
