// What views are given.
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

struct ShownRun {
  v1::Run run;
  std::vector<v1::Run> earlier_attempts;  // Those that the nodes asked know of, the oldest first.
  v1::Assessment assessment;
};

struct ShownProcess {
  std::string job_id;
  std::string node;
  v1::Process process;
};

struct JobReport {
  std::string typed_id;
  std::vector<ShownRun> runs;
  size_t waiting = 0;  // Entries under the same id that have not started.
  // Why some tasks of an array are, or may be, left out. Empty if it has them all.
  std::string missing_tasks;
  std::vector<ShownProcess> processes;
  size_t matching_processes = 0;  // Before any limit.
  std::vector<std::string> warnings;
  std::optional<Recommendation> recommendation;  // For several runs together.
  std::vector<FailedTasks> failed_tasks;         // For each array that has some.
};

// A node that does not answer a live view now.
struct Silence {
  std::optional<double> age_seconds;  // Of its last answer. Empty if it never gave one.
  std::string problem;                // Empty while its first answer is awaited.
  bool is_refusal = false;
};

// Something that a live view thinks is wrong with a job.
struct LiveWarning {
  std::string id;
  std::string text;         // A few words.
  std::string explanation;  // What it means, and what to do.
  bool is_grave = false;
};

// A fold over all nodes.
struct ShownFold {
  v1::ProcessFold totals;             // Without members.
  std::vector<ShownProcess> members;  // The slowest first. Never empty.
  std::vector<std::string> nodes;
  std::set<std::string> steps;  // Of the members that the nodes have sent.
};

// All that one frame of a live view shows.
struct Snapshot {
  double time = 0;
  JobReport report;        // Its runs include the jobs that have not started.
  std::string list_title;  // Empty unless it is a list of jobs.
  bool lists_all_users = false;
  std::vector<ShownFold> folds;
  std::map<std::string, Silence> silences;            // By node.
  std::map<std::string, v1::ProcessCensus> censuses;  // By node.
  std::vector<LiveWarning> warnings;
};

}  // namespace jobtop
