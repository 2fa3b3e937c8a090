#include "views/spread_text.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "views/summary_text.h"
#include "views/table.h"
#include "views/words.h"

namespace jobtop {
namespace {

constexpr size_t kMostListedRuns = 12;

// Wall time, CPU efficiency, and the memory peak.
using Figures = std::array<std::optional<double>, 3>;

Figures FiguresOf(const v1::Run& run) {
  Figures figures = {std::nullopt, CpuEfficiency(run), std::nullopt};
  if (run.has_wall_seconds()) figures[0] = run.wall_seconds();
  if (run.usage().has_memory_peak_bytes()) figures[2] = run.usage().memory_peak_bytes();
  return figures;
}

void AddFigures(const std::string& name, const std::string& state, const Figures& figures,
                const std::string& grade, Table& table) {
  table.AddRow({name, state, figures[0] ? FormatDuration(*figures[0]) : "", Percent(figures[1]),
                figures[2] ? FormatSize(*figures[2]) : "", grade});
}

void AddSpread(const JobReport& report, Table& table) {
  std::array<std::vector<double>, 3> values;
  for (const ShownRun& shown : report.runs) {
    const Figures figures = FiguresOf(shown.run);
    for (size_t i = 0; i < figures.size(); ++i) {
      if (const std::optional<double> value = figures[i]) values[i].push_back(*value);
    }
  }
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

std::string Tallied(const std::map<std::string, size_t>& counts) {
  return absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first);
  });
}

}  // namespace

std::string SpreadText(const JobReport& report) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID"},
               {.title = "STATE"},
               {.title = "TIME", .align = kRight},
               {.title = "CPU-EFF", .align = kRight},
               {.title = "MEMORY PEAK", .align = kRight},
               {.title = "GRADE"}});
  std::map<std::string, size_t> states;
  std::map<std::string, size_t> grades;
  for (const ShownRun& shown : report.runs) {
    const v1::Facts& facts = shown.run.facts();
    ++states[StateWords(facts.state())];
    if (!shown.assessment.grade().empty()) ++grades[shown.assessment.grade()];
    if (report.runs.size() <= kMostListedRuns)
      AddFigures(ShortJobId(facts), StateWords(facts.state()), FiguresOf(shown.run),
                 shown.assessment.grade(), table);
  }
  AddSpread(report, table);
  const std::string heading =
      absl::StrCat(FormatCount(report.runs.size(), "job"), ": ", Tallied(states),
                   grades.empty() ? "" : "; grades: " + Tallied(grades));
  std::string text =
      absl::StrCat(PlainText(Wrap("", heading, kSummaryWidth)), "\n", table.Render(kSummaryWidth));
  if (report.recommendation)
    absl::StrAppend(&text, "\n", PlainText(AdviceLines("", *report.recommendation)));
  return text;
}

}  // namespace jobtop
