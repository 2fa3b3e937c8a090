#include "client/views/summary_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/views/job_table.h"
#include "client/views/table.h"
#include "client/views/words.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr size_t kSummaryWidth = 80;
constexpr int kMaxNodeRows = 16;
constexpr int kMaxCommandRows = 5;
constexpr size_t kMaxFullSummaries = 2;

std::string Bytes(uint64_t bytes) { return FormatSize(static_cast<double>(bytes)); }

std::string Outcome(const v1::Facts& facts) {
  std::string state = StateWords(facts.state());
  if (facts.has_exit_signal()) return absl::StrCat("killed by signal ", facts.exit_signal());
  if (facts.exit_code() != 0) return absl::StrCat(state, " with exit status ", facts.exit_code());
  return facts.has_end_time() ? state : state + ", figures so far";
}

std::string Heading(const v1::Facts& facts) {
  constexpr size_t kNameWidth = 40;
  return absl::StrCat(facts.scheduler() == "run"
                          ? CutToWidth(EscapeForTerminal(facts.name()), kNameWidth)
                          : JobTitle(facts.display_id(), facts, kNameWidth),
                      ": ", Outcome(facts));
}

std::string WallTime(const v1::Run& run) {
  if (!run.has_wall_seconds()) return "";
  const v1::Facts& facts = run.facts();
  return FormatDuration(run.wall_seconds()) +
         (facts.has_time_limit_seconds() ? " of " + FormatClockTime(facts.time_limit_seconds())
                                         : "");
}

std::string CpuTimeText(const v1::Usage& usage) {
  if (!usage.has_cpu_seconds()) return "";
  std::string text = FormatDuration(usage.cpu_seconds());
  if (usage.has_cpu_user_seconds()) {
    absl::StrAppend(&text, " (user ", FormatDuration(usage.cpu_user_seconds()), ", system ",
                    FormatDuration(usage.cpu_system_seconds()), ")");
  }
  return text;
}

std::string CpuEfficiencyText(const v1::Run& run) {
  const std::optional<double> efficiency = CpuEfficiency(run);
  if (!efficiency) return "";
  return absl::StrCat(Percent(efficiency), " of ",
                      FormatCount(MeasuredCpus(run).value_or(0), "CPU"));
}

// The accuracy that is promised: less than this is not worth a reader's time.
uint64_t Tolerance(const v1::Usage& usage) {
  return std::max(usage.memory_peak_bytes() / 20, 16 * kMiB);
}

bool PeakIsInDoubt(const v1::Usage& usage) {
  return usage.memory_peak_upper_bytes() > usage.memory_peak_bytes() + Tolerance(usage);
}

std::string MemoryPeakText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  if (!usage.has_memory_peak_bytes()) return "";
  const bool is_range = PeakIsInDoubt(usage);
  std::string text = Bytes(usage.memory_peak_bytes());
  if (is_range) absl::StrAppend(&text, " to ", Bytes(usage.memory_peak_upper_bytes()));
  if (const std::optional<double> share = MemoryEfficiency(run)) {
    const uint64_t limit = run.facts().allocation().memory_bytes();
    const double most =
        static_cast<double>(usage.memory_peak_upper_bytes()) / static_cast<double>(limit);
    absl::StrAppend(&text, ", ", Percent(share), is_range ? " to " + Percent(most) : "", " of ",
                    Bytes(limit));
  }
  return text;
}

std::string FullestNodeText(const v1::RunNode& node) {
  return absl::StrCat(EscapeForTerminal(node.name()), ", at ", Percent(MemoryEfficiency(node)),
                      " of ", Bytes(node.allocation().memory_bytes()));
}

std::string IoText(const v1::Run& run) {
  const v1::Usage& usage = run.usage();
  if (!usage.has_read_bytes()) return "";
  const bool may_lack_the_end =
      run.provenance().io() == v1::SOURCE_PROC || HasGap(run.provenance(), v1::GAP_INTERRUPTED);
  return absl::StrCat(may_lack_the_end ? "at least " : "", Bytes(usage.read_bytes()), " read, ",
                      Bytes(usage.write_bytes()), " written");
}

