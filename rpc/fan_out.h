#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "rpc/call_seal.h"

namespace jobtop {

// Where a daemon is: at `socket` if that is set, and else at `host` and `port`.
struct NodeAddress {
  std::string name;
  std::string host;
  uint16_t port = 0;
  std::string socket;
  bool is_direct = false;  // The call goes straight there, even if there is a relay.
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
    // Set for a stream, and null for a call with one reply. Given a reply, the function returns the
    // seconds of silence after which the stream counts as broken. It runs on the FanOut's thread.
    std::function<double(const std::string&)> max_silence;
    std::optional<uid_t> on_behalf_of;  // Nodes accept this only from a daemon.
    // The request or the reply holds text that others on the network must not read. Over TCP the
    // call then uses TLS, and never falls back to clear. It fails with Unimplemented if the daemon
    // is too old for that.
    bool is_private = false;
    // The daemon may work on the request for this long, on top of the timeout. A private call gets
    // that time only once the daemon has sent its certificate, so a dead node is not waited for.
    double work_seconds = 0;
  };

  // A reply from a daemon that has proved its identity, or the failure that ended a call. A
  // failure's message gives the cause and what to do, without the node's name. A stream always ends
  // in a failure.
  struct Event {
    size_t id = 0;
    absl::StatusOr<std::string> reply;
  };

  // With a relay, calls are held until fd() is next called, and then sent together. Deadlines are
  // judged by `clock`, which must outlive the FanOut.
  FanOut(CallSeal seal, double timeout_seconds, std::optional<NodeAddress> relay = std::nullopt,
         const Clock& clock = Clock::Real());

  // Abandons calls in progress.
  ~FanOut();
  FanOut(const FanOut&) = delete;
  FanOut& operator=(const FanOut&) = delete;

  void Start(Call call);

  // Ends the calls with this id, with no last event. Events that are already waiting still come.
  void Cancel(size_t id);

  // The descriptor is readable while events are waiting to be taken.
  int fd() const;
  std::vector<Event> TakeEvents();

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<RelayedCalls> relayed_;
};

}  // namespace jobtop
