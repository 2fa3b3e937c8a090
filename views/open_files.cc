#include "views/open_files.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {
namespace {

// The share of the file that lies before the offset. A file that is being written has no known end,
// and an offset of 0 may only mean that the file is read in another way.
std::optional<double> ShareOfFileRead(const v1::OpenFile& file) {
  if (!file.readable() || file.offset_bytes() == 0 || file.size_bytes() == 0 ||
      file.offset_bytes() > file.size_bytes() ||
      (file.writable() && file.offset_bytes() == file.size_bytes()))
    return std::nullopt;
  return static_cast<double>(file.offset_bytes()) / static_cast<double>(file.size_bytes());
}

std::optional<double> SecondsLeftInFile(const v1::OpenFile& file) {
  if (ShareOfFileRead(file).value_or(1) == 1 || !(file.bytes_per_second() > 0)) return std::nullopt;
  return static_cast<double>(file.size_bytes() - file.offset_bytes()) / file.bytes_per_second();
}

std::string ModeOfFile(const v1::OpenFile& file) {
  return absl::StrCat(file.readable() ? "r" : "", file.writable() ? "w" : "");
}

Line EndOfPath(const std::string& path, size_t width, Style style) {
  constexpr absl::string_view kMark = "...";
  Line line(path, style);
  if (line.width() <= width) return line;
  return Line().Add(kMark, style).Append(line.Skip(line.width() + kMark.size() - width));
}

// Returns the cells before the path. A cell that does not apply to the file holds a space.
std::vector<Line> FiguresOfFile(const v1::OpenFile& file) {
  const std::optional<double> share = ShareOfFileRead(file);
  const std::optional<double> left = SecondsLeftInFile(file);
  const std::string unknown = file.has_offset_bytes() ? "" : " ";
  std::string rate = file.has_bytes_per_second() ? "0" : unknown;
  if (const double speed = file.bytes_per_second(); speed >= 0.5)
    rate = FormatSizeShort(speed) + (speed < 1000 ? "B/s" : "/s");
  return {file.has_fd() ? absl::StrCat(file.fd()) : "",
          ModeOfFile(file),
          file.has_offset_bytes() ? ShortSize(true, file.offset_bytes()) : " ",
          file.has_size_bytes() ? ShortSize(true, file.size_bytes()) : unknown,
          share ? absl::StrFormat("%.0f%%", std::floor(100 * *share)) : " ",
          rate,
          left ? "~" + RoughDuration(*left) : " "};
}

// Files that move come first, and of those the inputs. Then come those that may have moved.
int PlaceOfFile(const v1::OpenFile* file) {
  if (!file->has_fd()) return 0;
  if (file->bytes_per_second() > 0) return file->readable() ? 1 : 2;
  if (file->offset_bytes() > 0) return 3;
  return file->has_offset_bytes() ? 4 : 5;
}

}  // namespace

FileTable ArrangeFiles(const v1::OpenFiles& files, size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  constexpr size_t kWidthOfFigures = 45;
  constexpr size_t kNarrowestPath = 20;
  Table table({{.title = "FD", .align = kRight, .min_width = 5},
               {.title = "MODE", .drop_order = 2},
               {.title = "OFFSET", .align = kRight, .drop_order = 3},
               {.title = "SIZE", .align = kRight, .drop_order = 1, .min_width = 5},
               {.title = "DONE", .align = kRight},
               {.title = "RATE", .align = kRight, .min_width = 7},
               {.title = "LEFT", .align = kRight, .drop_order = 1, .min_width = 7},
               {.title = "FILE", .min_width = kNarrowestPath}},
              1);
  std::vector<const v1::OpenFile*> order(files.files().pointer_begin(),
                                         files.files().pointer_end());
  std::ranges::stable_sort(order, {}, PlaceOfFile);
  const size_t path_width = std::max<size_t>(Excess(width, kWidthOfFigures), kNarrowestPath);
  bool is_cut = false;
  for (const v1::OpenFile* file : order) {
    std::vector<Line> cells = FiguresOfFile(*file);
    const Style style = file->awaited() ? Style::kWarning : Style::kPlain;
    cells.push_back(EndOfPath(file->path(), path_width, style));
    is_cut = is_cut || Line(file->path()).width() > path_width;
    table.AddRow(std::move(cells));
  }
  return {.lines = table.Arrange(width), .is_cut = is_cut || table.FullWidth() > width};
}

