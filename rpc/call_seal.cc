#include "rpc/call_seal.h"

#include <openssl/sha.h>
#include <sys/random.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/users.h"
#include "rpc/own_certificate.h"

namespace jobtop {
namespace {

constexpr const char* kCallTag = "jobtop-call-1";
constexpr const char* kProofTag = "jobtop-proof-1\n";
constexpr size_t kMaxCredentialBytes = 4096;

std::string Sha256Of(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, text.data(), text.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return absl::BytesToHexString(digest);
}

std::string RequestDigest(const std::string& method, const std::string& request) {
  return Sha256Of(absl::StrCat(method, "\n", request));
}

absl::StatusOr<std::string> NewNonce() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) return SystemError("cannot get random bytes");
  return absl::BytesToHexString(bytes);
}

}  // namespace

absl::Status Unproved() {
  return absl::UnavailableError(
      "the program that answered could not prove that it is jobtopd, so its answer was ignored; "
      "tell the cluster's administrators");
}

absl::StatusOr<CallSeal> CallSeal::Create(const Config::Auth& config) {
  std::optional<uid_t> service_uid;
  if (!config.service_user.empty()) {
    service_uid = FindUser(config.service_user);
    if (!service_uid) {
      return absl::InvalidArgumentError(
          absl::StrCat("jobtop's setting auth.service_user names the user '", config.service_user,
                       "', who does not exist on this host; unless the configuration file is your "
                       "own, tell the cluster's administrators"));
    }
  }
  return CallSeal(Munge(config.munge_socket), service_uid);
}

absl::StatusOr<CallSeal::Sealed> CallSeal::Seal(const Callee& callee, const std::string& method,
                                                const std::string& request) const {
  ASSIGN_OR_RETURN(const std::string nonce, NewNonce());
  Sealed sealed;
  sealed.statement = absl::StrCat(kCallTag, "\n", callee.node, "\n", callee.address, "\n",
                                  RequestDigest(method, request), "\n", nonce);
  if (!callee.certificate.empty())
    absl::StrAppend(&sealed.statement, "\n", Sha256Of(callee.certificate));
  // MUNGE can name only one reader, and with a service account there are two.
  const std::optional<uid_t> reader = service_uid_ ? std::nullopt : std::optional<uid_t>(0);
  ASSIGN_OR_RETURN(sealed.credential, munge_.Encode(sealed.statement, reader));
  return sealed;
}

absl::StatusOr<std::string> CallSeal::OpenProof(const std::string& proof,
                                                const std::string& statement) const {
  if (proof.empty() || proof.size() > kMaxCredentialBytes) return Unproved();
  const absl::StatusOr<Munge::Opened> opened = munge_.Decode(proof);
  if (absl::IsFailedPrecondition(opened.status())) return opened.status();
  if (!opened.ok() || !IsDaemon(opened->uid)) return Unproved();
  absl::string_view rest = opened->payload;
  if (!absl::ConsumePrefix(&rest, kProofTag + statement)) return Unproved();
  return std::string(rest);
}

absl::Status CallSeal::CheckProof(const std::string& proof, const std::string& statement) const {
  ASSIGN_OR_RETURN(const std::string rest, OpenProof(proof, statement));
  return rest.empty() ? absl::OkStatus() : Unproved();
}

absl::StatusOr<std::string> CallSeal::CertificateIn(const std::string& proof,
                                                    const std::string& statement) const {
  ASSIGN_OR_RETURN(const std::string rest, OpenProof(proof, statement));
  if (!absl::StartsWith(rest, "\n-----BEGIN CERTIFICATE-----\n")) return Unproved();
  return rest.substr(1);
}

absl::StatusOr<CallSeal::Accepted> CallSeal::Accept(
    const Received& call, const std::function<bool(const Callee&)>& is_this_node) const {
  if (call.credential.empty() || call.credential.size() > kMaxCredentialBytes) {
    return absl::UnauthenticatedError(
        absl::StrCat("a call over TCP needs a MUNGE credential in '", kCredentialKey, "'"));
  }
  ASSIGN_OR_RETURN(const Munge::Opened opened, munge_.Decode(call.credential));
  const std::vector<std::string> lines = absl::StrSplit(opened.payload, '\n');
  if (lines.size() < 5 || lines.size() > 6 || lines[0] != kCallTag) {
    return absl::UnauthenticatedError("the MUNGE credential was not made for jobtopd");
  }
  if (!is_this_node({.node = lines[1], .address = lines[2]})) {
    return absl::UnauthenticatedError(
        "the node refused a request that was made for another node; use the node's own name or "
        "address, or tell the cluster's administrators");
  }
  if (lines[3] != RequestDigest(call.method, call.request)) {
    return absl::UnauthenticatedError("the MUNGE credential was made for another request");
  }
  // Otherwise whoever caught a credential in clear could spend it over TLS, and read the answer.
  if (call.certificate.empty() ? lines.size() != 5
                               : lines.size() != 6 || lines[5] != Sha256Of(call.certificate)) {
    return absl::UnauthenticatedError(
        "the MUNGE credential was made for another connection; over TLS, and only there, its sixth "
        "line must be the digest of the daemon's certificate");
  }
  std::string text = kProofTag + opened.payload;
  if (call.method == kGetCertificateMethod) {
    RETURN_IF_ERROR(OwnCertificate().status());
    absl::StrAppend(&text, "\n", OwnCertificate()->certificate);
  }
  ASSIGN_OR_RETURN(std::string proof, munge_.Encode(text, opened.uid));
  return Accepted{.caller = opened.uid, .proof = std::move(proof)};
}

}  // namespace jobtop
