#include "views/summary_text.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "model/advice/memory_words.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/lustre.h"
#include "model/merge.h"
#include "model/report/event_text.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/stall.h"
#include "views/ending_text.h"
#include "views/equipment.h"
#include "views/gpus.h"
#include "views/oom_processes.h"
#include "views/phases.h"
#include "views/profile_text.h"
#include "views/several_runs_text.h"
#include "views/summary_notes.h"
#include "views/summary_tables.h"
#include "views/whereabouts_text.h"

namespace jobtop {
namespace {

constexpr size_t kLabelWidth = 10;
constexpr size_t kBarWidth = 15;
constexpr int kMostAdvice = 3;
constexpr size_t kMostCommands = 4;

void Append(Lines more, Lines& lines) { std::ranges::move(more, std::back_inserter(lines)); }

void AddRow(const std::string& label, const std::string& text, Lines& lines) {
  if (!text.empty()) Append(Wrap(Line(label).PadTo(kLabelWidth), text, kSummaryWidth), lines);
}

// Adds lines that are laid out already, with the label beside the first.
void AddBlock(const char* label, const Lines& block, Lines& lines) {
  for (const Line& line : block)
    lines.push_back(Line(std::exchange(label, "")).PadTo(kLabelWidth).Append(line));
}

size_t BarColumns(double share) {
  return static_cast<size_t>(std::lround((share > 0 ? std::min(share, 1.0) : 0) * kBarWidth));
}

// Adds a row with a bar. The bar is ASCII, since a job's output may be read in any program. Of its
// filled part, the share `waiting` is drawn as tildes.
void AddBar(const char* label, std::optional<double> share, const std::string& text, Lines& lines,
            double waiting = 0) {
  if (!share) return AddRow(label, text.empty() ? "unknown" : text, lines);
  std::string bar(BarColumns(std::min(*share, 1.0) * (1 - waiting)), '#');
  bar.resize(BarColumns(*share), '~');
  bar.resize(kBarWidth, '.');
  Line lead = Line(label).PadTo(kLabelWidth).Add("[" + bar + "]");
  Append(Wrap(lead.Add(absl::StrFormat(" %6s  ", Percent(share))), text, kSummaryWidth), lines);
}

std::string AtLeast(const v1::Run& run) {
  return HasGap(run.provenance(), v1::GAP_INTERRUPTED) ? "at least " : "";
}

std::string CpuText(const v1::Run& run) {
  if (!run.usage().has_cpu_seconds()) return "";
  std::string time =
      absl::StrCat("CPU time ", AtLeast(run), FormatDuration(run.usage().cpu_seconds()));
  const std::optional<uint32_t> cpus = MeasuredCpus(run);
  if (!cpus || !(run.wall_seconds() > 0)) return time;
  const double busy = run.usage().cpu_seconds() / run.wall_seconds();
  return absl::StrFormat("%.*f of %s busy, %s", busy < 100 ? 1 : 0, busy, FormatCount(*cpus, "CPU"),
                         time);
}

std::string CoresText(const v1::Run& run) {
  const std::optional<double> share = CoreEfficiency(run);
  if (!share || run.facts().allocation().cores() == run.facts().allocation().cpus()) return "";
  return absl::StrCat("its CPUs are the threads of ",
                      FormatCount(run.facts().allocation().cores(), "core"), ", which were ",
                      Percent(share), " busy");
}

std::string MemoryText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  if (!usage.has_memory_peak_bytes()) return "";
  std::string text = "peak " + Bytes(usage.memory_peak_bytes());
  if (PeakIsInDoubt(usage)) absl::StrAppend(&text, " to ", Bytes(usage.memory_peak_upper_bytes()));
  if (MemoryEfficiency(run))
    absl::StrAppend(&text, " of ", Bytes(run.facts().allocation().memory_bytes()));
  return text;
}

std::string NeedText(const v1::Usage& usage) {
  const std::string beyond = NeedBeyondPeak(usage);
  if (beyond.empty()) return "";
  return absl::StrCat("The job needs about ", Bytes(usage.memory_need_bytes()),
                      ", because the peak leaves out ", beyond, ".");
}

std::string MemoryRemarks(const v1::Usage& usage) {
  std::vector<std::string> remarks;
  const auto add = [&](uint64_t bytes, absl::string_view remark) {
    if (bytes > MemoryTolerance(usage)) remarks.push_back(absl::StrCat(Bytes(bytes), remark));
  };
  add(usage.tmpfs_peak_bytes(), " of it shared or in tmpfs");
  add(Excess(usage.cache_peak_bytes(),
             usage.reused_file_peak_bytes() + usage.locked_file_peak_bytes()),
      " of page cache not counted");
  add(usage.swap_peak_bytes(), " swapped out");
  if (usage.oom_kills() > 0)
    remarks.push_back(FormatCount(usage.oom_kills(), "process", "processes") +
                      " killed for lack of memory");
  return absl::StrJoin(remarks, "; ");
}

std::string ImbalanceText(const v1::Run& run) {
  std::vector<const v1::RunNode*> nodes;
  for (const v1::RunNode& node : run.nodes()) {
    if (CpuEfficiency(run, node)) nodes.push_back(&node);
  }
  if (nodes.size() < 2) return "";
  const auto load = [&run](const v1::RunNode* node) { return CpuEfficiency(run, *node); };
  const auto [least, most] = std::ranges::minmax(nodes, {}, load);
  std::string text = absl::StrCat("CPU from ", Percent(load(least)), " (", least->name(), ") to ",
                                  Percent(load(most)), " (", most->name(), ")");
  if (const v1::RunNode* fullest = FullestNode(run))
    absl::StrAppend(&text, "; memory up to ", Percent(MemoryEfficiency(*fullest)), " (",
                    fullest->name(), ")");
  return text;
}

std::string CommandsText(const v1::Run& run) {
  std::vector<std::string> phrases;
  for (const v1::Command& row : run.commands()) {
    const double share = row.cpu_seconds() / run.usage().cpu_seconds();
    const bool matters =
        row.has_name() ? share >= 0.01 && phrases.size() < kMostCommands : share >= 0.1;
    if (!matters || row.cpu_seconds() < 0.05) continue;
    phrases.push_back(
        absl::StrFormat("%s %.0f%%%s", CommandName(row), 100 * share,
                        row.count() > 1 ? absl::StrCat(" (x", row.count(), ")") : ""));
  }
  return absl::StrJoin(phrases, ", ");
}

std::string IoText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  if (!usage.has_read_bytes()) return "";
  const bool may_lack_the_end =
      run.provenance().io() == v1::SOURCE_PROC || HasGap(run.provenance(), v1::GAP_INTERRUPTED);
  // The kernel counts reads and writes alike on every kind of descriptor (rchar and wchar, in
  // fs/read_write.c), so an MPI job's traffic over TCP can be among them.
  return absl::StrCat(may_lack_the_end ? "at least " : "", Bytes(usage.read_bytes()), " in, ",
                      Bytes(usage.write_bytes()), " out (files, pipes and some sockets)");
}

