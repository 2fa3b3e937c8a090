#include "client/web/http.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <sys/socket.h>
#include <zlib.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace jobtop {
namespace {

// The library brings GnuTLS with it, and loading that would slow the start of every command. So it
// is loaded only by those that serve pages.
void* HttpLibrary() {
  static void* const kLibrary = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
  return kLibrary;
}
#define JOBTOP_MHD(name) \
  reinterpret_cast<decltype(&::MHD_##name)>(dlsym(HttpLibrary(), "MHD_" #name))

std::map<std::string, std::string> ValuesOf(MHD_Connection* connection, MHD_ValueKind kind) {
  using Values = std::map<std::string, std::string>;
  Values values;
  const auto add = [](void* target, MHD_ValueKind own_kind, const char* key, const char* value) {
    const std::string name = own_kind == MHD_HEADER_KIND ? absl::AsciiStrToLower(key) : key;
    // HTTP takes a repeated header for a list, so a second name cannot stand in for the first.
    const auto [entry, is_new] = static_cast<Values*>(target)->try_emplace(name);
    entry->second.append(is_new ? "" : ",").append(value == nullptr ? "" : value);
    return MHD_YES;
  };
  JOBTOP_MHD(get_connection_values)(connection, kind, add, &values);
  return values;
}

std::optional<uid_t> PeerOf(MHD_Connection* connection) {
  const MHD_ConnectionInfo* info =
      JOBTOP_MHD(get_connection_info)(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
  ucred peer{};
  socklen_t size = sizeof peer;
  // On TCP the call succeeds too, with the id -1.
  if (info == nullptr || getsockopt(info->connect_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid == static_cast<uid_t>(-1) || peer.pid < 0)
    return std::nullopt;
  return peer.uid;
}

void Deflate(HttpResponse& response) {
  uLongf size = compressBound(response.body.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(response.body.data()), response.body.size(),
                Z_BEST_SPEED) != Z_OK)
    return;
  packed.resize(size);
  response.body = std::move(packed);
  response.headers.emplace_back("Content-Encoding", "deflate");
}

MHD_Result AnswerConnection(void* handler, MHD_Connection* connection, const char* path,
                            const char* method, const char* /*version*/, const char* /*upload*/,
                            size_t* /*size*/, void** state) {
  constexpr size_t kLargeBodyBytes = 4096;
  // The library closes a connection that is answered at its first call. That is what a request with
  // a body deserves, but a GET is worth the second call.
  if (absl::string_view(method) == "GET" && std::exchange(*state, handler) == nullptr)
    return MHD_YES;
  HttpRequest request{.method = method,
                      .path = path,
                      .query = ValuesOf(connection, MHD_GET_ARGUMENT_KIND),
                      .headers = ValuesOf(connection, MHD_HEADER_KIND),
                      .peer_user = PeerOf(connection)};
  const bool may_deflate = absl::StrContains(request.Header("accept-encoding"), "deflate");
  HttpResponse response = (*static_cast<HttpHandler*>(handler))(std::move(request));
  if (may_deflate && response.body.size() > kLargeBodyBytes) Deflate(response);
  MHD_Response* reply = JOBTOP_MHD(create_response_from_buffer)(
      response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  for (const auto& [name, value] : response.headers)
    JOBTOP_MHD(add_response_header)(reply, name.c_str(), value.c_str());
  const MHD_Result result = JOBTOP_MHD(queue_response)(connection, response.status, reply);
  JOBTOP_MHD(destroy_response)(reply);
  return result;
}

std::string ValueOrNothing(const std::map<std::string, std::string>& values,
                           const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

}  // namespace

std::string HttpRequest::Parameter(const std::string& name) const {
  return ValueOrNothing(query, name);
}

std::string HttpRequest::Header(const std::string& name) const {
  return ValueOrNothing(headers, name);
}

absl::Status StartHttpServer(int listener, HttpHandler handler) {
  if (HttpLibrary() == nullptr)
    return absl::FailedPreconditionError(
        "the pages need the library libmicrohttpd.so.12; install the package libmicrohttpd12");
  std::array<MHD_OptionItem, 4> options = {{{MHD_OPTION_LISTEN_SOCKET, listener, nullptr},
                                            {MHD_OPTION_CONNECTION_LIMIT, 1024, nullptr},
                                            {MHD_OPTION_CONNECTION_TIMEOUT, 30, nullptr},
                                            {MHD_OPTION_END, 0, nullptr}}};
  static auto* const kHandler = new HttpHandler();
  *kHandler = std::move(handler);
  const MHD_Daemon* daemon = JOBTOP_MHD(start_daemon)(
      unsigned{MHD_USE_POLL_INTERNAL_THREAD} | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
      nullptr, nullptr, AnswerConnection, kHandler, MHD_OPTION_ARRAY, options.data(),
      MHD_OPTION_END);
  return daemon != nullptr ? absl::OkStatus() : absl::InternalError("cannot start the web server");
}

#undef JOBTOP_MHD

}  // namespace jobtop
