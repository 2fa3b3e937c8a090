#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <optional>

#include "absl/status/statusor.h"
#include "rpc/call_seal.h"

namespace jobtop {

// Where a daemon is: at `socket` if that is set, and else at `host` and `port`.
struct NodeAddress {
  std::string name;
  std::string host;
  uint16_t port = 0;
  std::string socket;
  bool is_direct = false;  // No relay is used for it.
};

class RelayedCalls;

// Calls many daemons at once, on a thread of its own. Each call has its own connection and its own
// deadline, so dead nodes cost one timeout in all. Thread-safe.
class FanOut {
 public:
  struct Call {
    size_t id = 0;  // The caller's choice, repeated in events.
    NodeAddress node;
    std::string method;
    std::string request;
    // For a stream: given a reply, the seconds of silence after which it counts as broken.
    // It runs on the FanOut's thread. Null for a single reply.
    std::function<double(const std::string&)> max_silence;
    std::optional<uid_t> on_behalf_of;  // Only a daemon is believed.
  };

  // A reply from a daemon that has proved itself, or the failure that ended a call. A failure's
  // message gives the cause and what to do, without the node's name. A stream always ends in one.
  struct Event {
    size_t id = 0;
    absl::StatusOr<std::string> reply;
  };

  // With a relay, calls wait to be sent together until fd() is next called.
  FanOut(CallSeal seal, double timeout_seconds, std::optional<NodeAddress> relay = std::nullopt);

  // Abandons calls in progress.
  ~FanOut();
  FanOut(const FanOut&) = delete;
  FanOut& operator=(const FanOut&) = delete;

  void Start(Call call);

  // Ends the calls with this id, with no last event. Events that are already waiting still come.
  void Cancel(size_t id);

  // Readable while events are waiting.
  int fd() const;
  std::vector<Event> TakeEvents();

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<RelayedCalls> relayed_;
};

}  // namespace jobtop