std::string Figures(const v1::Run& run) {
  std::string text;
  const auto add = [&text](absl::string_view label, const std::string& value) {
    absl::StrAppendFormat(&text, "  %-16s%s\n", label, value.empty() ? "unknown" : value);
  };
  const v1::Usage& usage = run.usage();
  if (run.facts().scheduler() != "run") add("Nodes", EscapeForTerminal(NodeList(run)));
  const auto so_far = [&run](const std::string& value) {
    return !value.empty() && HasGap(run.provenance(), v1::GAP_INTERRUPTED) ? "at least " + value
                                                                           : value;
  };
  add("Wall time", so_far(WallTime(run)));
  add("CPU time", so_far(CpuTimeText(usage)));
  add("CPU efficiency", CpuEfficiencyText(run));
  if (usage.cpu_throttled_seconds() >= 0.01) {
    add("CPU throttled", FormatDuration(usage.cpu_throttled_seconds()));
  }
  add("Memory peak", MemoryPeakText(run));
  if (const v1::RunNode* fullest = FullestNode(run); fullest != nullptr && run.nodes_size() > 1) {
    add("Fullest node", FullestNodeText(*fullest));
  }
  const auto add_share = [&](absl::string_view label, uint64_t bytes, absl::string_view remark) {
    if (bytes > Tolerance(usage)) add(label, absl::StrCat(Bytes(bytes), remark));
  };
  add_share("Shared, tmpfs", usage.tmpfs_peak_bytes(), ", counted as memory used");
  add_share("Page cache", usage.cache_peak_bytes(), ", not counted, since the kernel can drop it");
  add_share("Swapped out", usage.swap_peak_bytes(), ", not counted");
  if (usage.oom_kills() > 0) {
    add("Out of memory", FormatCount(usage.oom_kills(), "process", "processes") +
                             " killed, so the real need is higher, and unknown");
  }
  add("I/O", IoText(run));
  return text;
}

std::string NodeTable(const v1::Run& run) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "  NODE"},
               {.title = "CPUS", .align = kRight},
               {.title = "CPU TIME", .align = kRight},
               {.title = "EFFICIENCY", .align = kRight},
               {.title = "MEMORY PEAK", .align = kRight},
               {.title = "STATUS"}});
  for (int i = 0; i < run.nodes_size() && i < kMaxNodeRows; ++i) {
    const v1::RunNode& node = run.nodes(i);
    const v1::Usage& usage = node.usage();
    table.AddRow({"  " + node.name(),
                  node.allocation().has_cpus() ? absl::StrCat(node.allocation().cpus()) : "",
                  usage.has_cpu_seconds() ? FormatDuration(usage.cpu_seconds()) : "",
                  Percent(CpuEfficiency(run, node)),
                  usage.has_memory_peak_bytes() ? Bytes(usage.memory_peak_bytes()) : "",
                  NodeStatusName(node.status())});
  }
  std::string text = table.Render(SIZE_MAX);
  if (run.nodes_size() > kMaxNodeRows) {
    absl::StrAppend(&text, "  and ", run.nodes_size() - kMaxNodeRows,
                    " more, which --format json lists\n");
  }
  return text;
}

std::string CommandsText(const v1::Run& run) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "  COMMAND"},
               {.title = "COUNT", .align = kRight},
               {.title = "CPU TIME", .align = kRight},
               {.title = "MEMORY PEAK", .align = kRight}});
  const auto add = [&table](const v1::Command& row) {
    const std::string name = CommandName(row);
    table.AddRow({"  " + (name.empty() ? "\"\"" : name),
                  row.has_count() ? absl::StrCat(row.count()) : "",
                  FormatDuration(row.cpu_seconds()),
                  row.has_memory_peak_bytes() ? Bytes(row.memory_peak_bytes()) : ""});
  };
  v1::Command rest;
  int shown = 0;
  for (const v1::Command& row : run.commands()) {
    if (row.has_name() && shown++ < kMaxCommandRows) {
      add(row);
    } else {
      rest.set_cpu_seconds(rest.cpu_seconds() + row.cpu_seconds());
    }
  }
  if (rest.cpu_seconds() >= 0.005) add(rest);
  return shown > 0 ? "\n" + table.Render(SIZE_MAX) : "";
}

