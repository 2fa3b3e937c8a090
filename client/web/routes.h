#pragma once

#include "client/web/gates.h"
#include "client/web/http.h"
#include "client/web/portal.h"

namespace jobtop {

// Serves the document at "/", and the answers to its questions at "/api/VIEW". A request with the
// parameter `known` waits for an answer of a later version, and gets status 204 if none comes soon.
HttpHandler PagesHandler(Gate gate, Portal portal);

}  // namespace jobtop
