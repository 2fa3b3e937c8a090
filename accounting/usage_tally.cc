#include "accounting/usage_tally.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "common/units.h"

namespace jobtop {
namespace {

size_t KeyOfJob(const JobRecord& record) {
  if (record.job_number) return *record.job_number;
  return absl::Hash<std::pair<absl::string_view, absl::string_view>>()(
      {record.job_id, record.user});
}

}  // namespace

bool Selects(const v1::UsageQuery& query, const JobRecord& record) {
  return (!query.has_since_time() || record.end_time >= query.since_time()) &&
         (!query.has_until_time() ||
          (record.end_time > 0 && record.end_time < query.until_time())) &&
         (query.user().empty() || query.user() == record.user);
}

absl::string_view UsageTally::NameOfRow(const JobRecord& record, const store::RunDetails& details) {
  switch (query_.grouping()) {
    case v1::USAGE_GROUPING_GROUP:
      return record.group;
    case v1::USAGE_GROUPING_ACCOUNT:
      return record.account;
    case v1::USAGE_GROUPING_QUEUE:
      return record.queue;
    case v1::USAGE_GROUPING_NAME:
      return details.kind().empty() ? details.name() : details.kind();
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

bool UsageTally::IsFirstRun(const JobRecord& record) {
  if (!record.job_number) return record.is_first_run;
  const uint32_t number = *record.job_number;
  if (number >= counted_.size()) counted_.resize(2 * size_t{number} + 1);
  const bool is_first = !counted_[number];
  counted_[number] = true;
  return is_first;
}

double UsageTally::CpuSecondsOf(const JobRecord& record) const {
  return record.cpu_seconds.value_or(0) *
         (query_.estimate_from_first_node() ? std::max(record.nodes, 1U) : 1);
}

void UsageTally::CountGaps(const JobRecord& record, v1::UsageRow& row) {
  // A job that never started has used nothing, whatever else its record lacks.
  const auto gap = [&record](bool is_known) {
    return (is_known && record.wall_seconds) || record.wall_seconds == 0.0 ? 0 : record.tasks;
  };
  row.set_runs(row.runs() + record.tasks);
  row.set_runs_without_cpu_time(row.runs_without_cpu_time() +
                                (record.cpu_seconds ? 0 : gap(false)));
  row.set_runs_without_core_time(row.runs_without_core_time() + gap(record.cpus > 0));
  row.set_runs_without_node_time(row.runs_without_node_time() + gap(record.nodes > 0));
  row.set_runs_without_wall_time(row.runs_without_wall_time() + gap(true));
  row.set_runs_without_memory(row.runs_without_memory() +
                              gap(record.memory_peak_bytes > 0 && record.memory_limit_bytes > 0));
  row.set_runs_without_gpu_time(row.runs_without_gpu_time() +
                                (record.gpus == 0.0 ? 0 : gap(record.gpus.has_value())));
}

void UsageTally::AddEquipment(const JobRecord& record, const Slice& slice, Sums& sums) {
  v1::UsageRow& row = sums.row;
  const double share = slice.cpus * record.tasks;
  const double gpu_seconds = record.wall_seconds.value_or(0) * record.gpus.value_or(0) * share;
  row.set_gpu_seconds(row.gpu_seconds() + gpu_seconds);
  if (record.gpus > 0 && record.gpu_efficiency) {
    sums.measured_gpu_seconds += gpu_seconds;
    row.set_idle_gpu_seconds(row.idle_gpu_seconds() + gpu_seconds * (1 - *record.gpu_efficiency));
  }
  if (record.energy_joules)
    row.set_energy_joules(row.energy_joules() + *record.energy_joules * share);
  if (record.gpu_energy_joules)
    row.set_gpu_energy_joules(row.gpu_energy_joules() + *record.gpu_energy_joules * share);
}

void UsageTally::AddTo(const JobRecord& record, const Slice& slice, Sums& sums) const {
  v1::UsageRow& row = sums.row;
  const double wall = record.wall_seconds.value_or(0) * record.tasks;
  const double whole_cpu = CpuSecondsOf(record) * record.tasks;
  const double cpu = whole_cpu * slice.cpu_time;
  const double core = wall * record.cpus * slice.cpus;
  const double node = wall * record.nodes * slice.nodes;
  if (slice.counts) row.set_jobs(row.jobs() + record.tasks);
  row.set_cpu_seconds(row.cpu_seconds() + cpu);
  row.set_core_seconds(row.core_seconds() + core);
  row.set_node_seconds(row.node_seconds() + node);
  row.set_wall_seconds(row.wall_seconds() + wall * slice.wall);
  if (record.nodes > 0) {
    sums.weighed_wall_seconds += wall * slice.wall;
    sums.weighed_nodes += wall * slice.wall * record.nodes;
  }
  const double allocated_seconds = query_.estimate_from_first_node() ? node : core;
  if (record.cpu_seconds && allocated_seconds > 0) {
    sums.measured_cpu_seconds += cpu;
    sums.measured_core_seconds += allocated_seconds;
    row.set_idle_core_seconds(row.idle_core_seconds() + std::max(core - cpu, 0.0));
    // Times are rounded to seconds.
    if (record.cpus > 0 &&
        IsImpossibleEfficiency(whole_cpu / ((wall + record.tasks) * record.cpus)))
      row.set_impossible_runs(row.impossible_runs() + record.tasks);
  }
  if (record.memory_peak_bytes > 0)
    row.set_unused_memory_byte_seconds(
        row.unused_memory_byte_seconds() +
        wall * slice.cpus *
            static_cast<double>(Excess(record.memory_limit_bytes, record.most_memory_bytes())));
  CountGaps(record, row);
  AddEquipment(record, slice, sums);
  if (slice.counts && record.start_time > 0 && record.eligible_time > 0) {
    sums.wait_seconds += std::max(record.start_time - record.eligible_time, 0.0) * record.tasks;
    sums.waits += record.tasks;
  }
  if (record.fault.empty()) return;
  auto fault = std::ranges::find_if(
      sums.faults, [&record](const auto& each) { return each.first == record.fault; });
  if (fault == sums.faults.end()) fault = sums.faults.emplace(fault, record.fault, 0);
  fault->second += record.tasks;
}

void UsageTally::AddSlices(const JobRecord& record, bool is_first,
                           const store::RunDetails& details) {
  const bool by_node = query_.grouping() == v1::USAGE_GROUPING_NODE;
  const auto& shares = by_node ? details.nodes() : details.commands();
  if (shares.empty()) return AddTo(record, {.counts = is_first}, rows_[""]);
  // The shares have few digits, and must still add up to the whole.
  double all_cpus = 0;
  double all_cpu_time = 0;
  for (const store::RunDetails::Share& share : shares) {
    all_cpus += share.of_cpus();
    all_cpu_time += share.of_cpu_time();
  }
  // A job's attempts can be on different nodes, and few jobs that complete are run again.
  const bool is_only_run = is_first && record.state == v1::JOB_STATE_COMPLETED;
  for (const store::RunDetails::Share& share : shares) {
    const double cpu_time = all_cpu_time > 0 ? share.of_cpu_time() / all_cpu_time : 0;
    Slice slice{.wall = cpu_time, .cpus = cpu_time, .cpu_time = cpu_time, .nodes = cpu_time};
    if (by_node)
      slice = {.cpus = all_cpus > 0 ? share.of_cpus() / all_cpus : 0,
               .cpu_time = cpu_time,
               .nodes = 1.0 / shares.size()};
    const std::pair<size_t, absl::string_view> key(KeyOfJob(record), share.name());
    slice.counts =
        is_only_run ||
        counted_in_row_.insert(absl::Hash<std::remove_const_t<decltype(key)>>()(key)).second;
    AddTo(record, slice, rows_[share.name()]);
  }
}

void UsageTally::List(const JobRecord& record, bool is_first) {
  const auto [entry, is_unseen] = index_of_job_.emplace(KeyOfJob(record), report_.jobs_size());
  const bool is_new = is_unseen || is_first;
  if (is_new) entry->second = report_.jobs_size();
  v1::UsageJob& job = is_new ? *report_.add_jobs() : *report_.mutable_jobs(entry->second);
  job.set_job_id(std::string(record.job_id));
  if (!record.cluster.empty()) job.set_cluster(std::string(record.cluster));
  job.set_user(std::string(record.user));
  job.set_queue(std::string(record.queue));
  job.set_runs(job.runs() + 1);
  if (record.end_time >= job.end_time()) job.set_state(record.state);
  if (record.end_time > job.end_time()) job.set_end_time(record.end_time);
  if (record.cpus > job.cpus()) job.set_cpus(record.cpus);
  if (record.nodes > job.node_count()) job.set_node_count(record.nodes);
  job.set_wall_seconds(job.wall_seconds() + record.wall_seconds.value_or(0));
  job.set_lacks_wall_time(!record.wall_seconds && (is_new || job.lacks_wall_time()));
  job.set_lacks_gpu_time(!record.gpus && (is_new || job.lacks_gpu_time()));
  if (record.cpu_seconds) job.set_cpu_seconds(job.cpu_seconds() + CpuSecondsOf(record));
  const double allocated_seconds =
      job.wall_seconds() * (query_.estimate_from_first_node() ? job.node_count() : job.cpus());
  if (job.has_cpu_seconds() && allocated_seconds > 0)
    job.set_cpu_efficiency(job.cpu_seconds() / allocated_seconds);
  if (is_new && record.start_time > 0 && record.eligible_time > 0)
    job.set_wait_seconds(std::max(record.start_time - record.eligible_time, 0.0));
  if (record.memory_peak_bytes > job.memory_peak_bytes())
    job.set_memory_peak_bytes(record.memory_peak_bytes);
  if (record.memory_limit_bytes > 0) job.set_memory_limit_bytes(record.memory_limit_bytes);
  if (record.energy_joules) job.set_energy_joules(job.energy_joules() + *record.energy_joules);
  const double gpu_seconds = record.wall_seconds.value_or(0) * record.gpus.value_or(0);
  if (record.gpus.value_or(0) <= 0) return;
  job.set_gpu_seconds(job.gpu_seconds() + gpu_seconds);
  if (record.gpu_efficiency)
    job.set_idle_gpu_seconds(job.idle_gpu_seconds() + gpu_seconds * (1 - *record.gpu_efficiency));
}

void UsageTally::Add(const JobRecord& record, const store::RunDetails& details) {
  if (!Selects(query_, record)) return;
  const bool is_first = IsFirstRun(record);
  AddTo(record, {.counts = is_first}, total_);
  if (query_.grouping() == v1::USAGE_GROUPING_NODE ||
      query_.grouping() == v1::USAGE_GROUPING_COMMAND) {
    AddSlices(record, is_first, details);
  } else {
    AddTo(record, {.counts = is_first}, rows_[NameOfRow(record, details)]);
  }
  if (query_.list_jobs()) List(record, is_first);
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
    row.set_average_nodes(sums.weighed_nodes / sums.weighed_wall_seconds);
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
              const std::pair use_of_a(a->cpu_seconds(), a->core_seconds());
              const std::pair use_of_b(b->cpu_seconds(), b->core_seconds());
              return by_name || use_of_a == use_of_b ? a->name() < b->name() : use_of_a > use_of_b;
            });
  return std::move(report_);
}

}  // namespace jobtop
