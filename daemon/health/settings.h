#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "rpc/call_seal.h"
#include "rpc/listeners.h"
#include "rpc/tls_keys.h"

namespace jobtop {

// A configuration whose files have been read and checked, and whose ports have been bound, so that
// applying it cannot fail.
struct Settings {
  struct Listener {
    std::string address;
    uint16_t port = 0;
    std::shared_ptr<TcpListener> socket;  // Null if the listener is off.

    bool is_listening() const { return socket != nullptr && socket->fd() >= 0; }
    bool operator==(const Listener&) const = default;
  };

  // Listeners whose addresses have not changed are shared with `old`, which is null at the daemon's
  // start. At the start a listener may be left waiting for a port that is taken, but at a reload
  // that is an error.
  static absl::StatusOr<Settings> Prepare(const Config& config, const Settings* old);

  Config config;
  CallSeal seal;
  Listener tls;
  Listener metrics;
  std::optional<TlsKeys> keys;  // Set if either listener uses TLS.
  std::string token;
  bool token_is_public = false;
};

// Gives `fresh` the running values of the keys that need a restart. Returns the names of the keys
// that differed, joined with commas.
std::string KeepFixedKeys(const Config& running, Config& fresh);

}  // namespace jobtop
