#include "daemon/metrics/metrics_server.h"

#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include <gnutls/x509.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/instruments.h"

namespace jobtop {
namespace {

bool HasToken(MHD_Connection* connection, const std::string& token) {
  constexpr absl::string_view kScheme = "Bearer ";
  const char* header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
  if (token.empty() || header == nullptr || !absl::StartsWithIgnoreCase(header, kScheme))
    return false;
  const absl::string_view given = absl::StripAsciiWhitespace(header + kScheme.size());
  return given.size() == token.size() &&
         gnutls_memcmp(given.data(), token.data(), token.size()) == 0;
}

bool HasCertificate(MHD_Connection* connection) {
  const MHD_ConnectionInfo* info =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  if (info == nullptr || info->tls_session == nullptr) return false;
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st demand{.type = GNUTLS_DT_KEY_PURPOSE_OID,
                               .data = reinterpret_cast<unsigned char*>(purpose.data())};
  unsigned faults = 0;
  return gnutls_certificate_verify_peers(static_cast<gnutls_session_t>(info->tls_session), &demand,
                                         1, &faults) == 0 &&
         faults == 0;
}

MHD_Result Respond(MHD_Connection* connection, unsigned code, std::string body) {
  MHD_Response* response =
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  if (code == MHD_HTTP_UNAUTHORIZED)
    MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
  const MHD_Result result = MHD_queue_response(connection, code, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

struct MetricsServer::Requests {
  static MHD_Result Answer(void* self, MHD_Connection* connection, const char* path,
                           const char* method, const char* /*version*/, const char* /*upload*/,
                           size_t* /*size*/, void** /*state*/) {
    MetricsServer& server = *static_cast<MetricsServer*>(self);
    const std::shared_ptr<const Settings> settings = server.settings_.get();
    const Config& config = settings->config;
    if (!HasToken(connection, settings->token) &&
        !(config.metrics.tls && !config.tls.client_ca_file.empty() && HasCertificate(connection))) {
      CountIncident(Incident::kRefusedCall);
      return Respond(connection, MHD_HTTP_UNAUTHORIZED,
                     "This needs the bearer token, or a client certificate.\n");
    }
    if (absl::string_view(path) != "/metrics")
      return Respond(connection, MHD_HTTP_NOT_FOUND, "There is only /metrics.\n");
    if (absl::string_view(method) != "GET")
      return Respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "There is only GET.\n");
    return Respond(connection, MHD_HTTP_OK, server.exposition_.Scrape(config.metrics.jobstats));
  }
};

absl::Status MetricsServer::Restart(const std::shared_ptr<const Settings>& settings) {
  daemon_ = nullptr;
  settings_.Set(settings);
  if (settings == nullptr || !settings->metrics.is_listening()) return absl::OkStatus();
  std::vector<MHD_OptionItem> options = {
      // The library closes the socket that it is given.
      {MHD_OPTION_LISTEN_SOCKET, fcntl(settings->metrics.socket->fd(), F_DUPFD_CLOEXEC, 0),
       nullptr},
      {MHD_OPTION_CONNECTION_LIMIT, 512, nullptr},
      {MHD_OPTION_PER_IP_CONNECTION_LIMIT, 32, nullptr},
      {MHD_OPTION_CONNECTION_TIMEOUT, 10, nullptr}};
  const auto keys = std::make_shared<TlsKeys>(settings->keys.value_or(TlsKeys()));
  const bool has_tls = settings->config.metrics.tls;
  if (has_tls) {
    options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, keys->certificate.data()});
    options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, keys->key.data()});
    if (!keys->client_ca.empty())
      options.push_back({MHD_OPTION_HTTPS_MEM_TRUST, 0, keys->client_ca.data()});
  }
  options.push_back({MHD_OPTION_END, 0, nullptr});
  MHD_Daemon* started = MHD_start_daemon(
      unsigned{MHD_USE_POLL_INTERNAL_THREAD} | MHD_USE_ITC | (has_tls ? unsigned{MHD_USE_TLS} : 0),
      0, nullptr, nullptr, &Requests::Answer, this, MHD_OPTION_ARRAY, options.data(),
      MHD_OPTION_END);
  if (started == nullptr)
    return absl::FailedPreconditionError(
        "cannot start serving metrics; check the files under [tls]");
  daemon_.reset(started, [keys](MHD_Daemon* daemon) { MHD_stop_daemon(daemon); });
  return absl::OkStatus();
}

absl::Status MetricsServer::Apply(const Settings& settings) {
  const std::shared_ptr<const Settings> old = settings_.get();
  auto fresh = std::make_shared<const Settings>(settings);
  if (old != nullptr && old->metrics == fresh->metrics && old->keys == fresh->keys &&
      old->config.metrics.tls == fresh->config.metrics.tls &&
      is_on() == fresh->metrics.is_listening()) {
    settings_.Set(std::move(fresh));
    return absl::OkStatus();
  }
  absl::Status status = Restart(fresh);
  if (!status.ok()) Restart(old).IgnoreError();
  return status;
}

}  // namespace jobtop
