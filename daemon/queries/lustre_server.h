#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// On a Lustre server: each job's totals, kept across Lustre's clean-up of idle entries. It reads
// job_stats on a thread of its own. Thread-safe.
class LustreServer {
 public:
  explicit LustreServer(const std::string& proc_root);
  ~LustreServer();
  LustreServer(const LustreServer&) = delete;
  LustreServer& operator=(const LustreServer&) = delete;

  // Waits briefly for a new reading. FailedPrecondition where there are no targets.
  absl::StatusOr<v1::GetLustreResponse> Get(const v1::GetLustreRequest& request);

 private:
  class Books;
  const std::shared_ptr<Books> books_;
};

}  // namespace jobtop
