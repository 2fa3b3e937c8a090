#pragma once

#include <sys/types.h>

#include <memory>
#include <set>
#include <string>

#include "collectors/node/machine.h"
#include "daemon/queries/stall_guard.h"
#include "daemon/records/live_parts.h"
#include "daemon/sampling/discovery/process_classifier.h"
#include "jobtop/v1/load.pb.h"

namespace jobtop {

// Measures what runs on the node outside its jobs. It reads /proc for the call itself, so the
// sampler pays nothing for processes that are in no job. Thread-safe.
class LoadReader {
 public:
  // `live_parts` must outlive the reader.
  LoadReader(std::shared_ptr<const ProcFs> proc, Machine machine, const std::string& cgroup_root,
             LiveParts& live_parts);

  // Takes half a second, and at most about 2 s whatever sticks.
  v1::NodeLoad Read(uid_t caller);

 private:
  struct Texts {
    std::string command;
    std::string environment;
  };

  std::set<pid_t> ProcessesOfJobs() const;

  const std::shared_ptr<const ProcFs> proc_;
  const Machine machine_;
  const ProcessClassifier classifier_;
  LiveParts& live_parts_;
  StallGuard<Texts> text_reads_;
};

}  // namespace jobtop
