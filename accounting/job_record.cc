#include "accounting/job_record.h"

#include <cmath>

#include "common/config.h"
#include "model/gpu_use.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

// A record may not say whether its limit was for each CPU or for the whole job. Reports take it to
// be for each CPU, as it is at most sites, but no advice may rest on that.
bool HasCertainMemoryLimit(const v1::Facts& facts, const SchedulerTraits& scheduler) {
  return !scheduler.site_sets_memory_scope ||
         facts.request().memory_form() != v1::MEMORY_FORM_UNSPECIFIED;
}

JobRecord RecordOf(const v1::Facts& facts, const SchedulerTraits& scheduler) {
  JobRecord record{
      .job_id = facts.display_id(),
      .cluster = facts.cluster(),
      .user = facts.user(),
      .group = facts.group(),
      .account = facts.account(),
      .queue = facts.queue(),
      .state = facts.state(),
      .tasks = std::max(facts.task_count(), 1U),
      .cpus = facts.allocation().cpus(),
      .nodes = facts.hosts().empty() ? facts.node_count() : facts.hosts_size(),
      .submit_time = facts.submit_time(),
      .eligible_time = facts.has_eligible_time() ? facts.eligible_time() : facts.submit_time(),
      .start_time = facts.start_time(),
      .end_time = facts.end_time(),
      .wall_seconds = facts.wall_seconds(),
      .time_limit_seconds = facts.time_limit_seconds(),
      .memory_peak_bytes = facts.request().memory_is_virtual()
                               ? facts.accounted().virtual_peak_bytes()
                               : facts.accounted().memory_peak_bytes(),
      .memory_peak_upper_bytes = facts.accounted().memory_peak_upper_bytes(),
      .memory_limit_bytes = facts.allocation().memory_bytes(),
      .gpus = static_cast<double>(facts.gpu_count())};
  if (facts.has_accounted_gpu_utilization())
    record.gpu_efficiency = facts.accounted_gpu_utilization();
  if (facts.has_accounted_energy_joules()) record.energy_joules = facts.accounted_energy_joules();
  if (facts.accounted().has_cpu_seconds()) record.cpu_seconds = facts.accounted().cpu_seconds();
  JobRecord judged = record;
  if (facts.accounted().oom_kills() > 0) judged.state = v1::JOB_STATE_OUT_OF_MEMORY;
  if (!HasCertainMemoryLimit(facts, scheduler)) judged.memory_limit_bytes = 0;
  record.fault = GuessFault(judged);
  return record;
}

}  // namespace

void EmitFacts(const v1::Facts& facts, const SchedulerTraits& scheduler, const RecordSink& sink) {
  if (HasEnded(facts.state())) sink(RecordOf(facts, scheduler), [&facts] { return facts; });
}

absl::string_view GuessFault(const JobRecord& record) {
  static const Config::Advice kLimits;
  if (record.state == v1::JOB_STATE_OUT_OF_MEMORY) return "more-memory";
  if (record.state == v1::JOB_STATE_TIMEOUT) return "longer-time";
  const double wall_seconds = record.wall_seconds.value_or(0);
  if (wall_seconds < kLimits.min_wall_seconds || FailedOrWasStopped(record.state)) return "";
  if (record.gpus > 0 && record.gpu_efficiency.value_or(1) < kLowGpuShare)
    return record.gpu_efficiency < kIdleGpuShare ? "idle-gpu" : "low-gpu";
  const double busy = record.cpu_seconds.value_or(INFINITY) / wall_seconds;
  if (record.cpus > 1 && busy < kLimits.cpu_efficiency * record.cpus)
    return record.nodes > 1 && busy * record.nodes <= 1.02 * record.cpus ? "idle-nodes"
                                                                         : "fewer-cpus";
  const auto peak = static_cast<double>(record.most_memory_bytes());
  if (peak > 0 &&
      peak < kLimits.memory_efficiency * static_cast<double>(record.memory_limit_bytes) &&
      record.memory_limit_bytes - record.most_memory_bytes() >= kLimits.min_memory_saving_bytes)
    return "less-memory";
  const bool is_early = wall_seconds < kLimits.time_efficiency * record.time_limit_seconds &&
                        record.time_limit_seconds - wall_seconds >= kLimits.min_time_saving_seconds;
  return is_early ? "shorter-time" : "";
}

v1::Run RunOfRecord(const v1::Facts& facts, const SchedulerTraits& scheduler) {
  v1::Run run;
  run.set_from_accounting(true);
  *run.mutable_facts() = facts;
  run.mutable_facts()->clear_hosts_incomplete();
  if (!HasCertainMemoryLimit(facts, scheduler))
    run.mutable_facts()->mutable_allocation()->clear_memory_bytes();
  *run.mutable_usage() = facts.accounted();
  if (facts.has_wall_seconds()) run.set_wall_seconds(facts.wall_seconds());
  for (const std::string& host : facts.hosts()) run.add_nodes()->set_name(host);
  return run;
}

}  // namespace jobtop
