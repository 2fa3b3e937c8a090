#include "views/phases.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "model/stretches.h"
#include "views/table.h"

namespace jobtop {
namespace {

double BusyCpusOf(const v1::Phase& phase) {
  const double seconds = phase.end_time() - phase.start_time();
  return seconds > 0 ? phase.cpu_seconds() / seconds : 0;
}

bool IsIdlePhase(const v1::Phase& phase, const v1::Run& run) {
  return phase.cpu_command().empty() &&
         BusyCpusOf(phase) <= kIdleCpusOfPhase * std::max(1, run.nodes_size());
}

std::string CommandsOfPhase(const v1::Phase& phase, bool with_second) {
  const auto with_share = [&phase](const std::string& command, double cpu_seconds) {
    const double share = phase.cpu_seconds() > 0 ? cpu_seconds / phase.cpu_seconds() : 0;
    return absl::StrFormat("%s %.0f%%", command, 100 * share);
  };
  if (phase.cpu_command().empty()) return "(other)";
  std::string text = with_share(phase.cpu_command(), phase.command_cpu_seconds());
  if (with_second && !phase.second_command().empty())
    absl::StrAppend(&text, ", ", with_share(phase.second_command(), phase.second_cpu_seconds()));
  return text;
}

// A phase's second command is named only if its cell then has at most `widest` columns.
Table TableOfPhases(const v1::Run& run, size_t widest) {
  Table table({{.title = "FROM"},
               {.title = "FOR", .align = Table::Align::kRight},
               {.title = "CPUS", .align = Table::Align::kRight},
               {.title = "MOST CPU TIME"},
               {.title = "MOST MEMORY", .optional = true}});
  for (const v1::Phase& phase : run.phases()) {
    Line commands = CommandsOfPhase(phase, /*with_second=*/true);
    if (commands.width() > widest) commands = CommandsOfPhase(phase, /*with_second=*/false);
    const double cpus = BusyCpusOf(phase);
    const int decimals = cpus < 0.1 && !phase.cpu_command().empty() ? 2 : cpus < 100 ? 1 : 0;
    table.AddRow(
        {FormatClockTime(phase.start_time() - run.phases(0).start_time()),
         RoughDuration(phase.end_time() - phase.start_time()),
         absl::StrFormat("%.*f", decimals, cpus),
         IsIdlePhase(phase, run) ? "(idle)" : commands.CutTo(widest),
         phase.has_command_memory_bytes()
             ? absl::StrCat(phase.memory_command(), " ", Bytes(phase.command_memory_bytes()))
             : ""});
  }
  return table;
}

}  // namespace

Lines PhaseLines(const v1::Run& run, size_t width) {
  constexpr size_t kWidthOfOneCommand = 20;
  constexpr double kShortestRunSeconds = 5;
  if (run.phases_size() < 2 ||
      run.phases().rbegin()->end_time() - run.phases(0).start_time() < kShortestRunSeconds)
    return {};
  size_t widest = 2 * kWidthOfOneCommand + 2;
  while (widest > kWidthOfOneCommand && TableOfPhases(run, widest).FullWidth() > width) widest -= 2;
  return TableOfPhases(run, widest).Arrange(width);
}

void PutPhases(Json& object, const v1::Run& run) {
  for (const v1::Phase& phase : run.phases()) {
    Json entry = Json::object();
    PutNumbers(entry, phase);
    entry["cpu_seconds"] = Rounded(phase.cpu_seconds());  // PutNumbers would leave out a 0.
    entry["idle"] = IsIdlePhase(phase, run);
    Put(entry, "cpu_command", phase.cpu_command());
    Put(entry, "second_command", phase.second_command());
    Put(entry, "memory_command", phase.memory_command());
    object["phases"].push_back(std::move(entry));
  }
}

}  // namespace jobtop
