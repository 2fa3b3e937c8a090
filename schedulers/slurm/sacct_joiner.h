#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "schedulers/slurm/sacct_job.h"

namespace jobtop {

// Joins each job's row with the rows of its steps, and passes the job to a sink. A job's steps come
// right after its row, or anywhere before it. If no row is a job's, the steps stand for their jobs.
class SacctJoiner {
 public:
  using Sink = std::function<void(const SacctJob&)>;

  explicit SacctJoiner(Sink sink) : sink_(std::move(sink)) {}

  // The row must have an id.
  void Add(const SacctRow& row);

  // Passes on the jobs that are left.
  void Finish();

  // Says what could not be read or joined.
  std::vector<FileNote> Notes() const;

  SacctValues& values() { return values_; }

 private:
  bool IsStepOfJob(const SacctRow& row, absl::string_view id) const;
  void BeginJob(const SacctRow& row, absl::string_view id);
  void AddLoneStep(const SacctRow& row, absl::string_view id);
  void EndJob();

  const Sink sink_;
  SacctValues values_;
  SacctJob job_;
  bool has_job_ = false;
  std::string written_id_;  // The id in the job's row, which may be cut short.

  // The steps that do not follow their job's row, by job, in order of their first rows.
  std::vector<SacctJob> lone_steps_;
  absl::flat_hash_map<std::string, size_t> index_of_lone_steps_;
  bool has_had_jobs_ = false;
};

}  // namespace jobtop
