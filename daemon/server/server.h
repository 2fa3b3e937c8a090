#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/equipment/lustre_server.h"
#include "daemon/ledger/ledger.h"
#include "daemon/runs/facts_keeper.h"
#include "daemon/store/history.h"

namespace jobtop {

// The daemon's listening side.
class Server {
 public:
  // What it answers from. All must outlive it.
  struct Sources {
    Ledger& ledger;
    History& history;
    FactsKeeper& facts;
    const Cluster& cluster;
    LustreServer& lustre;
  };

  // Binds the sockets that `config` names. Callers wait until Start.
  static absl::StatusOr<std::unique_ptr<Server>> Bind(const Config& config, const Sources& sources);

  // Closes the ledger, ends all calls, and removes the Unix socket.
  virtual ~Server() = default;

  virtual void Start() = 0;

  // Where it listens, for the log.
  virtual std::string Describe() const = 0;
};

}  // namespace jobtop
