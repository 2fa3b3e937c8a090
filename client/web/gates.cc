#include "client/web/gates.h"

#include <openssl/crypto.h>

#include "absl/strings/str_cat.h"
#include "common/users.h"
#include "gather/cluster_plan.h"

namespace jobtop {

// A cookie would not do, because browsers send one to every port of a host, and so to the servers
// of the login node's other users.
Gate SecretGate(const std::string& secret, const Visitor& owner) {
  return [prefix = "/" + secret + "/", owner](HttpRequest& request) -> absl::StatusOr<Visitor> {
    const uid_t peer = request.peer_user.value_or(owner.uid);
    if ((peer != owner.uid && peer != 0) || request.path.size() < prefix.size() ||
        CRYPTO_memcmp(request.path.data(), prefix.data(), prefix.size()) != 0)
      return absl::PermissionDeniedError(
          "this server answers only at the address that 'jobtop web' printed when it started");
    request.path.erase(0, prefix.size() - 1);
    return owner;
  };
}

Gate ProxyGate(const Config& config, uid_t proxy) {
  return [config, proxy](const HttpRequest& request) -> absl::StatusOr<Visitor> {
    if (request.peer_user != proxy)
      return absl::PermissionDeniedError(
          "this server answers only the site's proxy, whose account web.proxy_user names");
    const std::string name = request.Header("x-remote-user");
    if (name.empty())
      return absl::PermissionDeniedError(
          "the site's proxy did not say who you are; it must set the header X-Remote-User");
    const std::optional<uid_t> uid = FindUser(name);
    // FindUser takes a number for an id, but at a login page a number is just a name.
    if (!uid || UserName(*uid) != name || name == absl::StrCat(*uid))
      return absl::PermissionDeniedError(
          absl::StrCat("the cluster has no user '", name.substr(0, 100), "'"));
    if (*uid == 0 || uid == FindUser(config.auth.service_user))
      return absl::PermissionDeniedError("system accounts cannot use these pages");
    return Visitor{.uid = *uid, .name = name, .sees_all = UserSeesAll(config, *uid)};
  };
}

}  // namespace jobtop
