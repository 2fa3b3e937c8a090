#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/posix.h"
#include "common/run_channel.h"

namespace jobtop {

// A jobtopd that `jobtop run` starts for itself. The daemon treats all descendants that this
// process starts later as one job.
class PrivateDaemon {
 public:
  // The sources that a site or a user can turn off.
  struct Sources {
    bool profile;
    bool gpus;
  };

  // Returns once the daemon is sampling. Without a `socket`, it listens on one in a temporary
  // directory.
  static absl::StatusOr<std::unique_ptr<PrivateDaemon>> Start(
      const std::optional<std::string>& socket, double interval_seconds, Sources sources);

  PrivateDaemon(pid_t pid, UniqueFd channel, std::string socket)
      : pid_(pid), channel_(std::move(channel)), socket_(std::move(socket)) {}

  // Stops the daemon, and waits until it has exited.
  ~PrivateDaemon();
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;

  pid_t pid() const { return pid_; }
  const std::string& socket() const { return socket_; }

  // Sends the daemon what wait4() reported, and waits until it has closed the job's part.
  absl::Status Finish(const WaitReport& report) const;

 private:
  absl::Status AwaitAcknowledgement() const;

  pid_t pid_;
  UniqueFd channel_;
  std::string socket_;
};

}  // namespace jobtop