// Some parallel file systems leave the storage counters at zero. A small figure therefore proves
// nothing, and is not shown.
std::string StorageText(const v1::Usage& usage) {
  std::vector<std::string> phrases;
  if (usage.storage_read_bytes() >= kMiB)
    phrases.push_back(Bytes(usage.storage_read_bytes()) + " read from disk");
  if (usage.storage_write_bytes() >= kMiB)
    phrases.push_back(Bytes(usage.storage_write_bytes()) + " written to disk");
  return absl::StrJoin(phrases, ", ");
}

std::string CpuWaitText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  std::vector<std::string> phrases;
  if (usage.run_queue_seconds() >=
      std::max(1.0, 0.1 * std::max(usage.cpu_seconds(), run.wall_seconds())))
    phrases.push_back("threads waited " + FormatDuration(usage.run_queue_seconds()) +
                      " in all for a free CPU");
  if (usage.cpu_throttled_seconds() >= 0.01)
    phrases.push_back("a CPU quota held it back for " +
                      FormatDuration(usage.cpu_throttled_seconds()));
  return absl::StrJoin(phrases, "; ");
}

std::string UntrackedText(const v1::Run& run) {
  const v1::Untracked& untracked = run.untracked();
  const double least = std::max(0.5, 0.005 * run.wall_seconds());
  std::vector<std::string> nodes;
  std::vector<std::string> shared;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.untracked().cpu_seconds() > least / run.nodes_size()) nodes.push_back(node.name());
    if (node.untracked().ambiguous_cpu_seconds() > least / run.nodes_size())
      shared.push_back(node.name());
  }
  std::vector<std::string> phrases;
  if (untracked.cpu_seconds() > least) {
    const std::string command = untracked.commands().empty() || !untracked.commands(0).has_name()
                                    ? ""
                                    : ", mostly " + untracked.commands(0).name();
    phrases.push_back(absl::StrFormat(
        "%.1f CPUs busy outside the job on %s%s; CPU time %s, memory peak %s",
        untracked.cpu_seconds() / run.wall_seconds(), BriefNodeList(nodes), command,
        FormatDuration(untracked.cpu_seconds()), Bytes(untracked.memory_peak_bytes())));
  }
  if (untracked.ambiguous_cpu_seconds() > least) {
    phrases.push_back(absl::StrCat(
        FormatDuration(untracked.ambiguous_cpu_seconds()), " of CPU time on ",
        BriefNodeList(shared),
        " is ambiguous: it ran outside any job while the owner had another job there"));
  }
  return absl::StrJoin(phrases, "; ");
}

