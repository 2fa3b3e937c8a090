// Finished runs of any shape, on nodes of 128 cores and 512 GiB.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/assess.h"
#include "model/job_states.h"
#include "model/merge.h"
#include "model/timeline.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

struct SampleRun {
  static constexpr double kStart = 1'800'000'000;

  // A stretch of the run on one node.
  struct Phase {
    double share = 1;  // Of the wall time.
    double busy_cpus = 0;
    double memory_gib = 0;
  };

  std::vector<std::vector<Phase>> nodes;
  uint32_t cpus = 128;  // This and the memory are for each node.
  double memory_gib = 512;
  uint32_t threads_per_core = 1;
  uint32_t tasks_per_node = 1;
  double wall_seconds = 7200;
  double limit_seconds = 3 * 3600;
  v1::JobState state = v1::JOB_STATE_COMPLETED;
  v1::MemoryForm form = v1::MEMORY_FORM_PER_NODE;
  bool exclusive = false;

  v1::Run Build() const {
    v1::Run run;
    run.set_wall_seconds(wall_seconds);
    Describe(*run.mutable_facts());
    for (const std::vector<Phase>& phases : nodes) {
      v1::RunNode& node = *run.add_nodes();
      node.set_name(absl::StrCat("n", run.nodes_size()));
      run.mutable_facts()->add_hosts(node.name());
      Measure(phases, node);
      AddOverNodes(node.usage(), *run.mutable_usage());
      AddOverNodes(node.timeline(), *run.mutable_timeline());
    }
    return run;
  }

 private:
  static uint64_t InBytes(double gib) { return static_cast<uint64_t>(gib * kGiB); }

  void Describe(v1::Facts& facts) const {
    facts.set_scheduler("slurm");
    facts.set_job_id("7");
    facts.set_display_id("7");
    facts.set_queue("batch");
    facts.set_state(state);
    facts.set_start_time(kStart);
    if (HasEnded(state)) facts.set_end_time(kStart + wall_seconds);
    facts.set_time_limit_seconds(limit_seconds);
    facts.mutable_allocation()->set_cpus(cpus * nodes.size());
    facts.mutable_allocation()->set_cores(cpus / threads_per_core * nodes.size());
    facts.mutable_allocation()->set_memory_bytes(InBytes(memory_gib) * nodes.size());
    v1::JobRequest& request = *facts.mutable_request();
    request.set_tasks(tasks_per_node * nodes.size());
    request.set_cpus_per_task(cpus / tasks_per_node);
    request.set_memory_form(form);
    request.set_exclusive(exclusive);
    v1::QueueLimits& limits = *facts.mutable_limits();
    limits.set_default_memory_per_cpu_bytes(4 * kGiB / threads_per_core);
    limits.set_max_memory_per_node_bytes(512 * kGiB);
    limits.set_max_seconds(48 * 3600);
  }

  void Measure(const std::vector<Phase>& phases, v1::RunNode& node) const {
    node.set_status(v1::NODE_STATUS_MEASURED);
    node.mutable_size()->set_cores(128);
    node.mutable_size()->set_cpus(128 * threads_per_core);
    node.mutable_size()->set_memory_bytes(512 * kGiB);
    node.mutable_allocation()->set_cpus(cpus);
    node.mutable_allocation()->set_memory_bytes(InBytes(memory_gib));
    v1::Usage& usage = *node.mutable_usage();
    v1::Timeline& timeline = *node.mutable_timeline();
    double from = kStart;
    for (const Phase& phase : phases) {
      const double seconds = phase.share * wall_seconds;
      const double bytes = phase.memory_gib * kGiB;
      AddTotal(v1::QUANTITY_CPU, from, from + seconds, phase.busy_cpus * seconds, timeline);
      AddPeak(v1::QUANTITY_CPU, from, from + seconds, phase.busy_cpus, timeline);
      AddTotal(v1::QUANTITY_MEMORY, from, from + seconds, bytes * seconds, timeline);
      AddPeak(v1::QUANTITY_MEMORY, from, from + seconds, bytes, timeline);
      usage.set_cpu_seconds(usage.cpu_seconds() + phase.busy_cpus * seconds);
      usage.set_memory_peak_bytes(std::max(usage.memory_peak_bytes(), InBytes(phase.memory_gib)));
      from += seconds;
    }
  }
};

// Assesses a run with the traits of its own scheduler, as the programs do.
inline v1::Assessment Assess(const v1::Run& run, const Config& config) {
  return Assess(run, config, TraitsOf(run.facts()));
}

}  // namespace jobtop
