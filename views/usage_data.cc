// The formats of a usage report that programs read. An unknown figure is left out, or left empty.
#include "absl/strings/str_cat.h"
#include "model/report/labels.h"
#include "views/csv.h"
#include "views/json_values.h"
#include "views/shortfalls.h"
#include "views/usage.h"

namespace jobtop {
namespace {

Json RowObject(const v1::UsageRow& row) {
  Json object = {{"jobs", 0}, {"runs", 0}, {"impossible_runs", 0}};
  PutNumbers(object, row);
  const KnownSums sums(row);
  Put(object, "cpu_seconds", sums.cpu_seconds);
  Put(object, "core_seconds", sums.core_seconds);
  Put(object, "node_seconds", sums.node_seconds);
  Put(object, "wall_seconds", sums.wall_seconds);
  Put(object, "idle_core_seconds", sums.idle_core_seconds);
  Put(object, "unused_memory_byte_seconds", sums.unused_memory_byte_seconds);
  Put(object, "gpu_seconds", sums.gpu_seconds);
  Put(object, "commonest_fault", row.commonest_fault());
  return object;
}

Json UsageJobObject(const v1::UsageJob& job) {
  Json entry = {{"job_id", job.job_id()}, {"user", job.user()}, {"state", StateName(job.state())}};
  Put(entry, "cluster", job.cluster());
  Put(entry, "queue", job.queue());
  Put(entry, "wall_seconds", IfKnown(!job.lacks_wall_time(), job.wall_seconds()));
  PutNumbers(entry, job);
  if (IsImpossible(job)) entry["impossible"] = true;
  return entry;
}

void WriteUsageJobsCsv(const v1::UsageReport& report, const TextSink& out) {
  out("job_id,user,queue,state,runs,end_time,node_count,cpus,wall_seconds,cpu_seconds,cpu_"
      "efficiency,wait_seconds,memory_peak_bytes,memory_limit_bytes,impossible,gpu_seconds,idle_"
      "gpu_seconds,energy_joules,cluster\n");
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
    row.Number(IfKnown(!job.lacks_wall_time(), job.wall_seconds()))
        .Number(IfKnown(job.has_cpu_seconds(), job.cpu_seconds()))
        .Number(IfKnown(job.has_cpu_efficiency(), job.cpu_efficiency()));
    row.Number(IfKnown(job.has_wait_seconds(), job.wait_seconds()))
        .Number(IfKnown(job.has_memory_peak_bytes(), static_cast<double>(job.memory_peak_bytes())));
    out(row.Number(
               IfKnown(job.has_memory_limit_bytes(), static_cast<double>(job.memory_limit_bytes())))
            .Text(IsImpossible(job) ? "true" : "false")
            .Number(IfKnown(!job.lacks_gpu_time(), job.gpu_seconds()))
            .Number(IfKnown(job.has_idle_gpu_seconds(), job.idle_gpu_seconds()))
            .Number(IfKnown(job.has_energy_joules(), job.energy_joules()))
            .Text(job.cluster())
            .Finish());
  }
}

}  // namespace

void WriteUsageCsv(const ShownUsage& usage, const TextSink& out) {
  if (usage.query.list_jobs()) return WriteUsageJobsCsv(usage.report, out);
  std::string text = absl::StrCat(
      GroupingWord(usage.query),
      usage.query.estimate_from_first_node() ? ",jobs,estimated_cpu_seconds,"
                                             : ",jobs,cpu_seconds,",
      "core_seconds,node_seconds,wall_seconds,cpu_efficiency,average_nodes,average_wait_seconds,"
      "idle_core_seconds,unused_memory_byte_seconds,impossible_runs,commonest_fault,gpu_seconds,"
      "idle_gpu_seconds,gpu_efficiency,energy_joules,gpu_energy_joules\n");
  const auto add = [&text](const std::string& name, const v1::UsageRow& sums) {
    const KnownSums known(sums);
    CsvRow row;
    row.Text(name)
        .Number(static_cast<double>(sums.jobs()))
        .Number(known.cpu_seconds)
        .Number(known.core_seconds)
        .Number(known.node_seconds)
        .Number(known.wall_seconds);
    row.Number(IfKnown(sums.has_cpu_efficiency(), sums.cpu_efficiency()))
        .Number(IfKnown(sums.has_average_nodes(), sums.average_nodes()));
    row.Number(IfKnown(sums.has_average_wait_seconds(), sums.average_wait_seconds()))
        .Number(known.idle_core_seconds)
        .Number(known.unused_memory_byte_seconds);
    text += row.Number(static_cast<double>(sums.impossible_runs()))
                .Text(sums.commonest_fault())
                .Number(known.gpu_seconds)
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

}  // namespace jobtop
