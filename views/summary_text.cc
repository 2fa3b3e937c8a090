#include "views/summary_text.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/job_ids.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/stall.h"
#include "views/ending_text.h"
#include "views/gpus.h"
#include "views/oom_processes.h"
#include "views/several_runs_text.h"
#include "views/summary_notes.h"
#include "views/summary_rows.h"
#include "views/summary_tables.h"
#include "views/whereabouts_text.h"

namespace jobtop {
namespace {

constexpr size_t kLabelWidth = 10;
constexpr size_t kBarWidth = 15;
constexpr int kMostAdvice = 3;

void Append(Lines more, Lines& lines) { std::ranges::move(more, std::back_inserter(lines)); }

void AddRow(const std::string& label, const std::string& text, Lines& lines) {
  if (!text.empty()) Append(Wrap(Line(label).PadTo(kLabelWidth), text, kSummaryWidth), lines);
}

size_t BarColumns(double share) {
  return static_cast<size_t>(std::lround((share > 0 ? std::min(share, 1.0) : 0) * kBarWidth));
}

// The bar is ASCII, since a job's output may be read in any program. Waiting is drawn as tildes.
Line BarOf(double share, double waiting) {
  std::string bar(BarColumns(std::min(share, 1.0) * (1 - waiting)), '#');
  bar.resize(BarColumns(share), '~');
  bar.resize(kBarWidth, '.');
  return absl::StrFormat("[%s] %6s  ", bar, Percent(share));
}

Lines GradeLines(const AssessedRun& shown) {
  const v1::Assessment& assessment = shown.assessment;
  Lines lines;
  if (assessment.grade().empty()) {
    AddRow("Grade", assessment.reason(), lines);
    return lines;
  }
  std::string scale = " A B C D E F G ";
  const size_t at = std::min(scale.find(assessment.grade()), scale.size() - 2);
  scale[at - 1] = '[';
  scale[at + 1] = ']';
  const Line lead = Line("Grade " + assessment.grade() + (shown.run.from_accounting() ? "?" : ""))
                        .PadTo(kLabelWidth)
                        .Add(absl::StripLeadingAsciiWhitespace(scale))
                        .Add(" ");
  lines = Wrap(lead, VerdictText(shown), kSummaryWidth);
  AddRow("", assessment.reason(), lines);
  return lines;
}

Lines AllAdviceLines(const v1::Assessment& assessment, int most) {
  Lines lines;
  int shown = 0;
  int left_out = 0;
  for (const v1::Advice& advice : DistinctAdvice(assessment)) {
    if (shown < most) {
      Append(AdviceLines(absl::StrCat(++shown, ". "), advice), lines);
    } else {
      ++left_out;
    }
  }
  if (left_out > 0)
    lines.emplace_back(absl::StrCat("'jobtop summary --verbose' shows ",
                                    FormatCount(left_out, "more suggestion"), "."));
  if (const std::string praise = PraiseText(assessment); !praise.empty())
    lines.emplace_back(praise);
  if (!assessment.advice().empty() && !assessment.help_url().empty())
    lines.emplace_back("Help: " + assessment.help_url());
  if (!assessment.page_url().empty()) lines.emplace_back("Plots: " + assessment.page_url());
  return lines;
}

// This is empty unless the job ended badly.
Lines EndingLines(const v1::Run& run) {
  Lines lines;
  const bool has_stalled = FindStall(run).has_value();
  Lines where = WhereaboutsLines(run, Line(has_stalled ? "Stuck" : "Where").PadTo(kLabelWidth),
                                 kSummaryWidth);
  if (!EndedBadly(run)) return where;
  AddRow("Cause", CauseOfEnding(run), lines);
  // Ranks that spin were still using CPUs, which would only mislead.
  if (!has_stalled) AddRow("", LastActivity(run), lines);
  Append(std::move(where), lines);
  // A path stays on one line, so that it can be copied.
  for (const auto& [label, path] : {std::pair("Output", run.facts().output_path()),
                                    std::pair("Errors", run.facts().error_path())}) {
    if (!path.empty()) lines.push_back(Line(label).PadTo(kLabelWidth).Add(path));
  }
  return lines;
}

std::string RunText(const AssessedRun& shown, std::vector<std::string> notes, bool verbose) {
  const v1::Run& run = shown.run;
  Lines heading = Wrap("", SummaryHeading(run), kSummaryWidth);
  if (const std::string where = WhereAndWhen(run); !where.empty())
    Append(Wrap("", where, kSummaryWidth), heading);
  Lines figures = FigureLines(run);
  const std::vector<std::string> caveats = Caveats(run, verbose);
  notes.insert(notes.begin(), caveats.begin(), caveats.end());
  for (const std::string& note : notes) AddRow(&note == notes.data() ? "Note" : "", note, figures);
  std::vector<std::string> blocks = {
      PlainText(heading), PlainText(EndingLines(run)), PlainText(GradeLines(shown)),
      PlainText(figures),
      PlainText(AllAdviceLines(shown.assessment,
                               verbose ? shown.assessment.advice_size() : kMostAdvice))};
  if (verbose)
    blocks.insert(blocks.end(),
                  {NodeTable(run), GpuTable(run), StepTable(run), CommandsTable(run)});
  std::erase(blocks, "");
  return absl::StrJoin(blocks, "\n");
}

std::string AttemptsText(const AssessedRun& shown, const SummaryStyle& style, bool is_alone) {
  std::vector<std::string> texts;
  std::vector<std::string> notes;
  if (std::string note = ComponentNote(shown.run.facts()); is_alone && !note.empty())
    notes.push_back(std::move(note));
  if (const uint32_t restarts = shown.run.facts().restarts(); restarts > 0) {
    notes.push_back(absl::StrCat(
        "This is attempt ", restarts + 1, ".",
        shown.earlier_attempts.size() < restarts
            ? " To see attempts that ran on other nodes, name those nodes with --nodes."
            : ""));
  }
  for (const v1::Run& earlier : shown.earlier_attempts) {
    if (style.all_attempts) {
      texts.push_back(
          RunText({.run = earlier}, {EarlierAttemptName(earlier) + "."}, style.verbose));
    } else if (std::string note = EarlierAttemptNote(earlier); !note.empty()) {
      notes.push_back(std::move(note));
    }
  }
  texts.push_back(RunText(shown, notes, style.verbose));
  return absl::StrJoin(texts, "\n");
}

}  // namespace

std::string SummaryHeading(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  constexpr size_t kNameWidth = 40;
  // Only `jobtop run` itself knows its command, and not its daemon.
  const std::string command = facts.name().empty() ? "The command" : facts.name();
  return absl::StrCat(facts.scheduler() == "run"
                          ? CutToWidth(EscapeForTerminal(command), kNameWidth)
                          : JobTitle(facts.display_id(), facts, kNameWidth),
                      ": ", Outcome(run));
}

Lines FigureLines(const v1::Run& run) {
  Lines lines;
  for (SummaryRow& row : FigureRows(run, kSummaryWidth - kLabelWidth)) {
    for (const Line& line : row.table)
      lines.push_back(Line(std::exchange(row.label, "")).PadTo(kLabelWidth).Append(line));
    Line lead = Line(row.label).PadTo(kLabelWidth);
    if (row.share) lead.Append(BarOf(*row.share, row.waiting));
    if (row.table.empty()) Append(Wrap(lead, row.text, kSummaryWidth), lines);
  }
  return lines;
}

Lines AdviceLines(const std::string& lead, const v1::Advice& advice) {
  Lines lines = Wrap(lead, advice.text(), kSummaryWidth);
  // Directives are not indented, because Slurm reads a pasted one only at the start of a line.
  for (const std::string& directive : advice.directives()) lines.emplace_back(directive);
  return lines;
}

void WriteSummaryText(const JobReport& report, const AssessedRunReader& runs,
                      const SummaryStyle& style, const TextSink& out) {
  const char* gap = "";
  const auto add = [&gap, &out](const std::string& text) { out(std::exchange(gap, "\n") + text); };
  const bool is_only_run = runs.size == 1 && report.missing_tasks.empty();
  if (!report.recommendation || is_only_run || style.all_attempts || style.verbose)
    runs.ForEach(
        [&](const AssessedRun& shown) { add(AttemptsText(shown, style, runs.size == 1)); });
  if (report.recommendation) add(SeveralRunsText(report, runs));
  if (report.waiting > 0) add("Other jobs under this id have not started.\n");
}

std::string SummaryText(const JobReport& report, const SummaryStyle& style) {
  return CollectText(
      [&](const TextSink& out) { WriteSummaryText(report, ReaderOf(report.runs), style, out); });
}

bool GetsBriefSummary(const v1::Run& run, double min_wall_seconds) {
  return run.wall_seconds() < min_wall_seconds && run.facts().state() != v1::JOB_STATE_TIMEOUT;
}

std::string BriefSummaryText(const AssessedRun& shown) {
  const v1::Run& run = shown.run;
  // A job that a Slurm array's task submits inherits that task's id in its environment. So without
  // the scheduler's word, only the task whose own id is the array's is known to be a task.
  const v1::Facts& facts = run.facts();
  const bool is_in_doubt =
      run.facts_inferred() && WholeJobId(facts.display_id()) != WholeJobId(facts.job_id());
  Lines lines = Wrap("",
                     absl::StrCat("Job ", is_in_doubt ? facts.job_id() : facts.display_id(), ": ",
                                  Outcome(run), " after ", FormatDuration(run.wall_seconds()),
                                  EndedBadly(run) ? "." : ", too short to grade."),
                     kSummaryWidth);
  if (const std::string cause = CauseOfEnding(run); !cause.empty())
    Append(Wrap("", cause, kSummaryWidth), lines);
  Append(WhereaboutsLines(run, "", kSummaryWidth), lines);
  if (IsComplete(run) && run.usage().has_cpu_seconds() && run.usage().has_memory_peak_bytes()) {
    Append(Wrap("",
                absl::StrCat("CPU time ", FormatDuration(run.usage().cpu_seconds()), ", memory ",
                             MemoryText(run), "."),
                kSummaryWidth),
           lines);
  }
  Append(OomProcessLines(run, kSummaryWidth), lines);
  if (const std::string note = ComponentNote(run.facts()); !note.empty())
    Append(Wrap("", note, kSummaryWidth), lines);
  for (const v1::Advice& advice : shown.assessment.advice()) Append(AdviceLines("", advice), lines);
  return PlainText(lines);
}

}  // namespace jobtop
