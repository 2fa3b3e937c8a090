#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/commands.h"
#include "model/process_selection.h"
#include "model/timeline.h"
#include "tests/model/profiled_run.h"
#include "tests/support/messages.h"

namespace jobtop {

// Job 7, whose nodes differ at random in all that a tree merges.
class RandomJob {
 public:
  static constexpr double kStart = 1'799'998'976;  // A multiple of every bucket's width.
  static constexpr double kSeconds = 800;
  static constexpr uint32_t kRanksOfNode = 4;

  RandomJob(uint32_t seed, size_t node_count) : random_(seed) {
    facts.set_scheduler("slurm");
    facts.set_job_id("7");
    facts.set_display_id("7");
    facts.set_uid(1000);
    facts.set_state(v1::JOB_STATE_RUNNING);
    facts.set_start_time(kStart);
    facts.set_wall_seconds(kSeconds);
    facts.set_time_limit_seconds(36'000);
    facts.set_restarts(Below(3) == 0 ? 1 : 0);
    facts.mutable_allocation()->set_cpus(16 * node_count);
    facts.mutable_allocation()->set_memory_bytes(16 * kGiB * node_count);
    for (size_t i = 0; i < node_count; ++i) facts.add_hosts(absl::StrCat("c", i));
    const bool is_cyclic = Below(2) == 0;
    for (size_t i = 0; i < node_count; ++i) AddNode(i, is_cyclic);
  }

  v1::NodeReport Report(const std::string& name, const v1::ProcessQuery* query) const {
    const Node& node = nodes_.at(name);
    v1::NodeReport report = node.report;
    if (query == nullptr || report.parts().empty()) return report;
    v1::PartView& view = *report.mutable_parts()->rbegin();
    size_t budget = SIZE_MAX;
    SelectProcesses(*query, node.processes, /*only_user=*/std::nullopt, budget, view);
    *view.mutable_census() = node.census;
    return report;
  }

  uint32_t Below(uint32_t end) { return random_() % end; }

  v1::Facts facts;

 private:
  struct Node {
    v1::NodeReport report;
    std::vector<v1::Process> processes;
    v1::ProcessCensus census;
  };

  void AddNode(size_t index, bool is_cyclic) {
    const std::string& name = facts.hosts(static_cast<int>(index));
    Node& node = nodes_[name];
    node.report.mutable_node()->set_name(name);
    node.report.mutable_node()->set_interval_seconds(SimulatedNodes::kTickSeconds);
    const v1::Role role = index == 0 ? v1::ROLE_LEADER : v1::ROLE_MEMBER;
    if (facts.restarts() > 0) AddPart(role, kStart - 4096, kStart - 4096 + kSeconds, node);
    const uint32_t kind = index == 0 ? 2 : Below(40);
    if (kind == 0) return;
    if (kind == 1) AddPart(v1::ROLE_VISITOR, kStart, kStart + 100, node);
    AddPart(kind == 1 ? v1::ROLE_VISITOR : role, kStart + (kind == 1 ? 101 : Below(24) / 8.0),
            kStart + kSeconds, node);
    v1::LiveRanks& ranks = *node.census.add_ranks();
    ranks.set_group("0");
    ranks.set_group_size(kRanksOfNode * facts.hosts_size());
    for (uint32_t i = 0; i < kRanksOfNode; ++i) {
      if (Below(200) == 0) continue;
      ranks.add_numbers(is_cyclic ? i * facts.hosts_size() + index : index * kRanksOfNode + i);
      v1::Process& rank = AddProcess("solver", node);
      rank.mutable_rank()->set_group("0");
      rank.mutable_rank()->set_number(*ranks.numbers().rbegin());
      if (index % 7 != 3) rank.set_waiting_percent(std::floor(rank.cpu_percent() * Below(11) / 10));
    }
    if (Below(30) == 0) AddProcess("gzip", node);
  }

  v1::Process& AddProcess(const std::string& name, Node& node) {
    v1::Process& process = node.processes.emplace_back();
    process.set_pid(++last_pid_);
    process.set_name(name);
    process.set_step(Below(100) == 0 ? "extern" : "0");
    process.set_state(Below(10) == 0 ? "S" : "R");
    process.set_cpu_percent(Below(101));
    process.set_rss_bytes(Below(1000) * kMiB);
    return process;
  }

  void AddPart(v1::Role role, double start, double end, Node& node) {
    v1::Part& part = *node.report.add_parts()->mutable_part();
    part.set_node(node.report.node().name());
    part.set_sequence(node.report.parts_size());
    part.set_scheduler("slurm");
    part.set_job_id("7");
    part.set_uid(1000);
    part.set_role(role);
    part.set_start_time(start);
    part.set_end_time(end);
    part.set_closed(end < kStart + kSeconds);
    part.mutable_node_size()->set_cpus(64);
    part.mutable_node_size()->set_memory_bytes(256 * kGiB);
    part.mutable_confinement()->set_cpus(16);
    part.mutable_confinement()->set_memory_bytes(16 * kGiB);
    if (!part.closed()) part.mutable_activity()->set_cpu_percent(Below(400));
    if (!part.closed()) part.mutable_activity()->set_memory_used_bytes(Below(4) * kGiB);
    AddUse(part);
    for (int step = 0; step < 3; ++step) {
      v1::Step& added = *part.add_steps();
      added.set_name(absl::StrCat(step));
      added.set_start_time(start + 10 * step + Below(5));
      if (step < 2) added.set_end_time(added.start_time() + Below(5));
    }
  }

  void AddUse(v1::Part& part) {
    const double leak = Below(50) == 0 ? 10.0 * kMiB : 0;
    double cpu_seconds = 0;
    double peak = 0;
    for (double from = part.start_time(); from < part.end_time();) {
      const double to = std::min(from + 50, part.end_time());
      const double cpus = 1 + Below(16) / 4.0;
      const double bytes = kGiB + leak * (to - part.start_time());
      for (const auto& [quantity, level] :
           {std::pair(v1::QUANTITY_CPU, cpus), std::pair(v1::QUANTITY_MEMORY, bytes)}) {
        AddTotal(quantity, from, to, level * (to - from), *part.mutable_timeline());
        AddPeak(quantity, from, to, level, *part.mutable_timeline());
      }
      cpu_seconds += cpus * (to - from);
      peak = bytes;
      from = to;
    }
    part.mutable_usage()->set_cpu_seconds(cpu_seconds);
    part.mutable_usage()->set_memory_peak_bytes(static_cast<uint64_t>(peak));
    ProfileAll(*part.mutable_usage());
    std::vector<double> work(kRanksOfNode);
    for (double& share : work) share = Below(9) / 8.0;
    const auto first = static_cast<uint32_t>(kRanksOfNode * (nodes_.size() - 1));
    *part.add_rank_work() = RanksWorking(work, first, cpu_seconds / kRanksOfNode);
    part.mutable_usage()->set_mpi_seconds(part.rank_work(0).mpi_seconds());
    CommandTable commands;
    commands.AddProcess("solver", cpu_seconds / 2, Below(1000) * kMiB);
    commands.AddProcess(absl::StrCat("tool", Below(150)), cpu_seconds / 4, kMiB);
    commands.AddProcess("jobtop", 0.25, kMiB);
    *part.mutable_commands() = commands.Rows(cpu_seconds);
  }

  std::mt19937 random_;
  std::map<std::string, Node> nodes_;
  uint32_t last_pid_ = 0;
};

}  // namespace jobtop