void AddGpuRows(const v1::Run& run, Lines& lines) {
  if (HasGpus(run)) AddBar("GPU", GpuEfficiency(run), GpusText(run), lines);
  AddRow("", GpuActivityText(run), lines);
  for (const GpuProblem& problem : FindGpuProblems(run, GpuPeriod::kWholeRun))
    AddRow(problem.blame == GpuBlame::kNobody ? "Throttled" : "Fault", problem.text, lines);
}

void AddEquipmentRows(const v1::Equipment& equipment, Lines& lines) {
  if (BytesIn(equipment.lustre()) + OperationsIn(equipment.lustre()) > 0) {
    const char* label = "Lustre";
    for (const std::string& line : LustreLines(equipment.lustre(), /*exact=*/false))
      AddRow(std::exchange(label, ""), line, lines);
  }
  AddRow("Network", NetworkText(equipment), lines);
  AddRow("Energy", EnergyText(equipment), lines);
}

// Returns the end as " to 14:05:09", with the date if the job started on another day.
std::string EndOfPeriod(const v1::Facts& facts) {
  if (!facts.has_end_time()) return "";
  const std::string start = FormatLocalTime(facts.start_time());
  const std::string end = FormatLocalTime(facts.end_time());
  const size_t date_size = start.find(' ') + 1;
  return " to " + (end.starts_with(start.substr(0, date_size)) ? end.substr(date_size) : end);
}

std::string WhereAndWhen(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  if (facts.scheduler() == "run" || run.nodes().empty()) return "";
  return absl::StrCat(
      "On ", BriefNodeList(NodeNames(run)), facts.queue().empty() ? "" : ", queue " + facts.queue(),
      facts.account().empty() ? "" : ", account " + facts.account(),
      facts.has_start_time() ? ", from " + FormatLocalTime(facts.start_time()) + EndOfPeriod(facts)
                             : "");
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
  lines = Wrap(lead,
               HasEnded(shown.run.facts().state())
                   ? assessment.verdict()
                   : "So far, the" + assessment.verdict().substr(assessment.verdict().find(' ')),
               kSummaryWidth);
  AddRow("", assessment.reason(), lines);
  return lines;
}

