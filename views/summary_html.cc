#include "views/summary_html.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "model/timeline.h"
#include "model/waiting.h"
#include "views/html.h"
#include "views/several_runs_text.h"
#include "views/shortfalls.h"
#include "views/summary_notes.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

constexpr size_t kMostRunsOnPage = 50;

std::string Preformatted(const std::string& text) {
  std::string html = "<pre>";
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n'))
    absl::StrAppend(&html, HtmlText(line), "\n");
  return html + "</pre>\n";
}

// Draws the grade like the energy label of a household appliance.
std::string LabelHtml(const std::string& grade) {
  constexpr std::array kColours = {"#00a651", "#50b848", "#bed630", "#fff200",
                                   "#fdb913", "#f37021", "#ed1c24"};
  std::string html = absl::StrFormat(
      R"(<svg width="220" height="168" role="img" aria-label="Grade %s">)", HtmlText(grade));
  for (int i = 0; i < static_cast<int>(kColours.size()); ++i) {
    const std::string letter(1, static_cast<char>('A' + i));
    absl::StrAppendFormat(
        &html,
        R"(<path d="M0 %d h%d l11 11 l-11 11 H0z" fill="%s"/><text x="7" y="%d" style="fill:#000;font:bold 15px sans-serif">%s</text>)",
        24 * i, 50 + 15 * i, kColours[i], 24 * i + 16, letter);
    if (letter != grade) continue;
    absl::StrAppendFormat(
        &html,
        R"(<path d="M220 %d h-42 l-11 11 l11 11 H220z" fill="#222" stroke="#888"/><text x="190" y="%d" style="fill:#fff;font:bold 18px sans-serif">%s</text>)",
        24 * i, 24 * i + 17, letter);
  }
  return html + "</svg>\n";
}

std::string CpusText(double cpus) { return absl::StrFormat("%.1f CPUs", cpus); }
std::string BusyGpusText(double gpus) { return absl::StrFormat("%.1f GPUs", gpus); }
std::string WattsText(double watts) { return absl::StrFormat("%.0f W", watts); }
std::string SizePerSecond(double bytes) { return FormatSize(bytes) + "/s"; }

std::string TimePlots(const v1::Run& run) {
  const auto bars = [&run](v1::Quantity quantity, double TimelinePoint::*level) {
    std::vector<Plot::Bar> all;
    for (const TimelinePoint& point : PointsOf(run.timeline(), quantity))
      all.push_back({.width = point.seconds,
                     .value = point.*level,
                     .name = FormatClockTime(point.time - run.timeline().start_time())});
    return all;
  };
  std::vector<Plot::Bar> io = bars(v1::QUANTITY_READ, &TimelinePoint::mean);
  const std::vector<Plot::Bar> writes = bars(v1::QUANTITY_WRITE, &TimelinePoint::mean);
  for (size_t i = 0; i < io.size() && i < writes.size(); ++i) io[i].value += writes[i].value;
  std::vector<Plot::Bar> cpus = bars(v1::QUANTITY_CPU, &TimelinePoint::mean);
  const std::vector<Plot::Bar> waiting = bars(v1::QUANTITY_WAITING, &TimelinePoint::mean);
  for (size_t i = 0; i < cpus.size() && i < waiting.size(); ++i) cpus[i].waiting = waiting[i].value;
  const auto if_known = [](const Plot& plot) { return plot.bars.empty() ? "" : PlotHtml(plot); };
  const v1::Resources& allocation = run.facts().allocation();
  return absl::StrCat(
      PlotHtml({"Busy CPUs", cpus, CpusText, 1.0 * allocation.cpus()}),
      PlotHtml({"Memory", bars(v1::QUANTITY_MEMORY, &TimelinePoint::peak), FormatSize,
                static_cast<double>(allocation.memory_bytes())}),
      PlotHtml({"Reads and writes", io, SizePerSecond}),
      if_known({"Busy GPUs", bars(v1::QUANTITY_GPU, &TimelinePoint::mean), BusyGpusText,
                1.0 * run.equipment().gpus_size()}),
      if_known({"Power, estimated", bars(v1::QUANTITY_POWER, &TimelinePoint::mean), WattsText}),
      if_known({"The nodes' network traffic", bars(v1::QUANTITY_NETWORK, &TimelinePoint::mean),
                SizePerSecond}),
      if_known({"The nodes' Lustre traffic", bars(v1::QUANTITY_LUSTRE, &TimelinePoint::mean),
                SizePerSecond}));
}

