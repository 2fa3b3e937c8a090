// The report on one job, or on several, which every view shows in its own format.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/recommend.h"
#include "model/failed_tasks.h"

namespace jobtop {

// A run with its grade and advice.
struct ShownRun {
  v1::Run run;
  // The earlier attempts that the nodes know of, the oldest first.
  std::vector<v1::Run> earlier_attempts;
  v1::Assessment assessment;
};

// A process, with the job and the node to which it belongs.
struct ShownProcess {
  std::string job_id;
  std::string node;
  v1::Process process;
};

// Everything that was found out about the jobs that a user named.
struct JobReport {
  std::string typed_id;  // The id as the user typed it.
  std::vector<ShownRun> runs;
  size_t waiting = 0;  // How many entries under the same id have not started.
  // Why some tasks of an array are, or may be, left out. Empty if the report has them all.
  std::string missing_tasks;
  std::vector<ShownProcess> processes;
  size_t matching_processes = 0;  // How many processes matched, before any limit on rows.
  std::vector<std::string> warnings;
  std::optional<Recommendation> recommendation;  // One request for several runs together.
  std::vector<FailedTasks> failed_tasks;         // One entry for each array that has failed tasks.
};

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
  v1::ProcessFold totals;             // The figures of the fold, without its members.
  std::vector<ShownProcess> members;  // The lowest CPU use comes first. Never empty.
  std::vector<std::string> nodes;
  std::set<std::string> steps;  // The steps of the members that the nodes have sent.
};

// All that one frame of a live view shows.
struct Snapshot {
  double time = 0;
  JobReport report;        // The report's runs include jobs that have not started.
  std::string list_title;  // Empty unless the view is a list of jobs.
  bool lists_all_users = false;
  std::vector<MergedFold> folds;
  std::map<std::string, SilentNode> silences;         // By the node's name.
  std::map<std::string, v1::ProcessCensus> censuses;  // By the node's name.
  std::vector<LiveWarning> warnings;
};

}  // namespace jobtop
