#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Keeps each job's totals on a Lustre server, also after Lustre has cleaned up the job's idle
// entries. It reads job_stats on a thread of its own. Thread-safe.
class LustreServer {
 public:
  explicit LustreServer(const std::string& proc_root);
  ~LustreServer();
  LustreServer(const LustreServer&) = delete;
  LustreServer& operator=(const LustreServer&) = delete;

  // Returns the jobs' totals, after waiting briefly for a new reading. FailedPrecondition if this
  // host has no Lustre targets.
  absl::StatusOr<v1::GetLustreResponse> Get(const v1::GetLustreRequest& request);

 private:
  class Reader;
  const std::shared_ptr<Reader> reader_;
};

}  // namespace jobtop
