// A made-up running job of any size, as its nodes would report it.
#pragma once

#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/live/snapshot.h"
#include "client/screen/keys.h"
#include "common/units.h"
#include "model/process_selection.h"
#include "model/report/live_snapshot.h"
#include "model/timeline.h"
#include "tests/support/messages.h"

namespace jobtop {

class PretendJob {
 public:
  static constexpr double kStart = 1'800'000'000;
  static constexpr double kNow = kStart + 3600;

  struct Node {
    std::string name;
    std::vector<v1::Process> processes;
    uint64_t memory_bytes = 6 * kGiB;
    v1::ProcessCensus census;
    v1::Activity more_activity;
    v1::Part more_of_part;
    double io_end = kNow;
  };

  // Each node has `cpus` busy ranks and 16 GiB. The first node also runs the job's script.
  PretendJob(int node_count, int cpus) : cpus_(cpus) {
    setenv("TZ", "UTC", 1);  // NOLINT(concurrency-mt-unsafe)
    tzset();
    for (int n = 0; n < node_count; ++n) {
      Node& node =
          nodes.emplace_back(Node{.name = absl::StrFormat("n%0*d", node_count > 9 ? 4 : 1, n + 1)});
      for (int i = 0; i < cpus; ++i) {
        node.processes.push_back(FromText<v1::Process>(absl::StrFormat(
            "pid: %d parent_pid: 90 state: 'R' threads: 2 cpu_percent: %d cpu_seconds: 3500 "
            "rss_bytes: %d read_bytes_per_second: 0 write_bytes_per_second: 2048 name: 'solver' "
            "command: '/opt/bin/solver --steps 5000' step: '0' rank { group: '0' number: %d "
            "group_size: %d } "
            "thread_list { id: %d name: 'solver' state: 'R' cpu_percent: 98 last_cpu: %d "
            "allowed_cpus: '%d' } thread_list { id: %d name: 'progress' state: 'S' allowed_cpus: "
            "'0-7' wait_channel: 'ep_poll' }",
            100 + i, 98 + i % 3, 6 * kGiB / cpus, n * cpus + i, node_count * cpus, 100 + i, i, i,
            900 + i)));
      }
    }
    nodes[0].processes.push_back(FromText<v1::Process>(
        "pid: 90 state: 'S' threads: 1 cpu_percent: 0 cpu_seconds: 0.01 rss_bytes: 3000000 name: "
        "'job.sh' command: '/bin/sh job.sh' step: 'batch' wait_channel: 'do_wait'"));
  }

  LiveSnapshot SnapshotFor(const ProcessRequest& request) const {
    v1::Facts facts = FromText<v1::Facts>(
        "job_id: '7' display_id: '7' uid: 1000 user: 'user1' name: 'relax' state: "
        "JOB_STATE_RUNNING wall_seconds: 3600 time_limit_seconds: 14400");
    facts.set_start_time(kStart);
    facts.mutable_allocation()->set_cpus(nodes.size() * cpus_);
    facts.mutable_allocation()->set_memory_bytes(nodes.size() * 16 * kGiB);
    std::vector<NodeAnswer> answers;
    for (const Node& node : nodes) {
      facts.add_hosts(node.name);
      facts.add_host_cpus(cpus_);
      answers.push_back({.name = node.name, .report = ReportOf(node, request.query)});
    }
    return BuildSnapshot({.typed_id = "7", .scheduler_asked = true, .started = {facts}}, answers,
                         silences, request, kNow);
  }

  Screen Show(size_t width, size_t height) const {
    return Layout(SnapshotFor(ProcessRequestOf(state, height)), state, width, height);
  }

  KeyAction Press(const Key& key) { return HandleKey(key, Show(80, 24), state); }
  void Type(const std::string& letters) {
    for (const char letter : letters) Press({.text = {letter}});
  }

  std::vector<Node> nodes;
  std::map<std::string, SilentNode> silences;
  ViewState state;

 private:
  v1::NodeReport ReportOf(const Node& node, const v1::ProcessQuery& query) const {
    v1::NodeReport report;
    v1::PartView& view = *report.add_parts();
    v1::Part& part = *view.mutable_part();
    double cpu_percent = 0;
    for (const v1::Process& process : node.processes) cpu_percent += process.cpu_percent();
    part = FromText<v1::Part>(
        absl::StrFormat("job_id: '7' uid: 1000 sequence: 1 start_time: %f end_time: %f confinement "
                        "{ memory_bytes: %d } usage { cpu_seconds: %f memory_peak_bytes: %d "
                        "read_bytes: 0 write_bytes: 6000000000 } "
                        "activity { cpu_percent: %f memory_used_bytes: %d process_count: %d "
                        "read_bytes_per_second: 0 write_bytes_per_second: %d }",
                        kStart, kNow, 16 * kGiB, 30 * cpu_percent, node.memory_bytes, cpu_percent,
                        node.memory_bytes, node.processes.size(), 2048 * node.processes.size()));
    part.set_node(node.name);
    part.mutable_activity()->MergeFrom(node.more_activity);
    part.MergeFrom(node.more_of_part);
    v1::Timeline& timeline = *part.mutable_timeline();
    AddTotal(v1::QUANTITY_CPU, kStart, kStart + 600, 0, timeline);
    AddTotal(v1::QUANTITY_CPU, kStart + 600, kNow, 30 * cpu_percent, timeline);
    AddPeak(v1::QUANTITY_MEMORY, kStart + 600, kNow, static_cast<double>(node.memory_bytes),
            timeline);
    AddTotal(v1::QUANTITY_READ, kStart, kNow, 0, timeline);
    for (int second = 200; kStart + second + 10 < node.io_end; second += 400) {
      AddTotal(v1::QUANTITY_WRITE, kStart + second, kStart + second + 10, 1e9, timeline);
    }
    size_t budget = SIZE_MAX;
    SelectProcesses(query, node.processes, /*only_user=*/std::nullopt, budget, view);
    v1::ProcessCensus& census = *view.mutable_census() = node.census;
    for (const v1::Process& process : node.processes) {
      if (!process.has_rank()) continue;
      v1::LiveRanks& ranks =
          census.ranks().empty() ? *census.add_ranks() : *census.mutable_ranks(0);
      ranks.set_group_size(process.rank().group_size());
      ranks.add_numbers(process.rank().number());
    }
    return report;
  }

  int cpus_;
};

}  // namespace jobtop
