#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "accounting/job_record.h"

namespace jobtop {

// Tells which of the records in some files are of one job. An id alone does not: a scheduler reuses
// its ids, clusters share them, and a job that is run again keeps its own. It takes about 60 bytes
// for each job.
class JobNumbering {
 public:
  // Returns the number of the record's job, counting from 0. The result is empty for a run that has
  // been read before, from this file or another.
  std::optional<uint32_t> Number(const JobRecord& record);

  void EndFile() { alike_in_file_.clear(); }

 private:
  // The latest job with some id, owner and cluster. Times are seconds since the epoch, or 0.
  struct Job {
    uint32_t number = 0;
    uint32_t first_time = 0;
    uint32_t last_time = 0;
    bool may_wait_long = false;

    // Takes in `run` and returns true, unless their times show them to be different jobs.
    bool Absorb(const Job& run);
  };

  bool IsNewRun(const JobRecord& record, size_t id_and_user, size_t cluster);

  absl::flat_hash_set<size_t> runs_;
  absl::flat_hash_map<size_t, Job> jobs_;
  absl::flat_hash_map<size_t, uint32_t> alike_in_file_;
  std::vector<size_t> clusters_;
  uint32_t count_ = 0;
};

}  // namespace jobtop
