#include "accounting/usage_tally.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "common/units.h"

namespace jobtop {

bool Selects(const v1::UsageQuery& query, const JobRecord& record) {
  return (!query.has_since_time() || record.end_time >= query.since_time()) &&
         (!query.has_until_time() || record.end_time < query.until_time()) &&
         (query.user().empty() || query.user() == record.user);
}

absl::string_view UsageTally::NameOfRow(const JobRecord& record) {
  switch (query_.grouping()) {
    case v1::USAGE_GROUPING_GROUP:
      return record.group;
    case v1::USAGE_GROUPING_ACCOUNT:
      return record.account;
    case v1::USAGE_GROUPING_QUEUE:
      return record.queue;
    case v1::USAGE_GROUPING_MONTH:
      break;
    default:
      return record.user;
  }
  // In every time zone, a month starts on a quarter of an hour.
  std::string& month = month_of_quarter_hour_[static_cast<int64_t>(record.end_time / 900)];
  if (month.empty() && record.end_time > 0) month = FormatLocalTime(record.end_time).substr(0, 7);
  return month;
}

void UsageTally::AddTo(const JobRecord& record, bool counts, Sums& sums) const {
  v1::UsageRow& row = sums.row;
  const double wall = record.wall_seconds * record.tasks;
  const double cpu = record.cpu_seconds.value_or(0) * record.tasks *
                     (query_.estimate_from_first_node() ? std::max(record.nodes, 1U) : 1);
  const double allocated_seconds =
      wall * (query_.estimate_from_first_node() ? record.nodes : record.cpus);
  if (counts) row.set_jobs(row.jobs() + record.tasks);
  row.set_cpu_seconds(row.cpu_seconds() + cpu);
  row.set_core_seconds(row.core_seconds() + wall * record.cpus);
  row.set_node_seconds(row.node_seconds() + wall * record.nodes);
  row.set_wall_seconds(row.wall_seconds() + wall);
  if (record.nodes > 0) sums.weighed_wall_seconds += wall;
  if (record.cpu_seconds && allocated_seconds > 0) {
    sums.measured_cpu_seconds += cpu;
    sums.measured_core_seconds += allocated_seconds;
    row.set_idle_core_seconds(row.idle_core_seconds() + std::max(wall * record.cpus - cpu, 0.0));
    // Times are rounded to seconds.
    if (record.cpus > 0 && IsImpossibleEfficiency(cpu / ((wall + record.tasks) * record.cpus)))
      row.set_impossible_runs(row.impossible_runs() + record.tasks);
  }
  if (record.memory_peak_bytes > 0)
    row.set_unused_memory_byte_seconds(
        row.unused_memory_byte_seconds() +
        wall * static_cast<double>(Excess(record.memory_limit_bytes, record.memory_peak_bytes)));
  if (record.gpus > 0) row.set_gpu_seconds(row.gpu_seconds() + wall * record.gpus);
  if (record.gpus > 0 && record.gpu_efficiency) {
    sums.measured_gpu_seconds += wall * record.gpus;
    row.set_idle_gpu_seconds(row.idle_gpu_seconds() +
                             wall * record.gpus * (1 - *record.gpu_efficiency));
  }
  if (record.energy_joules)
    row.set_energy_joules(row.energy_joules() + *record.energy_joules * record.tasks);
  if (record.gpu_energy_joules)
    row.set_gpu_energy_joules(row.gpu_energy_joules() + *record.gpu_energy_joules * record.tasks);
  if (counts && record.start_time > 0 && record.eligible_time > 0) {
    sums.wait_seconds += std::max(record.start_time - record.eligible_time, 0.0) * record.tasks;
    sums.waits += record.tasks;
  }
  if (!record.fault.empty()) sums.faults[record.fault] += record.tasks;
}

void UsageTally::List(const JobRecord& record, size_t job_key) {
  const auto [entry, is_new] = index_of_job_.emplace(job_key, report_.jobs_size());
  v1::UsageJob& job = is_new ? *report_.add_jobs() : *report_.mutable_jobs(entry->second);
  job.set_job_id(std::string(record.job_id));
  job.set_user(std::string(record.user));
  job.set_queue(std::string(record.queue));
  job.set_runs(job.runs() + 1);
  if (record.end_time >= job.end_time()) job.set_state(record.state);
  if (record.end_time > job.end_time()) job.set_end_time(record.end_time);
  if (record.cpus > job.cpus()) job.set_cpus(record.cpus);
  if (record.nodes > job.node_count()) job.set_node_count(record.nodes);
  job.set_wall_seconds(job.wall_seconds() + record.wall_seconds);
  const bool estimates = query_.estimate_from_first_node();
  if (record.cpu_seconds)
    job.set_cpu_seconds(job.cpu_seconds() +
                        *record.cpu_seconds * (estimates ? std::max(record.nodes, 1U) : 1));
  const double allocated_seconds = job.wall_seconds() * (estimates ? job.node_count() : job.cpus());
  if (job.has_cpu_seconds() && allocated_seconds > 0)
    job.set_cpu_efficiency(job.cpu_seconds() / allocated_seconds);
  if (is_new && record.start_time > 0 && record.eligible_time > 0)
    job.set_wait_seconds(std::max(record.start_time - record.eligible_time, 0.0));
  if (record.memory_peak_bytes > job.memory_peak_bytes())
    job.set_memory_peak_bytes(record.memory_peak_bytes);
  if (record.memory_limit_bytes > 0) job.set_memory_limit_bytes(record.memory_limit_bytes);
  if (record.energy_joules) job.set_energy_joules(job.energy_joules() + *record.energy_joules);
  if (record.gpus <= 0) return;
  const double gpu_seconds = record.wall_seconds * record.gpus;
  job.set_gpu_seconds(job.gpu_seconds() + gpu_seconds);
  if (record.gpu_efficiency)
    job.set_idle_gpu_seconds(job.idle_gpu_seconds() + gpu_seconds * (1 - *record.gpu_efficiency));
}

void UsageTally::Add(const JobRecord& record) {
  if (!Selects(query_, record)) return;
  const auto key = [&record] {
    return absl::Hash<std::pair<absl::string_view, absl::string_view>>()(
        {record.job_id, record.user});
  };
  const bool counts =
      record.count == JobRecord::Count::kYes ||
      (record.count == JobRecord::Count::kIfFirstSeen && counted_.insert(key()).second);
  AddTo(record, counts, total_);
  AddTo(record, counts, rows_[NameOfRow(record)]);
  if (query_.list_jobs()) List(record, key());
  if (record.end_time <= 0) return;
  if (!report_.has_first_end_time() || record.end_time < report_.first_end_time())
    report_.set_first_end_time(record.end_time);
  report_.set_last_end_time(std::max(report_.last_end_time(), record.end_time));
}

v1::UsageRow UsageTally::RowOf(const Sums& sums) {
  v1::UsageRow row = sums.row;
  if (sums.measured_core_seconds > 0)
    row.set_cpu_efficiency(sums.measured_cpu_seconds / sums.measured_core_seconds);
  if (sums.measured_gpu_seconds > 0)
    row.set_gpu_efficiency(1 - row.idle_gpu_seconds() / sums.measured_gpu_seconds);
  if (sums.weighed_wall_seconds > 0)
    row.set_average_nodes(row.node_seconds() / sums.weighed_wall_seconds);
  if (sums.waits > 0) row.set_average_wait_seconds(sums.wait_seconds / sums.waits);
  uint64_t most = 0;
  for (const auto& [fault, count] : sums.faults) {
    if (count < most || (count == most && fault > row.commonest_fault())) continue;
    most = count;
    row.set_commonest_fault(fault);
  }
  return row;
}

v1::UsageReport UsageTally::Finish() && {
  *report_.mutable_total() = RowOf(total_);
  for (const auto& [name, sums] : rows_) (*report_.add_rows() = RowOf(sums)).set_name(name);
  const bool by_name = query_.grouping() == v1::USAGE_GROUPING_MONTH;
  std::sort(report_.mutable_rows()->pointer_begin(), report_.mutable_rows()->pointer_end(),
            [by_name](const v1::UsageRow* a, const v1::UsageRow* b) {
              return by_name || a->cpu_seconds() == b->cpu_seconds()
                         ? a->name() < b->name()
                         : a->cpu_seconds() > b->cpu_seconds();
            });
  return std::move(report_);
}

}  // namespace jobtop
