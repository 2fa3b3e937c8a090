// How the two ends of a TCP call prove who they are. docs/api.md gives the format.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "rpc/munge.h"

namespace jobtop {

// The keys of jobtop's entries in a call's metadata.
inline constexpr const char* kCredentialKey = "jobtop-credential";
inline constexpr const char* kProofKey = "jobtop-proof";
inline constexpr const char* kOnBehalfKey = "jobtop-on-behalf-of";

// What a credential covers in place of the method's path, when a relay calls for a user.
inline std::string MethodOnBehalf(const std::string& method, const std::string& uid) {
  return method + " for " + uid;
}

// The daemon that a caller meant to reach.
struct Callee {
  std::string node;     // The name that the caller dialled.
  std::string address;  // The resolved address: "10.0.0.7:9310" or "[fd00::7]:9310".
  // The certificate that the caller's TLS connection trusts, in PEM format. Empty in clear.
  std::string certificate;
};

// The failure of a call whose answer came without a good proof.
absl::Status Unproved();

// Makes and checks the MUNGE credentials that bind a call to its caller, its request and its
// callee, and the daemon's proof in the reply. Every function can block on munged. Thread-safe.
class CallSeal {
 public:
  struct Sealed {
    std::string credential;
    std::string statement;  // The text that the daemon's proof must repeat.
  };

  struct Accepted {
    uid_t caller = 0;
    std::string proof;
  };

  // A call as the daemon received it.
  struct Received {
    std::string credential;
    std::string method;
    std::string request;
    std::string certificate;  // The one that the connection uses. Empty in clear.
  };

  // Fails if auth.service_user names nobody.
  static absl::StatusOr<CallSeal> Create(const Config::Auth& config);

  // These three are the caller's side. `method` is a gRPC path, and `request` is the serialized
  // message.
  absl::StatusOr<Sealed> Seal(const Callee& callee, const std::string& method,
                              const std::string& request) const;
  absl::Status CheckProof(const std::string& proof, const std::string& statement) const;
  // Checks the proof of a call of GetCertificate, and returns the certificate in it.
  absl::StatusOr<std::string> CertificateIn(const std::string& proof,
                                            const std::string& statement) const;

  // This is the daemon's side. It returns Unauthenticated unless the credential is fresh, was made
  // for this very request and kind of connection, and names a callee for which `is_this_node`
  // holds. The proof of a call of GetCertificate holds OwnCertificate.
  absl::StatusOr<Accepted> Accept(const Received& call,
                                  const std::function<bool(const Callee&)>& is_this_node) const;

  // Returns a seal with which FanOut makes every call on behalf of `user`, and never through a Unix
  // socket, where the caller would be answered as itself. Only a daemon's account can use it.
  CallSeal ActingFor(uid_t user) const {
    CallSeal seal = *this;
    seal.acts_for_ = user;
    return seal;
  }
  std::optional<uid_t> acts_for() const { return acts_for_; }

  std::optional<uid_t> service_uid() const { return service_uid_; }

 private:
  // Checks a proof, and returns what it says after the statement.
  absl::StatusOr<std::string> OpenProof(const std::string& proof,
                                        const std::string& statement) const;
  bool IsDaemon(uid_t uid) const { return uid == 0 || uid == service_uid_; }
  CallSeal(Munge munge, std::optional<uid_t> service_uid)
      : munge_(std::move(munge)), service_uid_(service_uid) {}

  Munge munge_;
  std::optional<uid_t> service_uid_;
  std::optional<uid_t> acts_for_;
};

}  // namespace jobtop
