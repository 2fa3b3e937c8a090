// The query with which jobtop itself asks sacct about jobs, and the parser of its answer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/slurm/sacct_joiner.h"

namespace jobtop {

// The columns that jobtop asks every release of sacct for.
inline constexpr const char* kSacctColumns =
    "JobID,JobIDRaw,User,UID,Group,Account,Partition,Cluster,State,ExitCode,Submit,Eligible,Start,"
    "End,Elapsed,Timelimit,NNodes,AllocCPUS,NTasks,NodeList,ReqMem,AllocTRES,TotalCPU,MaxRSS,"
    "TRESUsageInTot,ReqTRES,QOS,WorkDir,JobName";

// Returns kSacctColumns, and the columns for a job's output files if the release has them.
// `version` is like "slurm 24.11.5".
std::string SacctColumnsOf(absl::string_view version);

// Parses the output of `sacct --parsable` for `column_list`, in which `separator` ends every field.
// Each run of a job goes to `sink` while the output arrives.
class SacctParser {
 public:
  SacctParser(std::string separator, absl::string_view column_list,
              std::function<void(v1::Facts)> sink);

  // Parses the whole rows at the start of `output`, and returns how many bytes they took.
  size_t Add(absl::string_view output);
  // Parses the rest of the output, and returns the first error in all of it.
  absl::Status Finish(absl::string_view output);

 private:
  absl::Status AddRow(const SacctRow& row);

  const std::string separator_;
  std::vector<Sacct> columns_;
  SacctJoiner joiner_;
  absl::Status status_;
};

}  // namespace jobtop
