// The files that a job goes back to through read calls, as its open descriptors show them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "collectors/procfs/open_files.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Now and then it looks at the files of the processes that have read the most. A file is reread
// once more has been read, between two looks that found it open, than one pass could explain.
class RereadFiles {
 public:
  explicit RereadFiles(std::shared_ptr<const ProcFs> proc);

  // Once for each sample, before and after its reads are performed. `read_bytes` is the job's
  // total. Absorb gives the size of the files that the job has lately been rereading.
  void PlanReads(const TrackedProcesses& processes, double uptime, GuardedReads& reads);
  uint64_t ApplyReads(uint64_t read_bytes);

 private:
  struct Listing;

  struct File {
    uint64_t bytes = 0;
    pid_t first_reader = 0;
    uint64_t first_readers_total = 0;  // These two are the bytes read when it was first found open.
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
