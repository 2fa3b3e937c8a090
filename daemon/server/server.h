#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/ledger/ledger.h"
#include "daemon/store/history.h"

namespace jobtop {

// The daemon's listening side.
class Server {
 public:
  // Binds the sockets that `config` names. Callers wait until Start. `ledger` and `history` must
  // outlive it.
  static absl::StatusOr<std::unique_ptr<Server>> Bind(const Config& config, Ledger& ledger,
                                                      History& history);

  // Closes the ledger, ends all calls, and removes the Unix socket.
  virtual ~Server() = default;

  virtual void Start() = 0;

  // Where it listens, for the log.
  virtual std::string Describe() const = 0;
};

}  // namespace jobtop
