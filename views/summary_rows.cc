#include "views/summary_rows.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/advice/memory_words.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/job_states.h"
#include "model/lustre.h"
#include "model/merge.h"
#include "model/report/event_text.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/equipment.h"
#include "views/gpus.h"
#include "views/oom_processes.h"
#include "views/phases.h"
#include "views/profile_text.h"

namespace jobtop {
namespace {

constexpr size_t kMostCommands = 4;

void AddFigure(const char* label, const std::string& text, SummaryRows& rows) {
  if (!text.empty()) rows.push_back({.label = label, .text = text});
}

void AddTable(const char* label, Lines table, SummaryRows& rows) {
  if (!table.empty()) rows.push_back({.label = label, .table = std::move(table)});
}

void AddMeter(const char* label, std::optional<double> share, const std::string& text,
              SummaryRows& rows, double waiting = 0) {
  rows.push_back({.label = label,
                  .text = !share && text.empty() ? "unknown" : text,
                  .share = share,
                  .waiting = waiting});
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

void AddGpuRows(const v1::Run& run, SummaryRows& rows) {
  if (HasGpus(run)) AddMeter("GPU", GpuEfficiency(run), GpusText(run), rows);
  AddFigure("", GpuActivityText(run), rows);
  for (const GpuProblem& problem : FindGpuProblems(run, GpuPeriod::kWholeRun))
    AddFigure(problem.blame == GpuBlame::kNobody ? "Throttled" : "Fault", problem.text, rows);
}

void AddEquipmentRows(const v1::Equipment& equipment, SummaryRows& rows) {
  if (BytesIn(equipment.lustre()) + OperationsIn(equipment.lustre()) > 0) {
    const char* label = "Lustre";
    for (const std::string& line : LustreLines(equipment.lustre(), /*exact=*/false))
      AddFigure(std::exchange(label, ""), line, rows);
  }
  AddFigure("Network", NetworkText(equipment), rows);
  AddFigure("Energy", EnergyText(equipment), rows);
}

// Returns the end as " to 14:05:09", with the date if the job started on another day.
std::string EndOfPeriod(const v1::Facts& facts) {
  if (!facts.has_end_time()) return "";
  const std::string start = FormatLocalTime(facts.start_time());
  const std::string end = FormatLocalTime(facts.end_time());
  const size_t date_size = start.find(' ') + 1;
  return " to " + (end.starts_with(start.substr(0, date_size)) ? end.substr(date_size) : end);
}

}  // namespace

std::string MemoryText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  if (!usage.has_memory_peak_bytes()) return "";
  std::string text = "peak " + Bytes(usage.memory_peak_bytes());
  if (PeakIsInDoubt(usage)) absl::StrAppend(&text, " to ", Bytes(usage.memory_peak_upper_bytes()));
  if (MemoryEfficiency(run))
    absl::StrAppend(&text, " of ", Bytes(run.facts().allocation().memory_bytes()));
  return text;
}

SummaryRows FigureRows(const v1::Run& run, size_t table_width) {
  const v1::Facts& facts = run.facts();
  SummaryRows rows;
  const CpuProfile profile = CpuProfileOf(run.usage()).value_or(CpuProfile());
  AddMeter("CPU", CpuEfficiency(run), CpuText(run), rows, profile.waiting() * profile.coverage);
  AddFigure("", CoresText(run), rows);
  AddFigure("", CpuWaitText(run), rows);
  AddFigure("Profile", ProfileText(run.usage()), rows);
  AddMeter("Memory", MemoryEfficiency(run), MemoryText(run), rows);
  if (facts.request().memory_is_virtual() && run.usage().has_virtual_peak_bytes())
    AddFigure("",
              absl::StrCat(facts.request().memory_resource().substr(
                               0, facts.request().memory_resource().find(',')),
                           " limits virtual memory, whose peak was ",
                           Bytes(run.usage().virtual_peak_bytes())),
              rows);
  AddFigure("", NeedText(run.usage()), rows);
  AddFigure("", MemoryRemarks(run.usage()), rows);
  AddTable("Largest", OomProcessLines(run, table_width), rows);
  AddGpuRows(run, rows);
  const std::string wall =
      run.has_wall_seconds() ? AtLeast(run) + FormatDuration(run.wall_seconds()) : "";
  if (run.has_wall_seconds() && facts.time_limit_seconds() > 0) {
    AddMeter("Time", run.wall_seconds() / facts.time_limit_seconds(),
             wall + " of " + FormatClockTime(facts.time_limit_seconds()), rows);
  } else {
    AddMeter("Time", std::nullopt, wall, rows);
  }
  AddFigure("Untracked", UntrackedText(run), rows);
  AddFigure("Nodes", ImbalanceText(run), rows);
  for (const char* label = "Ranks"; const std::string& line : BusiestAndIdlestRank(run))
    AddFigure(std::exchange(label, ""), line, rows);
  AddFigure("Commands", CommandsText(run), rows);
  AddTable("Phases", PhaseLines(run, table_width), rows);
  if (!run.from_accounting()) AddMeter("I/O", std::nullopt, IoText(run), rows);
  AddFigure("", StorageText(run.usage()), rows);
  AddEquipmentRows(run.equipment(), rows);
  for (const char* label = "Seen"; const v1::Event& event : run.events())
    AddFigure(std::exchange(label, ""), EventText(event, run), rows);
  return rows;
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

std::string VerdictText(const AssessedRun& shown) {
  const std::string& verdict = shown.assessment.verdict();
  return HasEnded(shown.run.facts().state()) ? verdict
                                             : "So far, the" + verdict.substr(verdict.find(' '));
}

std::vector<v1::Advice> DistinctAdvice(const v1::Assessment& assessment) {
  std::vector<v1::Advice> distinct;
  std::set<std::string> given;
  for (const v1::Advice& whole : assessment.advice()) {
    v1::Advice advice = whole;
    advice.clear_directives();
    for (const std::string& line : whole.directives()) {
      if (given.insert(line).second) advice.add_directives(line);
    }
    // The advice on idle nodes has given the same directives already.
    if (whole.id() == "fewer-cpus" && advice.directives().empty() && !whole.directives().empty())
      continue;
    distinct.push_back(std::move(advice));
  }
  return distinct;
}

std::string PraiseText(const v1::Assessment& assessment) {
  const bool fits =
      assessment.advice().empty() && !assessment.grade().empty() && assessment.grade() <= "B";
  return fits ? "The request fits the job, so there is nothing to change." : "";
}

}  // namespace jobtop
