// The report on one job, or on several, which every view shows in its own format.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/recommend.h"
#include "model/comparison.h"
#include "model/failed_tasks.h"
#include "model/run_reader.h"

namespace jobtop {

// A run with its grade and advice.
struct AssessedRun {
  v1::Run run;
  // The earlier attempts that the nodes know of, the oldest first.
  std::vector<v1::Run> earlier_attempts;
  v1::Assessment assessment;
};

using AssessedRunReader = ListReader<AssessedRun>;

// A process, with the job and the node to which it belongs.
struct JobProcess {
  std::string job_id;
  std::string node;
  v1::Process process;
};

// Everything that was found out about the jobs that a user named. Where there can be too many
// runs for memory, `runs` is empty, and an AssessedRunReader goes with the report.
struct JobReport {
  std::string typed_id;  // The id as the user typed it.
  std::vector<AssessedRun> runs;
  size_t waiting = 0;                      // How many entries under the same id have not started.
  std::vector<std::string> cancelled_ids;  // The tasks that were cancelled before they started.
  // Why some tasks of an array are, or may be, left out. Empty if the report has them all.
  std::string missing_tasks;
  std::vector<JobProcess> processes;
  size_t matching_processes = 0;  // How many processes matched, before any limit on rows.
  std::vector<std::string> warnings;
  std::vector<v1::Shortfall> shortfalls;         // Why the archive may have left out some runs.
  std::optional<Recommendation> recommendation;  // One request for several runs together.
  std::vector<FailedTasks> failed_tasks;         // One entry for each array that has failed tasks.
  std::optional<Comparison> comparison;          // Set if the user has named two jobs of one kind.
};

// Reads the runs without their grades and earlier attempts.
RunReader PlainRuns(const AssessedRunReader& runs);

// Words a shortfall as a warning, without a first capital or a full stop.
std::string DescribeShortfall(const v1::Shortfall& shortfall);

// True if every job in the report is over, and none has yet to start.
bool HasEnded(const JobReport& report);

}  // namespace jobtop
