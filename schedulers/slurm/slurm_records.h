// Parsing the rows that sacct prints.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/slurm/slurm_steps.h"
#include "schedulers/values.h"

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
// Each run of a job gives one entry.
absl::StatusOr<std::vector<v1::Facts>> ParseSacct(absl::string_view output,
                                                  const std::string& separator,
                                                  absl::string_view column_list = kSacctColumns);

// Joins each job's row with the rows of its steps, which must follow it, and passes the job to a
// sink.
class SacctRows {
 public:
  using Sink = std::function<void(v1::Facts)>;

  // The names in `columns` can be in any case, and may have a width, as in "JobName%30".
  SacctRows(const std::vector<std::string>& columns, Sink sink);

  bool has_job_id() const;
  // Adds a row. An error says why the row was skipped.
  absl::Status Add(std::vector<std::string> cells, const std::string& delimiter);
  // Passes on the last job.
  void Finish();

 private:
  void AddStep(const JobFields& row, bool is_job);

  std::vector<std::string> columns_;
  Sink sink_;
  std::optional<v1::Facts> job_;
  std::vector<SacctStep> steps_;
  std::string output_pattern_;
  std::string error_pattern_;
  std::optional<double> first_step_time_;
};

// Does the work of ParseSacct while the output arrives.
class SacctParser {
 public:
  SacctParser(std::string separator, absl::string_view column_list, SacctRows::Sink sink);

  // Parses the whole rows at the start of `output`, and returns how many bytes they took.
  size_t Add(absl::string_view output);
  // Parses the rest of the output, and returns the first error in all of it.
  absl::Status Finish(absl::string_view output);

 private:
  absl::Status AddRow(std::vector<std::string> row);

  const std::string separator_;
  const std::vector<std::string> columns_;
  SacctRows rows_;
  absl::Status status_;
};

}  // namespace jobtop