// What a reader must know to trust the figures.
std::vector<std::string> Caveats(const v1::Run& run) {
  const v1::Provenance& provenance = run.provenance();
  std::vector<std::string> notes;
  const auto note_if = [&notes](bool holds, std::string note) {
    if (holds) notes.push_back(std::move(note));
  };
  const std::vector<std::string> missing = MissingNodes(run);
  note_if(!missing.empty(), "Partial: these figures leave out " + CompressHostList(missing) + ".");
  note_if(run.facts().hosts_incomplete(),
          "Partial: the job is ending, and nodes that it has left are not counted yet.");
  note_if(run.facts_inferred(),
          "No scheduler was asked: times and limits are as the nodes saw them.");
  note_if(run.facts().has_end_time() && run.has_wall_seconds() &&
              run.wall_seconds() < provenance.interval_seconds() &&
              provenance.io() == v1::SOURCE_PROC,
          absl::StrCat("The job was shorter than the ", provenance.interval_seconds(),
                       " s between samples, so some figures are rough."));
  note_if(provenance.cpu() == v1::SOURCE_PROC,
          "No cgroup counts its CPU time: samples of /proc can miss some.");
  if (provenance.commands() == v1::SOURCE_PROC) {
    notes.emplace_back(
        provenance.cpu() == v1::SOURCE_CGROUP
            ? "No exit records: brief commands go unnamed, and their I/O may be missed."
            : "No exit records: brief commands go unnamed, and count only if waited for.");
  }
  note_if(PeakIsInDoubt(run.usage()) && provenance.memory() != v1::SOURCE_CGROUP,
          "No cgroup counts its memory, so tmpfs files and brief spikes leave doubt.");
  note_if(PeakIsInDoubt(run.usage()),
          "The memory peak is not certain: ask for enough to cover the top of its range.");
  note_if(std::ranges::all_of(
              run.nodes(),
              [](const v1::RunNode& node) { return node.status() == v1::NODE_STATUS_IDLE; }),
          "No step has run, unless Slurm keeps this site's jobs out of cgroups.");
  note_if(HasGap(provenance, v1::GAP_INTERRUPTED),
          "Incomplete: the job ended while jobtopd was down, so its end is missing.");
  note_if(HasGap(provenance, v1::GAP_START_UNSEEN),
          "jobtopd started after the job did, so early commands and I/O may be missing.");
  note_if(HasGap(provenance, v1::GAP_RESTARTED),
          "jobtopd was restarted: commands that ended around then may be unnamed.");
  note_if(HasGap(provenance, v1::GAP_EXITS_LOST),
          "The kernel dropped exit records, so some commands may be unnamed.");
  note_if(HasGap(provenance, v1::GAP_END_UNSEEN),
          "Its cgroup went before a last reading, so its last moments may be missing.");
  note_if(HasGap(provenance, v1::GAP_LEFT_RUNNING),
          "It left processes running, which are counted up to its end.");
  return notes;
}

std::string RunText(const v1::Run& run, const std::vector<std::string>& more_notes) {
  std::string text = absl::StrCat(EscapeForTerminal(Heading(run.facts())), "\n", Figures(run));
  if (run.nodes_size() > 1) absl::StrAppend(&text, "\n", NodeTable(run));
  text += CommandsText(run);
  std::vector<std::string> notes = Caveats(run);
  notes.insert(notes.end(), more_notes.begin(), more_notes.end());
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) absl::StrAppend(&text, "  ", EscapeForTerminal(note), "\n");
  return text;
}

std::string AttemptsText(const ShownRun& shown, bool all_attempts) {
  std::vector<std::string> texts;
  std::vector<std::string> notes;
  if (const uint32_t restarts = shown.run.facts().restarts(); restarts > 0) {
    notes.push_back(absl::StrCat("This is attempt ", restarts + 1, ".",
                                 shown.earlier_attempts.size() < restarts
                                     ? " For attempts on other nodes, name them with --nodes."
                                     : ""));
  }
  for (const v1::Run& earlier : shown.earlier_attempts) {
    const std::string when =
        "An earlier attempt, from " + FormatLocalTime(earlier.facts().start_time());
    if (all_attempts) {
      texts.push_back(RunText(earlier, {when + "."}));
    } else if (earlier.usage().has_cpu_seconds()) {
      notes.push_back(absl::StrCat(when, ", used ", FormatDuration(earlier.usage().cpu_seconds()),
                                   " of CPU time."));
    }
  }
  texts.push_back(RunText(shown.run, notes));
  return absl::StrJoin(texts, "\n");
}

}  // namespace

std::string SummaryText(const JobReport& report, bool all_attempts) {
  std::vector<std::string> texts;
  if (report.runs.size() > kMaxFullSummaries && !all_attempts) {
    texts.push_back(JobTable(report, 2 * kSummaryWidth));
  } else {
    for (const ShownRun& shown : report.runs) texts.push_back(AttemptsText(shown, all_attempts));
  }
  if (report.waiting > 0) texts.emplace_back("Other jobs under this id have not started.\n");
  return absl::StrJoin(texts, "\n");
}

}  // namespace jobtop
