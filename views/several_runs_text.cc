#include "views/several_runs_text.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/alternatives.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/ending.h"
#include "model/gpu_use.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/task_ranges.h"
#include "views/ending_text.h"
#include "views/summary_text.h"
#include "views/table.h"

namespace jobtop {
namespace {

constexpr size_t kMostListedRuns = 12;

// A run's wall time, CPU efficiency, memory peak and use of its GPUs, in that order.
using Figures = std::array<std::optional<double>, 4>;

Figures FiguresOf(const v1::Run& run) {
  Figures figures = {std::nullopt, CpuEfficiency(run), std::nullopt, GpuEfficiency(run)};
  if (run.has_wall_seconds()) figures[0] = run.wall_seconds();
  if (run.usage().has_memory_peak_bytes()) figures[2] = run.usage().memory_peak_bytes();
  return figures;
}

void AddFigures(const std::string& name, const std::string& state, const Figures& figures,
                const std::string& grade, Table& table) {
  table.AddRow({name, state, figures[0] ? FormatDuration(*figures[0]) : "", Percent(figures[1]),
                Percent(figures[3]), figures[2] ? FormatSize(*figures[2]) : "", grade});
}

// The known values of each figure, over all runs.
using FigureValues = std::array<std::vector<double>, 4>;

void AddLeastMedianMost(FigureValues values, Table& table) {
  for (std::vector<double>& each : values) std::ranges::sort(each);
  for (const auto& [name, halves] :
       {std::pair("least", 0), std::pair("median", 1), std::pair("most", 2)}) {
    Figures figures;
    for (size_t i = 0; i < figures.size(); ++i) {
      if (values[i].empty()) continue;
      const size_t twice = (values[i].size() - 1) * halves;
      figures[i] = (values[i][twice / 2] + values[i][(twice + 1) / 2]) / 2;
    }
    AddFigures(name, " ", figures, " ", table);
  }
}

std::string ListCounts(const std::map<std::string, size_t>& counts) {
  return absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first);
  });
}

// Names tasks as "task 3" or "tasks 3,7-9", or as "40 tasks" where the list would be long.
std::string NameTasks(const std::vector<uint32_t>& tasks) {
  constexpr size_t kLongestList = 30;
  const std::string list = TaskList(tasks);
  if (list.size() > kLongestList) return absl::StrCat(tasks.size(), " tasks");
  return (tasks.size() == 1 ? "task " : "tasks ") + list;
}

Lines FailedTaskLines(const FailedTasks& array) {
  Lines lines;
  const auto add = [&lines](const char* lead, const std::string& text) {
    std::ranges::move(Wrap(lead, text, kSummaryWidth), std::back_inserter(lines));
  };
  add("", absl::StrCat(FormatCount(array.tasks.size(), "task"), " of array ", array.array_id,
                       " did not complete:"));
  for (const FailedTasks::Group& group : array.groups)
    add("  ", absl::StrCat(NameTasks(group.tasks), ": ", Outcome(group.ending)));
  if (!array.unknown_tasks.empty()) {
    add("",
        absl::StrCat("There is no record of the exit status of ", NameTasks(array.unknown_tasks),
                     ". Check the output to see whether that work was done."));
  }
  if (array.lacks_cancelled_tasks) {
    add("",
        "More tasks were cancelled before they started. The scheduler has not kept their numbers, "
        "so add them to the range yourself.");
  }
  if (array.directives.empty()) return lines;
  add("", absl::StrCat("To run only the ", array.tasks.size() == 1 ? "task" : "tasks",
                       " that did not complete, ",
                       array.directives.size() == 1
                           ? "submit the script again with this range:"
                           : "submit the script once with each of these ranges:"));
  lines.insert(lines.end(), array.directives.begin(), array.directives.end());
  return lines;
}

Lines ComparisonLines(const Comparison& comparison) {
  Lines lines;
  const auto add = [&lines](const char* lead, const std::string& text) {
    std::ranges::move(Wrap(lead, text, kSummaryWidth), std::back_inserter(lines));
  };
  std::map<ComparedTopic::Outcome, std::vector<std::string>> titles;
  for (const ComparedTopic& topic : comparison.topics) titles[topic.outcome].push_back(topic.title);
  add("", absl::StrCat(comparison.headline, titles.contains(ComparedTopic::Outcome::kDifferent)
                                                ? " This is what differed:"
                                                : " No other figure differed much."));
  for (const ComparedTopic& topic : comparison.topics) {
    if (topic.outcome != ComparedTopic::Outcome::kDifferent) continue;
    add("- ", absl::StrCat(absl::AsciiStrToUpper(topic.title.substr(0, 1)), topic.title.substr(1),
                           ": ", topic.text));
  }
  for (const auto& [outcome, lead] :
       {std::pair(ComparedTopic::Outcome::kAlike, "The jobs were alike in "),
        std::pair(ComparedTopic::Outcome::kUnknown, "There are no figures to compare for ")}) {
    if (titles.contains(outcome)) add("", absl::StrCat(lead, JoinWithAnd(titles[outcome]), "."));
  }
  return lines;
}

}  // namespace

std::string SeveralRunsText(const JobReport& report, const AssessedRunReader& runs) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID"},
               {.title = "STATE"},
               {.title = "TIME", .align = kRight},
               {.title = "CPU-EFF", .align = kRight},
               {.title = "GPU-EFF", .align = kRight, .optional = true},
               {.title = "MEMORY PEAK", .align = kRight},
               {.title = "GRADE"}});
  std::map<std::string, size_t> states;
  std::map<std::string, size_t> grades;
  FigureValues values;
  runs.ForEach([&](const AssessedRun& shown) {
    const v1::Facts& facts = shown.run.facts();
    ++states[StateWords(ShownState(shown.run))];
    if (!shown.assessment.grade().empty()) ++grades[shown.assessment.grade()];
    const Figures figures = FiguresOf(shown.run);
    for (size_t i = 0; i < figures.size(); ++i) {
      if (const std::optional<double> value = figures[i]) values[i].push_back(*value);
    }
    if (runs.size <= kMostListedRuns)
      AddFigures(ShortJobId(facts), StateWords(ShownState(shown.run)), figures,
                 shown.assessment.grade(), table);
  });
  if (!report.comparison) AddLeastMedianMost(std::move(values), table);
  const std::string heading = absl::StrCat(FormatCount(runs.size, "job"), ": ", ListCounts(states),
                                           grades.empty() ? "" : "; grades: " + ListCounts(grades));
  std::string text =
      absl::StrCat(PlainText(Wrap("", heading, kSummaryWidth)), "\n", table.Render(kSummaryWidth));
  if (report.comparison)
    absl::StrAppend(&text, "\n", PlainText(ComparisonLines(*report.comparison)));
  for (const FailedTasks& array : report.failed_tasks)
    absl::StrAppend(&text, "\n", PlainText(FailedTaskLines(array)));
  if (report.recommendation)
    absl::StrAppend(&text, "\n", PlainText(AdviceLines("", report.recommendation->advice)));
  return text;
}

}  // namespace jobtop
