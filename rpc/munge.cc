#include "rpc/munge.h"

#include <munge.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/posix.h"

namespace jobtop {
namespace {

using MungeContext = std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)>;
using MungeBuffer = std::unique_ptr<void, decltype(&std::free)>;

MungeContext NewContext(const std::string& socket) {
  MungeContext context(munge_ctx_create(), munge_ctx_destroy);
  // The libmunge in the portable package would default to a path in the folder where it was built.
  const char* path =
      socket.empty() && JOBTOP_PORTABLE != 0 ? "/run/munge/munge.socket.2" : socket.c_str();
  if (context != nullptr && *path != '\0') munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, path);
  return context;
}

absl::Status MungeFailure(munge_err_t error) {
  switch (error) {
    case EMUNGE_SOCKET:
    case EMUNGE_TIMEOUT:
      return absl::FailedPreconditionError(absl::StrCat(
          "the authentication service munged is not running on ", HostName(),
          "; jobtop needs it to check who is asking, so tell the cluster's administrators"));
    case EMUNGE_CRED_REPLAYED:
      return absl::UnauthenticatedError(
          "authentication failed, because the MUNGE credential was used before; try again");
    case EMUNGE_CRED_EXPIRED:
    case EMUNGE_CRED_REWOUND:
      return absl::UnauthenticatedError(
          "authentication failed, because the MUNGE credential is out of date; the hosts' clocks "
          "probably disagree, so tell the cluster's administrators");
    case EMUNGE_CRED_INVALID:
      return absl::UnauthenticatedError(
          "authentication failed, because the MUNGE credential is invalid; the hosts probably have "
          "different MUNGE keys, so tell the cluster's administrators");
    case EMUNGE_CRED_UNAUTHORIZED:
      return absl::UnauthenticatedError(
          "authentication failed, because the MUNGE credential is for another account than "
          "jobtopd's; jobtop is not set up correctly, so tell the cluster's administrators");
    default:
      return absl::UnauthenticatedError(absl::StrCat("authentication with MUNGE failed (",
                                                     munge_strerror(error),
                                                     "); tell the cluster's administrators"));
  }
}

}  // namespace

absl::StatusOr<std::string> Munge::Encode(const std::string& payload,
                                          std::optional<uid_t> reader) const {
  const MungeContext context = NewContext(socket_);
  if (context == nullptr) return MungeFailure(EMUNGE_NO_MEMORY);
  if (reader) munge_ctx_set(context.get(), MUNGE_OPT_UID_RESTRICTION, *reader);
  char* credential = nullptr;
  const munge_err_t error =
      munge_encode(&credential, context.get(), payload.data(), static_cast<int>(payload.size()));
  const MungeBuffer owner(credential, std::free);
  if (error != EMUNGE_SUCCESS) return MungeFailure(error);
  return std::string(credential);
}

absl::StatusOr<Munge::Opened> Munge::Decode(const std::string& credential) const {
  const MungeContext context = NewContext(socket_);
  if (context == nullptr) return MungeFailure(EMUNGE_NO_MEMORY);
  Opened opened;
  void* payload = nullptr;
  int size = 0;
  const munge_err_t error =
      munge_decode(credential.c_str(), context.get(), &payload, &size, &opened.uid, nullptr);
  const MungeBuffer owner(payload, std::free);
  if (error != EMUNGE_SUCCESS) return MungeFailure(error);
  if (payload != nullptr) opened.payload.assign(static_cast<const char*>(payload), size);
  return opened;
}

}  // namespace jobtop
