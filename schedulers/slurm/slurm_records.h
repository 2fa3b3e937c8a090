// The rows of sacct.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/values.h"

namespace jobtop {

// The columns that jobtop asks sacct for.
inline constexpr const char* kSacctColumns =
    "JobID,JobIDRaw,User,UID,Group,Account,Partition,Cluster,State,ExitCode,Submit,Eligible,Start,"
    "End,Elapsed,Timelimit,NNodes,AllocCPUS,NTasks,NodeList,ReqMem,AllocTRES,TotalCPU,MaxRSS,"
    "TRESUsageInTot,WorkDir,JobName";

// Parses `sacct --parsable` for those columns, in which `separator` ends every field. Gives one
// entry for each attempt of a job.
absl::StatusOr<std::vector<v1::Facts>> ParseSacct(absl::string_view output,
                                                  const std::string& separator);

// Adds each job's steps to it. They must follow it.
class SacctRows {
 public:
  using Sink = std::function<void(v1::Facts)>;

  // Names are in any case, and may have a width, as in "JobName%30".
  SacctRows(const std::vector<std::string>& columns, Sink sink);

  bool has_job_id() const;
  absl::Status Add(std::vector<std::string> cells, const std::string& delimiter);
  void Finish();

 private:
  void AddStep(const JobFields& row);

  std::vector<std::string> columns_;
  Sink sink_;
  std::optional<v1::Facts> job_;
  double step_cpu_seconds_ = 0;
  uint32_t most_step_tasks_ = 0;
  std::optional<double> first_step_time_;
};

}  // namespace jobtop
