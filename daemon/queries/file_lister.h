#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/procfs/descriptors.h"
#include "collectors/procfs/file_waits.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/queries/offset_rates.h"
#include "daemon/queries/stall_guard.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Lists the open files of the processes in an answer. It reads them for the call itself, so no path
// ever reaches the sampler or a record. The lists, the paths of calls that wait, and the sizes are
// read apart from each other, so that whichever sticks costs only itself. Thread-safe.
class FileLister {
 public:
  using SizeReader = std::function<std::optional<uint64_t>(const ProcFs&, pid_t, int fd)>;

  struct Caller {
    uid_t uid = 0;
    bool sees_all = false;
  };

  explicit FileLister(std::shared_ptr<const ProcFs> proc, SizeReader read_size = ReadSizeOfOpenFile)
      : proc_(std::move(proc)), read_size_(std::move(read_size)) {}

  // Sets the open_files of each process in `report`. It waits half a second if that is needed to
  // measure rates, and returns within about 2 s whatever sticks. The result is the CPU time that it
  // spent on other threads.
  double AddFiles(Caller caller, v1::NodeReport& report);

 private:
  // What was read of one process.
  struct ProcessFiles {
    double uptime = 0;
    Descriptors descriptors;
    std::vector<FileWait> waits;
  };

  // One reading of all the processes of a call.
  struct Pass {
    Caller caller;
    std::vector<v1::Process*> processes;
    std::vector<ProcessFiles> files;  // One entry for each process.
    bool is_complete = true;          // Another pass would add nothing.
    double cpu_seconds = 0;
  };

  static absl::StatusOr<ProcessFiles> ReadProcess(const ProcFs& proc, pid_t pid, Caller caller);
  void ListFiles(Pass& pass);
  void AddAwaitedPaths(Pass& pass);
  void AddSizes(Pass& pass);

  const std::shared_ptr<const ProcFs> proc_;
  const SizeReader read_size_;
  StallGuard<absl::StatusOr<ProcessFiles>> list_reads_;
  StallGuard<std::string> path_reads_;
  StallGuard<std::optional<uint64_t>> size_reads_;
  OffsetRates rates_;
};

}  // namespace jobtop
