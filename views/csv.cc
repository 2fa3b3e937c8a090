#include "views/csv.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

constexpr const char* kFirstJobColumns =
    "job_id,name,user,account,queue,state,exit_code,node_count,cpus,wall_seconds,"
    "time_limit_seconds,cpu_seconds,cpu_efficiency,memory_peak_bytes,memory_limit_bytes,";

template <typename Number>
std::optional<double> CellIf(bool is_known, Number value) {
  return is_known ? std::optional(static_cast<double>(value)) : std::nullopt;
}

// Returns a row with the cells of kFirstJobColumns.
CsvRow StartJobRow(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const v1::Usage& usage = run.usage();
  const v1::Resources& allocation = facts.allocation();
  CsvRow row;
  row.Text(facts.display_id()).Text(facts.name()).Text(OwnerName(facts)).Text(facts.account());
  row.Text(facts.queue()).Text(StateName(facts.state()));
  row.Number(CellIf(facts.has_exit_code(), facts.exit_code()))
      .Number(CellIf(run.nodes_size() > 0 || facts.has_node_count(),
                     run.nodes().empty() ? facts.node_count() : run.nodes_size()));
  row.Number(CellIf(allocation.has_cpus(), allocation.cpus()))
      .Number(CellIf(run.has_wall_seconds(), run.wall_seconds()));
  row.Number(CellIf(facts.has_time_limit_seconds(), facts.time_limit_seconds()));
  row.Number(CellIf(usage.has_cpu_seconds(), usage.cpu_seconds())).Number(CpuEfficiency(run));
  row.Number(CellIf(usage.has_memory_peak_bytes(), usage.memory_peak_bytes()));
  row.Number(CellIf(allocation.has_memory_bytes(), allocation.memory_bytes()));
  return row;
}

}  // namespace

CsvRow& CsvRow::Text(absl::string_view text) {
  std::string cell = EscapeForTerminal(text);
  if (const size_t first = cell.find_first_not_of(' ');
      first != std::string::npos && first == cell.find_first_of("=+-@"))
    cell.insert(0, "'");
  // A semicolon is quoted too, because some spreadsheets split cells there.
  if (cell.find_first_of("\",;") != std::string::npos)
    cell = '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
  cells_.push_back(std::move(cell));
  return *this;
}

CsvRow& CsvRow::Number(std::optional<double> number) {
  std::string& cell = cells_.emplace_back();
  if (!number) return *this;
  cell = absl::StrFormat("%.4f", *number);
  cell.erase(cell.find_last_not_of('0') + 1);
  if (cell.back() == '.') cell.pop_back();
  return *this;
}

std::string CsvRow::Finish() const { return absl::StrJoin(cells_, ",") + "\n"; }

void WriteSummaryCsv(const AssessedRunReader& runs, const TextSink& out) {
  out(kFirstJobColumns);
  out("read_bytes,write_bytes,complete,grade,advice,profiled_cpu_seconds,mpi_seconds,"
      "openmp_wait_seconds,gpu_wait_seconds,gpus,gpu_efficiency\n");
  runs.ForEach([&](const AssessedRun& shown) {
    const v1::Run& run = shown.run;
    const v1::Usage& usage = run.usage();
    CsvRow row = StartJobRow(run);
    row.Number(CellIf(usage.has_read_bytes(), usage.read_bytes()));
    row.Number(CellIf(usage.has_write_bytes(), usage.write_bytes()));
    row.Text(IsComplete(run) ? "true" : "false").Text(shown.assessment.grade());
    row.Text(
        absl::StrJoin(shown.assessment.advice(), " ",
                      [](std::string* ids, const v1::Advice& advice) { *ids += advice.id(); }));
    for (const double seconds : {usage.profiled_cpu_seconds(), usage.mpi_seconds(),
                                 usage.openmp_wait_seconds(), usage.gpu_wait_seconds()})
      row.Number(CellIf(usage.has_profiled_cpu_seconds(), seconds));
    row.Number(CellIf(HeldGpus(run) > 0, HeldGpus(run)));
    row.Number(GpuEfficiency(run));
    out(row.Finish());
  });
}

void WriteJobListCsv(const AssessedRunReader& runs, const TextSink& out) {
  out(kFirstJobColumns);
  out("gpu_efficiency,complete,grade,nodes,submitted,started,ended\n");
  runs.ForEach([&out](const AssessedRun& shown) {
    const v1::Run& run = shown.run;
    const v1::Facts& facts = run.facts();
    CsvRow row = StartJobRow(run);
    row.Number(GpuEfficiency(run)).Text(IsComplete(run) ? "true" : "false");
    row.Text(shown.assessment.grade()).Text(NodeList(run));
    for (const double time : {facts.submit_time(), facts.start_time(), facts.end_time()})
      row.Text(time > 0 ? FormatLocalTime(time) : "");
    out(row.Finish());
  });
}

}  // namespace jobtop
