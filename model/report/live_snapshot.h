// The state of a job, or of a list of jobs, at one moment of the live view.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jobtop/v1/pool.pb.h"
#include "model/report/report.h"
#include "model/waste.h"

namespace jobtop {

// A node from which a live view gets no answers at present.
struct SilentNode {
  std::optional<double> age_seconds;  // The age of its last answer. Empty if it never gave one.
  std::string problem;                // Why it is silent. Empty while its first answer is awaited.
  bool is_refusal = false;            // The node is reachable, but refuses to answer this caller.
};

// Something that looks wrong with a running job.
struct LiveWarning {
  std::string id;
  std::string text;         // A few words for the header.
  std::string explanation;  // What the warning means, and what to do.
  bool is_severe = false;
};

// A fold of similar processes, merged over all nodes.
struct MergedFold {
  v1::ProcessFold totals;           // The figures of the fold, without its members.
  std::vector<JobProcess> members;  // In the order of IsSlower. Never empty.
  uint32_t node_count = 0;
  std::vector<std::string> nodes;  // Empty if there are too many to name.
  std::set<std::string> steps;     // The steps of the members that the nodes have sent.
};

// How one running job is doing, in a view of the whole cluster.
struct JobStanding {
  size_t run_index = 0;  // The job's place among the snapshot's runs.
  Holding holding;
  std::vector<LiveWarning> warnings;
};

// What a view of the whole cluster needs besides the runs.
struct Overview {
  std::vector<JobStanding> jobs;  // The greatest waste comes first.
  Holding total;
  uint64_t waiting_jobs = 0;
  std::optional<ClusterSize> size;
  // Returns a run's grade so far, or "". Grading takes time, so views call this only for the jobs
  // that they show.
  std::function<std::string(const v1::Run&)> grade;
};

// All that one frame of a live view shows.
struct LiveSnapshot {
  double time = 0;
  JobReport report;        // The report's runs include jobs that have not started.
  std::string list_title;  // Empty unless the view is a list of jobs.
  bool lists_all_users = false;
  std::vector<MergedFold> folds;
  std::map<std::string, SilentNode> silences;                    // By the node's name.
  absl::flat_hash_map<std::string, v1::ProcessCensus> censuses;  // By the node's name.
  std::vector<v1::PooledRanks> live_ranks;  // The ranks that are alive, on any node.
  std::vector<LiveWarning> warnings;
  std::optional<Overview> overview;  // Set only in a view of the whole cluster.
};

}  // namespace jobtop
