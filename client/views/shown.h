// What views are given.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

struct ShownRun {
  v1::Run run;
  std::vector<v1::Run> earlier_attempts;  // Those that the nodes asked know of, the oldest first.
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
  std::vector<ShownProcess> processes;
  size_t matching_processes = 0;  // Before any limit.
  std::vector<std::string> warnings;
};

}  // namespace jobtop