std::string NodePlots(const v1::Run& run) {
  Plot cpu{.title = "Busy CPUs", .format = CpusText};
  Plot memory{.title = "Memory peak", .format = FormatSize};
  Plot io{.title = "Read and written", .format = FormatSize};
  for (const v1::RunNode& node : run.nodes()) {
    const v1::Usage& usage = node.usage();
    if (!usage.has_cpu_seconds() || !(run.wall_seconds() > 0)) continue;
    cpu.bars.push_back({.value = usage.cpu_seconds() / run.wall_seconds(),
                        .name = node.name(),
                        .waiting = WaitingSeconds(usage).value_or(0) / run.wall_seconds()});
    memory.bars.push_back(
        {.value = static_cast<double>(usage.memory_peak_bytes()), .name = node.name()});
    io.bars.push_back({.value = static_cast<double>(usage.read_bytes() + usage.write_bytes()),
                       .name = node.name()});
    cpu.limit = std::max<double>(cpu.limit, node.allocation().cpus());
    memory.limit = std::max(memory.limit, static_cast<double>(node.allocation().memory_bytes()));
  }
  return PlotHtml(cpu) + PlotHtml(memory) + PlotHtml(io);
}

std::string RunHtml(const AssessedRun& shown) {
  const v1::Run& run = shown.run;
  const v1::Assessment& assessment = shown.assessment;
  std::string html = absl::StrCat(
      "<h1>", HtmlText(SummaryHeading(run)), "</h1>\n<p><strong>", HtmlText(assessment.verdict()),
      "</strong> ", HtmlText(assessment.reason()), "</p>\n<div class=row>",
      assessment.grade().empty() ? "" : LabelHtml(assessment.grade()),
      Preformatted(PlainText(EndingLines(run)) + PlainText(FigureLines(run))), "</div>\n");
  for (const std::string& note : Caveats(run, /*verbose=*/true))
    absl::StrAppend(&html, "<p>", HtmlText(note), "</p>\n");
  if (!assessment.advice().empty()) html += "<h2>Advice</h2>\n";
  for (const v1::Advice& advice : assessment.advice()) {
    absl::StrAppend(&html, "<p>", HtmlText(advice.text()), "</p>\n");
    if (!advice.directives().empty())
      html += Preformatted(absl::StrJoin(advice.directives(), "\n"));
  }
  if (!assessment.help_url().empty())
    absl::StrAppend(&html, "<p>Help: ", HtmlText(assessment.help_url()), "</p>\n");
  absl::StrAppend(&html, "<h2>Over time</h2><div class=row>", TimePlots(run), "</div>\n");
  if (run.nodes_size() > 1)
    absl::StrAppend(&html, "<h2>Across nodes</h2><div class=row>", NodePlots(run), "</div>\n");
  return html;
}

}  // namespace

std::string SummaryHtml(const JobReport& report, const AssessedRunReader& runs) {
  std::string body = ShortfallsHtml(report.shortfalls);
  if (report.recommendation) body += Preformatted(SeveralRunsText(report, runs));
  for (size_t i = 0; i < runs.size && i < kMostRunsOnPage; ++i) body += RunHtml(*runs.at(i));
  if (runs.size > kMostRunsOnPage)
    absl::StrAppend(&body, "<p>Only the first ", kMostRunsOnPage,
                    " jobs are shown in detail.</p>\n");
  return HtmlPage("Job " + report.typed_id, body);
}

}  // namespace jobtop
