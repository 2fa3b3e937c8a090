#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "common/posix.h"
#include "rpc/call_seal.h"
#include "rpc/tls_keys.h"

namespace jobtop {

// A configuration with all that it names read, checked and bound, so that using it cannot fail.
struct Settings {
  struct Listener {
    std::string address;
    uint16_t port = 0;
    std::shared_ptr<const UniqueFd> socket;  // Null for none.

    bool operator==(const Listener&) const = default;
  };

  // `old` lends the listeners whose addresses have not changed. It is null at the start.
  static absl::StatusOr<Settings> Prepare(const Config& config, const Settings* old);

  Config config;
  CallSeal seal;
  Listener tls;
  Listener metrics;
  std::optional<TlsKeys> keys;  // If either needs them.
  std::string token;
  bool token_is_public = false;
};

// Gives `fresh` the running values of the keys that need a restart. Returns those that differed.
std::string KeepFixedKeys(const Config& running, Config& fresh);

}  // namespace jobtop
