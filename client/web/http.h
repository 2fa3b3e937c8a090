// A small HTTP server, on libmicrohttpd.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace jobtop {

struct HttpRequest {
  std::string method;
  std::string path;  // This and the query have been decoded.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::optional<uid_t> peer_user;              // Known only on a Unix socket.

  // These two return "" for a name that the request does not have.
  std::string Parameter(const std::string& name) const;
  std::string Header(const std::string& name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

// A handler runs on the thread of its connection, and may block.
using HttpHandler = std::function<HttpResponse(HttpRequest)>;

// Serves the connections to a listening socket, on other threads, until the process exits. Large
// bodies are compressed for clients that accept it. A process can start only one server.
absl::Status StartHttpServer(int listener, HttpHandler handler);

}  // namespace jobtop