Lines AllAdviceLines(const v1::Assessment& assessment, int most) {
  Lines lines;
  std::set<std::string> given;
  int shown = 0;
  int left_out = 0;
  for (const v1::Advice& whole : assessment.advice()) {
    v1::Advice advice = whole;
    advice.clear_directives();
    for (const std::string& line : whole.directives()) {
      if (given.insert(line).second) advice.add_directives(line);
    }
    // The advice on idle nodes has given the same directives already.
    if (whole.id() == "fewer-cpus" && advice.directives().empty() && !whole.directives().empty())
      continue;
    if (shown < most) {
      Append(AdviceLines(absl::StrCat(++shown, ". "), advice), lines);
    } else {
      ++left_out;
    }
  }
  if (left_out > 0)
    lines.emplace_back(absl::StrCat("'jobtop summary --verbose' shows ",
                                    FormatCount(left_out, "more suggestion"), "."));
  if (lines.empty() && !assessment.grade().empty() && assessment.grade() <= "B")
    lines.emplace_back("The request fits the job, so there is nothing to change.");
  if (!assessment.advice().empty() && !assessment.help_url().empty())
    lines.emplace_back("Help: " + assessment.help_url());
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
    const std::string when =
        "An earlier attempt, from " + FormatLocalTime(earlier.facts().start_time());
    if (style.all_attempts) {
      texts.push_back(RunText({.run = earlier}, {when + "."}, style.verbose));
    } else if (earlier.usage().has_cpu_seconds()) {
      notes.push_back(absl::StrCat(when, ", used ", FormatDuration(earlier.usage().cpu_seconds()),
                                   " of CPU time."));
    }
  }
  texts.push_back(RunText(shown, notes, style.verbose));
  return absl::StrJoin(texts, "\n");
}

}  // namespace

std::string SummaryHeading(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  constexpr size_t kNameWidth = 40;
  return absl::StrCat(facts.scheduler() == "run"
                          ? CutToWidth(EscapeForTerminal(facts.name()), kNameWidth)
                          : JobTitle(facts.display_id(), facts, kNameWidth),
                      ": ", Outcome(run));
}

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

Lines FigureLines(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  Lines lines;
  const CpuProfile profile = CpuProfileOf(run.usage()).value_or(CpuProfile());
  AddBar("CPU", CpuEfficiency(run), CpuText(run), lines, profile.waiting() * profile.coverage);
  AddRow("", CoresText(run), lines);
  AddRow("", CpuWaitText(run), lines);
  AddRow("Profile", ProfileText(run.usage()), lines);
  AddBar("Memory", MemoryEfficiency(run), MemoryText(run), lines);
  if (facts.request().memory_is_virtual() && run.usage().has_virtual_peak_bytes())
    AddRow("",
           absl::StrCat(facts.request().memory_resource().substr(
                            0, facts.request().memory_resource().find(',')),
                        " limits virtual memory, whose peak was ",
                        Bytes(run.usage().virtual_peak_bytes())),
           lines);
  AddRow("", NeedText(run.usage()), lines);
  AddRow("", MemoryRemarks(run.usage()), lines);
  AddBlock("Largest", OomProcessLines(run, kSummaryWidth - kLabelWidth), lines);
  AddGpuRows(run, lines);
  const std::string wall =
      run.has_wall_seconds() ? AtLeast(run) + FormatDuration(run.wall_seconds()) : "";
  if (run.has_wall_seconds() && facts.time_limit_seconds() > 0) {
    AddBar("Time", run.wall_seconds() / facts.time_limit_seconds(),
           wall + " of " + FormatClockTime(facts.time_limit_seconds()), lines);
  } else {
    AddBar("Time", std::nullopt, wall, lines);
  }
  AddRow("Untracked", UntrackedText(run), lines);
  AddRow("Nodes", ImbalanceText(run), lines);
  for (const char* label = "Ranks"; const std::string& line : BusiestAndIdlestRank(run))
    AddRow(std::exchange(label, ""), line, lines);
  AddRow("Commands", CommandsText(run), lines);
  AddBlock("Phases", PhaseLines(run, kSummaryWidth - kLabelWidth), lines);
  if (!run.from_accounting()) AddBar("I/O", std::nullopt, IoText(run), lines);
  AddRow("", StorageText(run.usage()), lines);
  AddEquipmentRows(run.equipment(), lines);
  for (const char* label = "Seen"; const v1::Event& event : run.events())
    AddRow(std::exchange(label, ""), EventText(event, run), lines);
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
  if (!report.recommendation || style.all_attempts || style.verbose)
    runs.ForEach(
        [&](const AssessedRun& shown) { add(AttemptsText(shown, style, runs.size == 1)); });
  if (report.recommendation) add(SeveralRunsText(report, runs));
  if (report.waiting > 0) add("Other jobs under this id have not started.\n");
}

std::string SummaryText(const JobReport& report, const SummaryStyle& style) {
  return CollectText(
      [&](const TextSink& out) { WriteSummaryText(report, ReaderOf(report.runs), style, out); });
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
