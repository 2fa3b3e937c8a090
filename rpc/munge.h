// MUNGE credentials: a payload, and the user who made it, vouched for by the cluster's shared key.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace jobtop {

// Encodes and decodes credentials. Each call talks to munged, and can block for a few seconds.
// Thread-safe.
class Munge {
 public:
  struct Opened {
    uid_t uid = 0;
    std::string payload;
  };

  // An empty `socket` means MUNGE's default.
  explicit Munge(std::string socket) : socket_(std::move(socket)) {}

  // Only `reader` can open the credential, if one is given.
  absl::StatusOr<std::string> Encode(const std::string& payload, std::optional<uid_t> reader) const;

  // A host can open each credential only once. The error is Unauthenticated if the credential is
  // bad, and FailedPrecondition if munged cannot be reached.
  absl::StatusOr<Opened> Decode(const std::string& credential) const;

 private:
  std::string socket_;
};

}  // namespace jobtop