Line AwaitedFilesLine(const v1::OpenFiles& files, size_t width) {
  std::vector<const v1::OpenFile*> awaited;
  for (const v1::OpenFile& file : files.files()) {
    if (file.awaited()) awaited.push_back(&file);
  }
  if (awaited.empty()) return {};
  // Helper threads wait on pipes and sockets all the time, so a real file is the one to name.
  const v1::OpenFile& first = **std::ranges::max_element(
      awaited, {}, [](const v1::OpenFile* file) { return file->path().starts_with('/'); });
  Line line(first.has_fd() ? "Waiting for " : "Waiting to open or look up ", Style::kWarning);
  const std::string more =
      awaited.size() > 1 ? absl::StrCat(", and for ", awaited.size() - 1, " more") : "";
  const size_t room = std::max<size_t>(Excess(width, line.width() + more.size()), 10);
  return line.Append(EndOfPath(first.path(), room, Style::kBold)).Add(more, Style::kWarning);
}

std::string OpenFilesRemark(const JobProcess& shown) {
  if (!shown.process.has_open_files())
    return absl::StrCat("jobtopd on ", shown.node, " is too old to list open files");
  const v1::OpenFiles& files = shown.process.open_files();
  std::vector<std::string> remarks;
  if (!files.problem().empty()) remarks.push_back(files.problem());
  if (files.omitted() > 0)
    remarks.push_back(FormatCount(files.omitted(), "more descriptor is", "more descriptors are") +
                      " not listed");
  return absl::StrJoin(remarks, "; ");
}

std::string OpenFilesText(const JobReport& report, size_t width) {
  constexpr size_t kIndent = 2;
  Lines lines;
  const auto add = [&lines](const Line& line) {
    if (line.width() > 0) lines.push_back(Line().PadTo(kIndent).Append(line));
  };
  for (const JobProcess& shown : report.processes) {
    const v1::Process& process = shown.process;
    const v1::OpenFiles& files = process.open_files();
    lines.push_back(Line(absl::StrCat(process.pid(), " on ", shown.node, ", state ",
                                      process.state(), ": ", CommandLabel(process)))
                        .CutTo(width));
    add(AwaitedFilesLine(files, Excess(width, kIndent)));
    if (!files.files().empty())
      std::ranges::for_each(ArrangeFiles(files, Excess(width, kIndent)).lines, add);
    if (const std::string remark = OpenFilesRemark(shown); !remark.empty())
      std::ranges::for_each(Wrap("Note: ", remark + ".", Excess(width, kIndent)), add);
    lines.emplace_back();
  }
  lines.emplace_back(lines.empty() ? "No processes." : kOffsetCaveat);
  return PlainText(lines);
}

void PutOpenFiles(Json& object, const v1::Process& process) {
  if (!process.has_open_files()) return;
  const v1::OpenFiles& files = process.open_files();
  if (!files.files().empty() || files.problem().empty()) object["open_files"] = Json::array();
  for (const v1::OpenFile& file : files.files()) {
    Json entry = {{"path", file.path()}};
    PutNumbers(entry, file);
    Put(entry, "mode", ModeOfFile(file));
    Put(entry, "seconds_left", SecondsLeftInFile(file));
    entry["awaited"] = file.awaited();
    object["open_files"].push_back(std::move(entry));
  }
  if (files.omitted() > 0) object["open_files_omitted"] = files.omitted();
  Put(object, "open_files_problem", files.problem());
}

}  // namespace jobtop
