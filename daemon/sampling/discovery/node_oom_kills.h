#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "collectors/procfs/proc_fs.h"

namespace jobtop {

// The node's count of kills for lack of memory. Reading it costs as much as all of a job's cgroup
// files, so the jobs that are sampled together share one reading.
class NodeOomKills {
 public:
  explicit NodeOomKills(std::shared_ptr<const ProcFs> proc) : proc_(std::move(proc)) {}

  // Makes the next Get read the count again.
  void Expire() { is_current_ = false; }

  std::optional<uint64_t> Get() {
    if (!std::exchange(is_current_, true)) count_ = proc_->ReadOomKills();
    return count_;
  }

 private:
  const std::shared_ptr<const ProcFs> proc_;
  std::optional<uint64_t> count_;
  bool is_current_ = false;
};

}  // namespace jobtop
