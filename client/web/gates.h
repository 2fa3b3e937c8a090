// The two ways in which the server knows who is asking.
#pragma once

#include <functional>
#include <string>

#include "client/web/http.h"
#include "client/web/portal.h"
#include "common/config.h"

namespace jobtop {

// Says who made a request, or refuses it. It also removes its own part of the request's path.
using Gate = std::function<absl::StatusOr<Visitor>(HttpRequest&)>;

// Admits whoever knows the secret, which is the first step of every path, as `owner`. On a Unix
// socket, only the owner and root may connect.
Gate SecretGate(const std::string& secret, const Visitor& owner);

// Admits the user whom the account `proxy` names in the header X-Remote-User, on a Unix socket.
Gate ProxyGate(const Config& config, uid_t proxy);

}  // namespace jobtop
