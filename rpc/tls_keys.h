#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"

namespace jobtop {

// The contents of the TLS files, in PEM format.
struct TlsKeys {
  std::string certificate;
  std::string key;
  std::string client_ca;   // Empty if none is configured.
  double expiry_time = 0;  // When the certificate expires.

  bool operator==(const TlsKeys&) const = default;
};

// Reads the files, and checks that they hold what they should. An error names the configuration
// key.
absl::StatusOr<TlsKeys> LoadTlsKeys(const Config::Tls& config);

}  // namespace jobtop
