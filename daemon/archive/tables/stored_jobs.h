#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/periods.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "model/node_answers.h"

namespace jobtop {

// The jobs that have a record which cannot be read, each with the time at which the last of those
// ended.
using DamagedJobs = std::map<std::string, double>;

// The records of some jobs, read back with a few statements for all. Job ids are the ones that
// nodes use. A damaged record is left out, and its node then counts as missing from the job. Not
// thread-safe.
class StoredJobs {
 public:
  // Enough jobs to make the statements cheap, and few enough to keep a transaction brief.
  static constexpr size_t kJobsAtOnce = 128;

  // `database` must outlive this object.
  StoredJobs(Database& database, ClusterId cluster) : database_(database), cluster_(cluster) {}

  // Reads these jobs in place of the earlier ones. Returns DataLoss if the database's own pages are
  // damaged.
  absl::Status Load(const std::set<std::string>& job_ids);

  // As Load, but leaves out the jobs that lie on damaged pages, and counts them as damaged at
  // `now`. SQLite allows that only in a transaction that does not write.
  absl::Status LoadWhatIsReadable(const std::set<std::string>& job_ids, double now);

  // What each node would answer about a job, had it kept its records. With `owner`, other users'
  // records are left out, and the result is PermissionDenied if all the records are theirs.
  absl::StatusOr<std::vector<NodeAnswer>> Answers(const std::string& job_id,
                                                  std::optional<uid_t> owner);

  // The finished runs of a job, the oldest first.
  absl::StatusOr<std::vector<v1::Run>> Runs(const std::string& job_id);

  // Whether the archive has a period of that host which ended at or after `time`.
  bool HasReportedSince(const std::string& host, double time) const;

  // The damage that has been met since this object was made.
  const DamagedJobs& damaged() const { return damaged_; }

 private:
  struct PackedPart {
    std::string node;
    int64_t sequence = 0;
    std::optional<int64_t> uid;
    double end_time = 0;
    bool is_renewed = false;
    std::string record;
  };
  struct Job {
    std::vector<v1::Facts> attempts;
    std::vector<PackedPart> parts;  // In order of their end.
  };
  class AnswerBuilder;

  absl::Status Add(const std::set<std::string>& job_ids);
  absl::Status AddRecords(const std::set<std::string>& job_ids, std::map<std::string, Job>& jobs);
  void NoteDamage(const std::string& job_id, double end_time);
  void Clear();

  Database& database_;
  const ClusterId cluster_;
  std::map<std::string, Job> jobs_;
  PeriodsOfNodes periods_;
  std::set<std::string> untracked_ids_;  // Those of the jobs' owners and nodes that have records.
  DamagedJobs damaged_;
};

}  // namespace jobtop
