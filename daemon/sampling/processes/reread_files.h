// Finds the files that a job goes back to through read calls, from its open descriptors.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "collectors/procfs/open_files.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Now and then, this lists the open files of the processes that have read the most. A file counts
// as reread once more has been read, between two listings that found it open, than one pass could
// explain.
class RereadFiles {
 public:
  explicit RereadFiles(std::shared_ptr<const ProcFs> proc);

  // For each sample, call PlanReads before `reads` runs and ApplyReads after. `read_bytes` is the
  // job's total. ApplyReads returns the size of the files that the job has lately been rereading.
  void PlanReads(const TrackedProcesses& processes, double uptime, GuardedReads& reads);
  uint64_t ApplyReads(uint64_t read_bytes);

 private:
  struct Listing;

  struct File {
    uint64_t bytes = 0;
    pid_t first_reader = 0;
    // The bytes that the first reader, and the whole job, had read when the file was first found
    // open.
    uint64_t first_readers_total = 0;
    uint64_t first_job_total = 0;
    uint64_t last_listing = 0;
    bool is_reread = false;
  };

  std::shared_ptr<Listing> listing_;
  const StuckCount stuck_ = std::make_shared<std::atomic<int>>(0);
  std::map<pid_t, uint64_t> totals_at_listing_;
  std::map<FileId, File> files_;
  uint64_t listings_ = 0;
  double due_uptime_ = 0;
  uint64_t reread_bytes_ = 0;
};

}  // namespace jobtop
