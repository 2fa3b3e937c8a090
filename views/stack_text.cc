#include "views/stack_text.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/report/labels.h"
#include "model/stacks.h"

namespace jobtop {
namespace {

// A label that is wider than this does not push the other groups' calls to the right.
constexpr size_t kWidestStackLabel = 48;
// With less room beside the labels, the calls go on the lines below them.
constexpr size_t kNarrowestCalls = 40;
constexpr size_t kMostLinesOfStack = 3;
constexpr size_t kStackIndent = 4;

// What the labels must name, because the groups that are shown differ in it.
struct StackDifferences {
  bool commands_of_ranks = false;
  bool rank_groups = false;
};

StackDifferences DifferencesOf(const ShownStacks& shown) {
  std::set<std::string> commands;
  std::set<std::string> rank_groups;
  for (const v1::StackGroup* group : shown.groups) {
    if (!group->has_ranks()) continue;
    commands.insert(group->command());
    rank_groups.insert(group->ranks().group());
  }
  return {.commands_of_ranks = commands.size() > 1, .rank_groups = rank_groups.size() > 1};
}

// Whether the group holds one main thread of each of its ranks. A rank's children share its number.
bool IsOfWholeRanks(const v1::StackGroup& group) {
  return group.main_threads() && group.has_ranks() && CountRanks(group.ranks()) == group.count();
}

std::string CountOfThreads(const v1::StackGroup& group) {
  if (IsOfWholeRanks(group)) return FormatCount(group.count(), "rank");
  return group.main_threads() ? FormatCount(group.count(), "process", "processes")
                              : FormatCount(group.count(), "thread");
}

// Returns text such as "(0-16,18)", "(python3, ranks 0-3)" or "(gzip, pid 4242)".
std::string WhoseThreads(const v1::StackGroup& group, StackDifferences differences, bool is_whole) {
  constexpr size_t kLongestRanks = 24;
  std::vector<std::string> words;
  if (!group.has_ranks() || differences.commands_of_ranks) words.push_back(group.command());
  if (group.has_ranks()) {
    const std::string& name = group.ranks().group();
    if (differences.rank_groups) words.push_back(name == "mpi" ? "MPI" : "step " + name);
    std::string ranks = RanksText(group.ranks());
    if (!is_whole && ranks.size() > kLongestRanks)
      ranks = ranks.substr(0, ranks.rfind(',', kLongestRanks - 3)) + ",...";
    if (!IsOfWholeRanks(group) || !words.empty())
      ranks.insert(0, CountRanks(group.ranks()) == 1 ? "rank " : "ranks ");
    words.push_back(std::move(ranks));
  } else if (group.has_pid()) {
    words.push_back(absl::StrCat("pid ", group.pid()));
  }
  return absl::StrCat("(", absl::StrJoin(words, ", "), ")");
}

std::string NodesOfThreads(const v1::StackGroup& group) {
  std::vector<std::string> names(group.nodes().begin(), group.nodes().end());
  if (group.node_count() > names.size()) return FormatCount(group.node_count(), "node");
  SortNodeNames(names);
  return BriefNodeList(names);
}

// Returns one label for each group, in columns.
Lines StackLabels(const ShownStacks& shown, bool is_whole) {
  const StackDifferences differences = DifferencesOf(shown);
  Lines labels(shown.groups.size());
  const auto add_column = [&](const auto& text_of, Style style, size_t gap) {
    size_t width = 0;
    for (size_t i = 0; i < labels.size(); ++i) {
      labels[i].Add(text_of(*shown.groups[i]), style);
      if (labels[i].width() <= kWidestStackLabel) width = std::max(width, labels[i].width());
    }
    for (Line& label : labels) label.PadTo(std::max(width, label.width()) + gap);
  };
  add_column(CountOfThreads, Style::kBold, 1);
  add_column([&](const auto& group) { return WhoseThreads(group, differences, is_whole); },
             Style::kPlain, 2);
  add_column(NodesOfThreads, Style::kAccent, 2);
  return labels;
}

std::string SourceOfCall(const v1::Frame& frame) {
  if (frame.file().empty() || !frame.has_line()) return frame.file();
  return absl::StrCat(frame.file(), ":", frame.line());
}

// Returns the calls of the short form, in which a run of equal calls stands once.
Lines ShortCalls(const v1::StackGroup& group) {
  Lines calls;
  const int count = group.frames_size();
  for (int first = 0, end = 0; first < count; first = end) {
    const v1::Frame& frame = group.frames(first);
    const std::string name = FrameName(frame);
    const std::string source = SourceOfCall(frame);
    while (end < count && FrameName(group.frames(end)) == name &&
           SourceOfCall(group.frames(end)) == source)
      ++end;
    Line& call = calls.emplace_back(name);
    if (!source.empty()) call.Add(" " + source, Style::kDim);
    if (end - first > 1 && !frame.function().empty())
      call.Add(absl::StrCat(" (", end - first, " times)"), Style::kDim);
  }
  return calls;
}

// Adds the calls to the last line, and to as many further lines as they need and may have.
void AppendShortCalls(const Lines& calls, size_t indent, size_t width, Lines& lines) {
  const Line more(" < ...", Style::kDim);
  const size_t last_line = lines.size() + kMostLinesOfStack - 1;
  for (const Line& call : calls) {
    const bool is_last = &call == &calls.back();
    const auto room = [&] {
      return Excess(width, lines.size() == last_line && !is_last ? more.width() : 0);
    };
    if (&call != &calls.front()) {
      if (lines.back().width() + 3 + call.width() <= room()) {
        lines.back().Add(" ");
      } else if (lines.size() < last_line) {
        lines.emplace_back().PadTo(indent);
      } else {
        lines.back().Append(more);
        return;
      }
      lines.back().Add("< ", Style::kDim);
    }
    lines.back().Append(call).CutTo(room());
  }
}

void AppendLongCalls(const v1::StackGroup& group, Lines& lines) {
  for (const v1::Frame& frame : group.frames()) {
    Line& line = lines.emplace_back().PadTo(kStackIndent).Add(FrameName(frame));
    if (!frame.file().empty()) line.Add("  " + SourceOfCall(frame));
    if (!frame.function().empty() && !frame.module().empty())
      line.Add(absl::StrCat("  [", frame.module(), "]"), Style::kDim);
  }
}

std::string BlockedNote(const v1::StackGroup& group) {
  if (group.blocked() == 0) return "";
  if (group.blocked() == group.count()) return "(state D) ";
  return absl::StrCat("(", group.blocked(), " in state D) ");
}

void AppendStackGroup(const v1::StackGroup& group, Line label, const StackStyle& style,
                      Lines& lines) {
  const bool is_below = style.is_long || label.width() + kNarrowestCalls > style.width;
  const bool is_whole = style.width == SIZE_MAX;
  const size_t indent = is_below ? kStackIndent : label.width();
  lines.push_back(std::move(label));
  if (is_below && !style.is_long) {
    lines.back().CutTo(style.width);
    lines.emplace_back().PadTo(indent);
  }
  lines.back().Add(BlockedNote(group), Style::kWarning);
  if (style.is_long) {
    AppendLongCalls(group, lines);
  } else {
    AppendShortCalls(ShortCalls(group), indent, style.width, lines);
  }
  if (!group.frames().empty() && group.problem().empty()) return;
  // The reason stands in place of the calls, or below them. A pipe gets it on the same line.
  Line lead = Line().PadTo(indent);
  if (!style.is_long && (group.frames().empty() || is_whole)) {
    lead = std::move(lines.back().Add(group.frames().empty() ? "" : "  "));
    lines.pop_back();
  }
  const std::string note = absl::StrCat(group.frames().empty() ? "no stack" : "incomplete",
                                        group.problem().empty() ? "" : ": ", group.problem());
  std::ranges::move(Wrap(lead, note, style.width, Style::kWarning), std::back_inserter(lines));
}

std::string TitleOfStacks(const JobStacks& entry, bool has_several_jobs) {
  const std::string job = "Job " + entry.job_id;
  const std::string time = FormatLocalTime(entry.stacks.take_time());
  switch (entry.stacks.reason()) {
    case v1::STACK_REASON_HANG:
      return absl::StrCat(job, " at ", time, ", when it had stopped making progress:");
    case v1::STACK_REASON_TIME_LIMIT:
      return absl::StrCat(job, " at ", time, ", shortly before its time limit:");
    default:
      return has_several_jobs ? job + ":" : "";
  }
}

}  // namespace

Lines StackLines(const v1::Stacks& stacks, const StackStyle& style) {
  const ShownStacks shown = ChooseStackGroups(stacks, style.all_threads);
  Lines labels = StackLabels(shown, style.is_long || style.width == SIZE_MAX);
  Lines lines;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (style.is_long && i > 0) lines.emplace_back();
    AppendStackGroup(*shown.groups[i], std::move(labels[i]), style, lines);
  }
  if (stacks.omitted_threads() > 0) {
    const std::string note =
        absl::StrCat("Left out: ", FormatCount(stacks.omitted_threads(), "thread"),
                     ", because the job has too many threads or different stacks.");
    std::ranges::move(Wrap({}, note, style.width, Style::kWarning), std::back_inserter(lines));
  }
  return lines;
}

