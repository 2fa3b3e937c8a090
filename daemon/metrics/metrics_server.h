#pragma once

#include <memory>

#include "absl/status/status.h"
#include "common/current.h"
#include "daemon/health/settings.h"
#include "daemon/metrics/exposition.h"

struct MHD_Daemon;

namespace jobtop {

// Serves /metrics on a thread of its own, to callers with the token or a client certificate.
class MetricsServer {
 public:
  // `exposition` must outlive the server.
  explicit MetricsServer(Exposition& exposition) : exposition_(exposition) {}

  // Starts, reconfigures or stops the server. After a failure, the old settings stay in effect.
  absl::Status Apply(const Settings& settings);
  bool is_on() const { return daemon_ != nullptr; }

 private:
  struct Requests;
  absl::Status Restart(const std::shared_ptr<const Settings>& settings);

  Exposition& exposition_;
  Current<const Settings> settings_{nullptr};
  std::shared_ptr<MHD_Daemon> daemon_;
};

}  // namespace jobtop
