#include "client/views/process_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/views/table.h"
#include "client/views/words.h"
#include "common/text.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/merge.h"

namespace jobtop {
namespace {

std::string FirstProcesses(const JobReport& report, size_t width, size_t count) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID", .optional = true},
               {.title = "NODE"},
               {.title = "STEP", .optional = true},
               {.title = "PID", .align = kRight},
               {.title = "USER"},
               {.title = "S"},
               {.title = "%CPU", .align = kRight},
               {.title = "RES", .align = kRight},
               {.title = "TIME+", .align = kRight},
               {.title = "COMMAND"}});
  for (size_t i = 0; i < count && i < report.processes.size(); ++i) {
    const ShownProcess& shown = report.processes[i];
    const v1::Process& process = shown.process;
    table.AddRow(
        {report.runs.size() > 1 ? shown.job_id : "", shown.node, StepLabel(process),
         absl::StrCat(process.pid()), process.has_uid() ? CachedUserName(process.uid()) : "",
         process.state(),
         process.has_cpu_percent() ? absl::StrFormat("%.1f", process.cpu_percent()) : "",
         process.has_rss_bytes() ? FormatSizeShort(static_cast<double>(process.rss_bytes())) : "",
         process.has_cpu_seconds() ? FormatTimePlus(process.cpu_seconds()) : "",
         CommandLabel(process)});
  }
  return table.Render(width);
}

std::string FrameTitle(const JobReport& report) {
  const v1::Run& run = report.runs.front().run;
  const v1::Facts& facts = run.facts();
  std::string title =
      JobTitle(report.runs.size() == 1 ? facts.display_id() : report.typed_id, facts, 24) + ": ";
  if (report.runs.size() > 1) {
    const auto running = std::ranges::count_if(
        report.runs, [](const ShownRun& shown) { return !shown.run.facts().has_end_time(); });
    return absl::StrCat(title, running, " of ", report.runs.size(), " started jobs are running");
  }
  absl::StrAppend(&title, StateName(facts.state()), " on ", NodeList(run), ", ",
                  FormatClockTime(run.wall_seconds()));
  if (facts.has_time_limit_seconds()) {
    absl::StrAppend(&title, " of ", FormatClockTime(facts.time_limit_seconds()));
  }
  return title;
}

std::string FrameTotals(const JobReport& report) {
  v1::Activity now;
  uint32_t cpus = 0;
  uint64_t memory_bytes = 0;
  for (const ShownRun& shown : report.runs) {
    if (shown.run.facts().has_end_time()) continue;
    AddActivity(shown.run.activity(), now);
    cpus += MeasuredCpus(shown.run).value_or(0);
    if (MissingNodes(shown.run).empty())
      memory_bytes += shown.run.facts().allocation().memory_bytes();
  }
  std::vector<std::string> figures;
  if (now.has_cpu_percent()) {
    figures.push_back(absl::StrFormat("CPUs busy %.2f%s", now.cpu_percent() / 100,
                                      cpus > 0 ? absl::StrCat(" of ", cpus) : ""));
  }
  if (now.has_memory_used_bytes()) {
    figures.push_back(absl::StrCat(
        "Memory ", FormatSize(static_cast<double>(now.memory_used_bytes())),
        memory_bytes > 0 ? " of " + FormatSize(static_cast<double>(memory_bytes)) : ""));
  }
  if (now.has_read_bytes_per_second()) {
    figures.push_back(absl::StrCat("Read ", FormatSizeShort(now.read_bytes_per_second()), "/s"));
    figures.push_back(absl::StrCat("Write ", FormatSizeShort(now.write_bytes_per_second()), "/s"));
  }
  return figures.empty() ? "Nothing is running" : absl::StrJoin(figures, "   ");
}

}  // namespace

std::string ProcessTable(const JobReport& report, size_t width) {
  return FirstProcesses(report, width, SIZE_MAX);
}

std::string Frame(const JobReport& report, size_t width, size_t lines) {
  std::vector<std::string> header = {FrameTitle(report), FrameTotals(report)};
  for (const std::string& warning : report.warnings) header.push_back("Warning: " + warning);
  header.emplace_back();
  std::string text;
  for (const std::string& line : header) {
    absl::StrAppend(&text, CutToWidth(EscapeForTerminal(line), width), "\n");
  }
  // One line is for the titles, and one for the count of what does not fit.
  const size_t room = lines - std::min(lines, header.size() + 2);
  text += FirstProcesses(report, width, room);
  if (const size_t shown = std::min(room, report.processes.size());
      shown < report.matching_processes) {
    absl::StrAppend(&text, "and ", report.matching_processes - shown, " more\n");
  }
  return text;
}

}  // namespace jobtop