Lines StackReportLines(const StackReport& report, const StackStyle& style) {
  Lines lines;
  // A finished job can have its threads in several entries.
  std::map<std::string, uint64_t> hidden_of_job;
  for (const JobStacks& entry : report.entries) {
    if (!lines.empty()) lines.emplace_back();
    if (const std::string title = TitleOfStacks(entry, report.has_several_jobs); !title.empty())
      std::ranges::move(Wrap({}, title, style.width, Style::kBold), std::back_inserter(lines));
    std::ranges::move(StackLines(entry.stacks, style), std::back_inserter(lines));
    uint64_t& of_job = hidden_of_job[entry.job_id];
    of_job = std::max(of_job, ChooseStackGroups(entry.stacks, style.all_threads).hidden_threads);
  }
  uint64_t hidden = 0;
  for (const auto& [job_id, count] : hidden_of_job) hidden += count;
  if (hidden == 0 || style.all_threads_hint.empty()) return lines;
  const std::string note = absl::StrCat(
      FormatCount(hidden, "more thread"), hidden == 1 ? " is" : " are",
      " hidden, such as launchers and helper threads; ", style.all_threads_hint, " shows all.");
  lines.emplace_back();
  std::ranges::move(Wrap({}, note, style.width, Style::kDim), std::back_inserter(lines));
  return lines;
}

}  // namespace jobtop
