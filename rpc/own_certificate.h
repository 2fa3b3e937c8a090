// The throw-away certificate with which a daemon serves TLS to callers that have MUNGE.
#pragma once

#include "absl/status/statusor.h"
#include "rpc/tls_keys.h"

namespace jobtop {

// The name in every such certificate. It identifies nobody: a caller trusts a certificate only
// because it came in the daemon's MUNGE proof.
inline constexpr const char* kCertificateName = "jobtopd";

inline constexpr const char* kGetCertificateMethod = "/jobtop.v1.TlsService/GetCertificate";

// This process's key and self-signed certificate. They are made at the first call, and the key
// never leaves memory. Thread-safe.
const absl::StatusOr<TlsKeys>& OwnCertificate();

}  // namespace jobtop
