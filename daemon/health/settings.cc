#include "daemon/health/settings.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/status.h"

namespace jobtop {
namespace {

bool IsOn(const std::string& address) { return !address.empty() && address != "none"; }

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(path, "metrics.token_file"));
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (token.empty() || token.size() > 4096 || !std::ranges::all_of(token, absl::ascii_isgraph))
    return absl::InvalidArgumentError("metrics.token_file " + path +
                                      " must hold one word of 1 to 4,096 ASCII characters");
  return std::string(token);
}

absl::StatusOr<Settings::Listener> Listen(const std::string& address, uint16_t default_port,
                                          const Settings::Listener* old, const char* key) {
  if (!IsOn(address)) return Settings::Listener();
  if (old != nullptr && old->address == address) return *old;
  ASSIGN_OR_RETURN(const HostPort where, ParseHostPort(address));
  const uint16_t port = where.port.value_or(default_port);
  const bool is_own = old != nullptr && old->port == port;
  ASSIGN_OR_RETURN(
      std::shared_ptr<TcpListener> socket,
      TcpListener::Open(
          where.host, port,
          absl::StrCat(is_own ? "restart jobtopd to change only the host of " : "change ", key)));
  if (old != nullptr) RETURN_IF_ERROR(socket->status());
  return Settings::Listener{.address = address, .port = port, .socket = std::move(socket)};
}

}  // namespace

absl::StatusOr<Settings> Settings::Prepare(const Config& config, const Settings* old) {
  ASSIGN_OR_RETURN(CallSeal seal, CallSeal::Create(config.auth));
  Settings settings{.config = config, .seal = std::move(seal)};
  const bool has_metrics = IsOn(config.metrics.listen);
  const bool knows_clients = !config.tls.client_ca_file.empty();
  if (IsOn(config.tls.listen) && !knows_clients)
    return absl::InvalidArgumentError("listening with TLS needs tls.client_ca_file");
  if (has_metrics && config.metrics.token_file.empty() && !(config.metrics.tls && knows_clients))
    return absl::InvalidArgumentError(
        "metrics need metrics.token_file, or metrics.tls and tls.client_ca_file");
  if (IsOn(config.tls.listen) || (has_metrics && config.metrics.tls)) {
    ASSIGN_OR_RETURN(settings.keys, LoadTlsKeys(config.tls));
  }
  if (has_metrics && !config.metrics.token_file.empty()) {
    ASSIGN_OR_RETURN(settings.token, ReadToken(config.metrics.token_file));
    struct stat status {};
    settings.token_is_public =
        stat(config.metrics.token_file.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0;
    if (settings.token_is_public)
      spdlog::warn("every user can read {}, and so all jobs' metrics; chmod it to 600",
                   config.metrics.token_file);
  }
  ASSIGN_OR_RETURN(settings.tls, Listen(config.tls.listen, Config::Tls::kDefaultPort,
                                        old == nullptr ? nullptr : &old->tls, "tls.listen"));
  ASSIGN_OR_RETURN(settings.metrics,
                   Listen(config.metrics.listen, Config::Metrics::kDefaultPort,
                          old == nullptr ? nullptr : &old->metrics, "metrics.listen"));
  return settings;
}

std::string KeepFixedKeys(const Config& running, Config& fresh) {
  std::string keys;
  const auto keep = [&keys](const char* key, const auto& old, auto& value) {
    if (std::exchange(value, old) != old) absl::StrAppend(&keys, keys.empty() ? "" : ", ", key);
  };
  keep("daemon.socket", running.daemon.socket, fresh.daemon.socket);
  keep("daemon.exit_records", running.daemon.exit_records, fresh.daemon.exit_records);
  keep("daemon.profile", running.daemon.profile, fresh.daemon.profile);
  keep("daemon.listen", running.daemon.listen, fresh.daemon.listen);
  keep("daemon.node_name", running.daemon.node_name, fresh.daemon.node_name);
  keep("gpu.enabled", running.gpu.enabled, fresh.gpu.enabled);
  keep("network.port", running.network.port, fresh.network.port);
  keep("scheduler.name", running.scheduler.name, fresh.scheduler.name);
  keep("store.directory", running.store.directory, fresh.store.directory);
  keep("archive.database", running.archive.database, fresh.archive.database);
  keep("archive.directory", running.archive.directory, fresh.archive.directory);
  return keys;
}

}  // namespace jobtop
