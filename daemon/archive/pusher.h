#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "common/current.h"
#include "common/posix.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"
#include "rpc/fan_out.h"

namespace jobtop {

// Sends a node's records to the archive, each at least once, on a thread of its own. The archive
// keeps the place in the node's store, so neither side can lose it alone.
class Pusher {
 public:
  // `ledger` and `history` must outlive it.
  Pusher(const Config& config, NodeAddress archive, CallSeal seal, const LiveParts& live_parts,
         History& history);
  ~Pusher();
  Pusher(const Pusher&) = delete;
  Pusher& operator=(const Pusher&) = delete;

  // Whether it does what one made with `config` would.
  bool Fits(const Config& config) const;

  // How the last push went. Thread-safe.
  std::shared_ptr<const absl::Status> status() const { return status_.get(); }

 private:
  // What has been pushed of the things that are not in the store.
  struct Sent {
    std::set<uint64_t> parts;
    std::set<std::pair<std::string, double>> facts;
    std::map<uint64_t, double> checkpoint_times;
  };

  void KeepPushing();

  // True if more is left.
  absl::StatusOr<bool> PushSome();
  bool AddUnstored(v1::PushRequest& push, Sent& sent) const;
  absl::StatusOr<v1::PushResponse> Send(const v1::PushRequest& push) const;

  const Config config_;
  Current<const absl::Status> status_{std::make_shared<absl::Status>()};
  const NodeAddress archive_;
  const CallSeal seal_;
  const LiveParts& live_parts_;
  History& history_;
  std::optional<std::string> bookmark_;  // Empty until the archive has given it.
  Sent sent_;
  Wakeup news_;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace jobtop
