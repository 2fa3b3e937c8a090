#include "views/usage.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "accounting/usage_tally.h"
#include "common/units.h"
#include "model/equipment.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/csv.h"
#include "views/html.h"
#include "views/json_values.h"
#include "views/shortfalls.h"
#include "views/table.h"

namespace jobtop {
namespace {

constexpr double kDay = 86400;
// In a ranking of waste, an idle GPU weighs as much as this many idle cores, which is about what it
// costs.
constexpr double kCoresOfGpu = 32;
using Cells = std::vector<std::string>;

std::string GroupingWord(const v1::UsageQuery& query) {
  switch (query.grouping()) {
    case v1::USAGE_GROUPING_GROUP:
      return "group";
    case v1::USAGE_GROUPING_ACCOUNT:
      return "account";
    case v1::USAGE_GROUPING_QUEUE:
      return "queue";
    case v1::USAGE_GROUPING_MONTH:
      return "month";
    default:
      return "user";
  }
}

std::vector<const v1::UsageRow*> RankedRows(const ShownUsage& usage) {
  std::vector<const v1::UsageRow*> rows;
  for (const v1::UsageRow& row : usage.report.rows()) rows.push_back(&row);
  if (usage.waste)
    std::ranges::stable_sort(rows, std::greater(), [](const v1::UsageRow* row) {
      return std::pair(row->idle_core_seconds() + kCoresOfGpu * row->idle_gpu_seconds(),
                       row->unused_memory_byte_seconds());
    });
  return rows;
}

std::optional<double> IfKnown(bool known, double value) {
  return known ? std::optional(value) : std::nullopt;
}

std::string Decimals(bool known, double value, int digits) {
  return known ? absl::StrFormat("%.*f", digits, value) : "";
}

std::string Efficiency(bool known, double value, bool is_flagged) {
  return known ? absl::StrFormat("%.3f%s", value, is_flagged ? "!" : " ") : "";
}

// Says what problem a rule finds. Most rules' ids say that themselves, but these five name the
// remedy.
std::string FaultWords(const std::string& rule) {
  static const std::map<std::string, std::string> kFaults = {{"fewer-cpus", "idle CPUs"},
                                                             {"less-memory", "unused memory"},
                                                             {"more-memory", "too little memory"},
                                                             {"shorter-time", "unused time"},
                                                             {"longer-time", "too little time"}};
  const auto found = kFaults.find(rule);
  return found == kFaults.end() ? rule : absl::StrCat(found->second, " (", rule, ")");
}

// The columns for GPUs and energy are left out of a report whose runs have none.
Cells EquipmentTitles(const ShownUsage& usage) {
  const v1::UsageRow& total = usage.report.total();
  Cells titles;
  if (total.gpu_seconds() > 0) {
    titles = usage.waste || usage.query.list_jobs() ? Cells{"GPU-HOURS", "IDLE-GPU-HOURS"}
                                                    : Cells{"GPU-DAYS", "GPU-EFCY"};
  }
  if (total.has_energy_joules()) titles.emplace_back("KWH");
  return titles;
}

// `Sums` is v1::UsageRow or v1::UsageJob.
template <typename Sums>
void AddEquipmentCells(const ShownUsage& usage, const Sums& sums,
                       std::optional<double> gpu_efficiency, Cells& cells) {
  const v1::UsageRow& total = usage.report.total();
  const bool has_gpus = sums.gpu_seconds() > 0;
  if (total.gpu_seconds() > 0 && (usage.waste || usage.query.list_jobs())) {
    cells.push_back(Decimals(has_gpus, sums.gpu_seconds() / 3600, 1));
    cells.push_back(Decimals(sums.has_idle_gpu_seconds(), sums.idle_gpu_seconds() / 3600, 1));
  } else if (total.gpu_seconds() > 0) {
    cells.push_back(Decimals(has_gpus, sums.gpu_seconds() / kDay, 2));
    cells.push_back(Decimals(gpu_efficiency.has_value(), gpu_efficiency.value_or(0), 3));
  }
  if (total.has_energy_joules())
    cells.push_back(Decimals(sums.has_energy_joules(), sums.energy_joules() / kJoulesOfKwh, 2));
}

Cells CellsOfRow(const ShownUsage& usage, const std::string& name, const v1::UsageRow& row) {
  const std::string efficiency =
      Efficiency(row.has_cpu_efficiency(), row.cpu_efficiency(), row.impossible_runs() > 0);
  Cells cells = {name, absl::StrCat(row.jobs())};
  if (usage.waste) {
    cells.insert(cells.end(),
                 {Decimals(row.has_cpu_efficiency(), row.idle_core_seconds() / 3600, 1), efficiency,
                  Decimals(row.unused_memory_byte_seconds() > 0,
                           row.unused_memory_byte_seconds() / kGiB / 3600, 1)});
  } else {
    cells.insert(
        cells.end(),
        {Decimals(row.has_cpu_efficiency() || row.cpu_seconds() > 0, row.cpu_seconds() / kDay, 2),
         Decimals(true, row.core_seconds() / kDay, 2), Decimals(true, row.node_seconds() / kDay, 2),
         efficiency, Decimals(row.has_average_nodes(), row.average_nodes(), 2),
         Decimals(row.has_average_wait_seconds(), row.average_wait_seconds() / kDay, 2)});
  }
  AddEquipmentCells(usage, row, IfKnown(row.has_gpu_efficiency(), row.gpu_efficiency()), cells);
  if (usage.waste) cells.push_back(FaultWords(row.commonest_fault()));
  return cells;
}

bool IsImpossible(const v1::UsageJob& job) {
  return job.has_cpu_efficiency() && job.cpus() > 0 &&
         IsImpossibleEfficiency(job.cpu_seconds() / ((job.wall_seconds() + 1) * job.cpus()));
}

Cells CellsOfJob(const ShownUsage& usage, const v1::UsageJob& job) {
  Cells cells = {job.job_id(),
                 job.user(),
                 job.queue(),
                 StateName(job.state()),
                 job.has_end_time() ? FormatLocalTime(job.end_time()).substr(0, 16) : "",
                 Decimals(job.has_node_count(), job.node_count(), 0),
                 Decimals(job.has_cpus(), job.cpus(), 0),
                 FormatClockTime(job.wall_seconds()),
                 job.has_cpu_seconds() ? FormatClockTime(job.cpu_seconds()) : "",
                 Efficiency(job.has_cpu_efficiency(), job.cpu_efficiency(), IsImpossible(job)),
                 job.has_wait_seconds() ? FormatClockTime(job.wait_seconds()) : "",
                 ShortSize(job.has_memory_peak_bytes(), job.memory_peak_bytes())};
  AddEquipmentCells(usage, job, std::nullopt, cells);
  return cells;
}

// The cells of the table. Each row is made when it is wanted.
struct UsageCells {
  Cells titles;
  size_t size = 0;
  std::function<Cells(size_t index)> row;
};

Cells TitlesOf(const ShownUsage& usage) {
  const std::string first = absl::AsciiStrToUpper(GroupingWord(usage.query));
  Cells titles = {first,       "JOBS",  "CPU-DAYS",  "CORE-DAYS",
                  "WALL-DAYS", "EFCY ", "AVG-NODES", "Q-DAYS"};
  if (usage.waste) titles = {first, "JOBS", "IDLE-CORE-HOURS", "EFCY ", "UNUSED-GIB-HOURS"};
  if (usage.query.list_jobs()) {
    titles = {"JOBID", "USER", "QUEUE",    "STATE", "ENDED",  "NODES",
              "CPUS",  "WALL", "CPU-TIME", "EFCY ", "WAITED", "PEAK"};
  }
  std::ranges::move(EquipmentTitles(usage), std::back_inserter(titles));
  if (usage.waste && !usage.query.list_jobs()) titles.emplace_back("COMMONEST-FAULT");
  return titles;
}

UsageCells CellsOf(const ShownUsage& usage) {
  if (usage.query.list_jobs()) {
    return {TitlesOf(usage), static_cast<size_t>(usage.report.jobs_size()), [&usage](size_t index) {
              return CellsOfJob(usage, usage.report.jobs(static_cast<int>(index)));
            }};
  }
  const std::vector<const v1::UsageRow*> ranked = RankedRows(usage);
  return {TitlesOf(usage), ranked.size() + 1, [&usage, ranked](size_t index) {
            if (index == 0) return CellsOfRow(usage, "TOTAL", usage.report.total());
            const v1::UsageRow& row = *ranked[index - 1];
            return CellsOfRow(usage, row.name().empty() ? "(none)" : row.name(), row);
          }};
}

std::string UsageHeading(const ShownUsage& usage) {
  const v1::UsageReport& report = usage.report;
  std::string jobs =
      FormatCount(report.total().jobs(), "job") + (usage.only_own ? " of yours" : "");
  if (!report.has_first_end_time()) return jobs;
  const std::string first = FormatLocalTime(report.first_end_time()).substr(0, 10);
  const std::string last = FormatLocalTime(report.last_end_time()).substr(0, 10);
  return first == last ? absl::StrCat(jobs, " that ended on ", first)
                       : absl::StrCat(jobs, " that ended from ", first, " to ", last);
}

std::vector<std::string> UsageNotes(const ShownUsage& usage) {
  std::vector<std::string> notes;
  if (usage.query.estimate_from_first_node())
    notes.emplace_back(
        "CPU time is an estimate: each job's, times its nodes. EFCY is that over wall time times "
        "nodes.");
  if (usage.report.total().has_idle_gpu_seconds())
    notes.emplace_back(
        "The use of GPUs is an estimate wherever their SM activity is unknown. In a scheduler's "
        "files, a GPU counts as used whenever it ran any kernel.");
  if (const uint64_t runs = usage.report.total().impossible_runs(); runs > 0)
    notes.push_back(absl::StrCat("! ", FormatCount(runs, "run"),
                                 " used more CPU time than the allocation can give: with CPUs that "
                                 "were not asked for, or by a fault in the record."));
  return notes;
}

Json RowObject(const v1::UsageRow& row) {
  Json object = {{"jobs", 0},
                 {"cpu_seconds", 0.0},
                 {"core_seconds", 0.0},
                 {"node_seconds", 0.0},
                 {"wall_seconds", 0.0},
                 {"idle_core_seconds", 0.0},
                 {"unused_memory_byte_seconds", 0.0},
                 {"impossible_runs", 0},
                 {"gpu_seconds", 0.0}};
  PutNumbers(object, row);
  Put(object, "commonest_fault", row.commonest_fault());
  return object;
}

Json UsageJobObject(const v1::UsageJob& job) {
  Json entry = {{"job_id", job.job_id()},
                {"user", job.user()},
                {"state", StateName(job.state())},
                {"wall_seconds", 0.0}};
  Put(entry, "queue", job.queue());
  PutNumbers(entry, job);
  if (IsImpossible(job)) entry["impossible"] = true;
  return entry;
}

void WriteJobsCsv(const v1::UsageReport& report, const TextSink& out) {
  out("job_id,user,queue,state,runs,end_time,node_count,cpus,wall_seconds,cpu_seconds,cpu_"
      "efficiency,wait_seconds,memory_peak_bytes,memory_limit_bytes,impossible,gpu_seconds,idle_"
      "gpu_seconds,energy_joules\n");
  for (const v1::UsageJob& job : report.jobs()) {
    CsvRow row;
    row.Text(job.job_id())
        .Text(job.user())
        .Text(job.queue())
        .Text(StateName(job.state()))
        .Number(job.runs());
    row.Number(IfKnown(job.has_end_time(), job.end_time()))
        .Number(IfKnown(job.has_node_count(), job.node_count()))
        .Number(IfKnown(job.has_cpus(), job.cpus()));
    row.Number(job.wall_seconds())
        .Number(IfKnown(job.has_cpu_seconds(), job.cpu_seconds()))
        .Number(IfKnown(job.has_cpu_efficiency(), job.cpu_efficiency()));
    row.Number(IfKnown(job.has_wait_seconds(), job.wait_seconds()))
        .Number(IfKnown(job.has_memory_peak_bytes(), static_cast<double>(job.memory_peak_bytes())));
    out(row.Number(
               IfKnown(job.has_memory_limit_bytes(), static_cast<double>(job.memory_limit_bytes())))
            .Text(IsImpossible(job) ? "true" : "false")
            .Number(job.gpu_seconds())
            .Number(IfKnown(job.has_idle_gpu_seconds(), job.idle_gpu_seconds()))
            .Number(IfKnown(job.has_energy_joules(), job.energy_joules()))
            .Finish());
  }
}

}  // namespace

void WriteUsageText(const ShownUsage& usage, const TextSink& out) {
  const UsageCells cells = CellsOf(usage);
  const size_t names = usage.query.list_jobs() ? 5 : 1;
  std::vector<Table::Column> columns;
  for (const std::string& title : cells.titles)
    columns.push_back({.title = title,
                       .align = columns.size() < names || title == "COMMONEST-FAULT"
                                    ? Table::Align::kLeft
                                    : Table::Align::kRight});
  out(UsageHeading(usage) + "\n\n");
  const auto row = [&cells](size_t index) {
    const Cells texts = cells.row(index);
    return std::vector<Line>(texts.begin(), texts.end());
  };
  Table(columns).Write(cells.size, row, SIZE_MAX, out);
  for (const std::string& note : UsageNotes(usage)) out("\n" + PlainText(Wrap("", note, 80)));
}

void WriteUsageCsv(const ShownUsage& usage, const TextSink& out) {
  if (usage.query.list_jobs()) return WriteJobsCsv(usage.report, out);
  std::string text = absl::StrCat(
      GroupingWord(usage.query),
      usage.query.estimate_from_first_node() ? ",jobs,estimated_cpu_seconds,"
                                             : ",jobs,cpu_seconds,",
      "core_seconds,node_seconds,wall_seconds,cpu_efficiency,average_nodes,average_wait_seconds,"
      "idle_core_seconds,unused_memory_byte_seconds,impossible_runs,commonest_fault,gpu_seconds,"
      "idle_gpu_seconds,gpu_efficiency,energy_joules,gpu_energy_joules\n");
  const auto add = [&text](const std::string& name, const v1::UsageRow& sums) {
    CsvRow row;
    row.Text(name)
        .Number(static_cast<double>(sums.jobs()))
        .Number(sums.cpu_seconds())
        .Number(sums.core_seconds())
        .Number(sums.node_seconds())
        .Number(sums.wall_seconds());
    row.Number(IfKnown(sums.has_cpu_efficiency(), sums.cpu_efficiency()))
        .Number(IfKnown(sums.has_average_nodes(), sums.average_nodes()));
    row.Number(IfKnown(sums.has_average_wait_seconds(), sums.average_wait_seconds()))
        .Number(sums.idle_core_seconds())
        .Number(sums.unused_memory_byte_seconds());
    text += row.Number(static_cast<double>(sums.impossible_runs()))
                .Text(sums.commonest_fault())
                .Number(sums.gpu_seconds())
                .Number(IfKnown(sums.has_idle_gpu_seconds(), sums.idle_gpu_seconds()))
                .Number(IfKnown(sums.has_gpu_efficiency(), sums.gpu_efficiency()))
                .Number(IfKnown(sums.has_energy_joules(), sums.energy_joules()))
                .Number(IfKnown(sums.has_gpu_energy_joules(), sums.gpu_energy_joules()))
                .Finish();
  };
  add("TOTAL", usage.report.total());
  for (const v1::UsageRow* row : RankedRows(usage)) add(row->name(), *row);
  out(text);
}

void WriteUsageJson(const ShownUsage& usage, const TextSink& out) {
  const std::string word = GroupingWord(usage.query);
  Json object = {{"by", word}, {"is_estimate", usage.query.estimate_from_first_node()}};
  PutNumbers(object, usage.report);
  object["total"] = RowObject(usage.report.total());
  Json& rows = object["rows"] = Json::array();
  for (const v1::UsageRow* row : RankedRows(usage)) {
    rows.push_back({{"name", row->name()}, {word, row->name()}});
    rows.back().update(RowObject(*row));
  }
  if (usage.query.list_jobs()) object["jobs"] = nullptr;
  PutShortfalls(object, usage.shortfalls);
  const auto job = [&usage](size_t index) {
    return UsageJobObject(usage.report.jobs(static_cast<int>(index)));
  };
  WriteJson(object, {{"jobs", static_cast<size_t>(usage.report.jobs_size()), job}}, out);
}

void WriteUsageHtml(const ShownUsage& usage, const TextSink& out) {
  constexpr size_t kMostBars = 40;
  std::string html = absl::StrCat(HtmlPageStart("Usage"), "<h1>", HtmlText(UsageHeading(usage)),
                                  "</h1>\n", ShortfallsHtml(usage.shortfalls), "<div class=row>");
  const auto days = [](double seconds) { return absl::StrFormat("%.2f days", seconds / kDay); };
  const auto plot = [&](const char* title, double (v1::UsageRow::*figure)() const,
                        const std::function<std::string(double)>& format) {
    Plot bars{.title = absl::StrCat(title, " by ", GroupingWord(usage.query)), .format = format};
    for (const v1::UsageRow* row : RankedRows(usage)) {
      const bool is_unknown =
          figure == &v1::UsageRow::idle_gpu_seconds && !row->has_idle_gpu_seconds();
      if (bars.bars.size() < kMostBars && !is_unknown)
        bars.bars.push_back({.value = (row->*figure)(), .name = row->name()});
    }
    html += PlotHtml(bars);
  };
  plot("CPU time", &v1::UsageRow::cpu_seconds, days);
  plot("Idle core time", &v1::UsageRow::idle_core_seconds, days);
  plot("Efficiency", &v1::UsageRow::cpu_efficiency, [](double share) { return Percent(share); });
  if (usage.report.total().gpu_seconds() > 0) plot("GPU time", &v1::UsageRow::gpu_seconds, days);
  if (usage.report.total().has_idle_gpu_seconds())
    plot("Idle GPU time", &v1::UsageRow::idle_gpu_seconds, days);
  out(html + "</div>\n<table>\n");
  const auto add_row = [&out](const char* tag, const Cells& cells) {
    std::string row = "<tr>";
    for (const std::string& cell : cells)
      absl::StrAppend(&row, "<", tag, ">", HtmlText(cell), "</", tag, ">");
    out(row + "</tr>\n");
  };
  const UsageCells cells = CellsOf(usage);
  add_row("th", cells.titles);
  for (size_t index = 0; index < cells.size; ++index) add_row("td", cells.row(index));
  out("</table>\n");
  for (const std::string& note : UsageNotes(usage)) out("<p>" + HtmlText(note) + "</p>\n");
  out(kHtmlPageEnd);
}

}  // namespace jobtop
