#include "common/config.h"

#include <fcntl.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxConfigBytes = kMiB;

// Stores one value, or says what is wrong with it.
using Setter = std::function<absl::Status(const toml::node&)>;
using Section = std::map<std::string, Setter>;
using TextCheck = absl::Status (*)(const std::string&);

absl::Status AnyText(const std::string& /*text*/) { return absl::OkStatus(); }

absl::Status ListenAddress(const std::string& text) {
  return text.empty() ? absl::OkStatus() : ParseHostPort(text).status();
}

absl::Status HostNamePart(const std::string& text) {
  if (text.empty() || (!absl::StrContains(text, ':') && ParseHostPort(text).ok())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("may hold only letters, digits, '.', '-' and '_'");
}

Setter TextSetter(std::string& target, TextCheck check = AnyText) {
  return [&target, check](const toml::node& node) {
    if (!node.is_string()) return absl::InvalidArgumentError("must be text in quotes");
    target = node.as_string()->get();
    return check(target);
  };
}

Setter NameListSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) {
    const auto bad = [] {
      return absl::InvalidArgumentError(R"(must be a list of names, such as ["staff"])");
    };
    if (!node.is_array()) return bad();
    for (const toml::node& item : *node.as_array()) {
      if (!item.is_string() && !item.is_integer()) return bad();
      target.push_back(item.is_string() ? item.as_string()->get()
                                        : absl::StrCat(item.as_integer()->get()));
    }
    return absl::OkStatus();
  };
}

Setter PortSetter(uint16_t& target) {
  return [&target](const toml::node& node) {
    const int64_t port = node.value_exact<int64_t>().value_or(0);
    if (port < 1 || port > UINT16_MAX) {
      return absl::InvalidArgumentError("must be a number from 1 to 65535, without quotes");
    }
    target = static_cast<uint16_t>(port);
    return absl::OkStatus();
  };
}

Setter IntervalSetter(double& target) {
  return [&target](const toml::node& node) -> absl::Status {
    if (!node.is_string() && !node.is_number()) {
      return absl::InvalidArgumentError(R"(must be a duration, such as "2s")");
    }
    ASSIGN_OR_RETURN(target, ParseInterval(node.is_string() ? node.as_string()->get()
                                                            : absl::StrCat(node.value_or(0.0))));
    return absl::OkStatus();
  };
}

Setter AgeSetter(double& target) {
  return [&target](const toml::node& node) -> absl::Status {
    if (!node.is_string())
      return absl::InvalidArgumentError(R"(must be a duration, such as "30d")");
    ASSIGN_OR_RETURN(target, ParseSeconds(node.as_string()->get()));
    return target >= 1 ? absl::OkStatus() : absl::InvalidArgumentError("must be at least 1s");
  };
}

Setter SizeSetter(uint64_t& target) {
  return [&target](const toml::node& node) -> absl::Status {
    if (!node.is_string()) return absl::InvalidArgumentError(R"(must be a size, such as "64M")");
    ASSIGN_OR_RETURN(target, ParseSize(node.as_string()->get()));
    if (target >= kMiB && target <= 1024 * kGiB) return absl::OkStatus();
    return absl::InvalidArgumentError("must be between 1M and 1T");
  };
}

std::map<std::string, Section> Schema(Config& config) {
  return {
      {"auth",
       {{"munge_socket", TextSetter(config.auth.munge_socket)},
        {"service_user", TextSetter(config.auth.service_user)},
        {"support_groups", NameListSetter(config.auth.support_groups)}}},
      {"daemon",
       {{"interval", IntervalSetter(config.daemon.interval_seconds)},
        {"listen", TextSetter(config.daemon.listen, ListenAddress)},
        {"node_name", TextSetter(config.daemon.node_name, HostNamePart)},
        {"socket", TextSetter(config.daemon.socket)}}},
      {"network",
       {{"host_suffix", TextSetter(config.network.host_suffix, HostNamePart)},
        {"port", PortSetter(config.network.port)},
        {"timeout", IntervalSetter(config.network.timeout_seconds)}}},
      {"scheduler", {{"timeout", IntervalSetter(config.scheduler.timeout_seconds)}}},
      {"store",
       {{"directory", TextSetter(config.store.directory)},
        {"max_age", AgeSetter(config.store.max_age_seconds)},
        {"max_size", SizeSetter(config.store.max_bytes)}}},
  };
}

template <typename Map>
std::string KeyNames(const Map& map) {
  return absl::StrJoin(map, ", ", [](std::string* out, const auto& entry) { *out += entry.first; });
}

// For a key that is not where it was written: where it belongs, if anywhere.
std::optional<std::string> SectionWithKey(const std::map<std::string, Section>& schema,
                                          const std::string& key) {
  for (const auto& [name, section] : schema) {
    if (section.contains(key)) return name;
  }
  return std::nullopt;
}

absl::Status ConfigError(const std::string& path, const toml::source_region& where,
                         absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(path, ", line ", where.begin.line, ": ", problem));
}

absl::Status ApplyTable(const toml::table& root, const std::string& path, Config& config) {
  const std::map<std::string, Section> schema = Schema(config);
  const auto unknown = [&](const toml::key& key, const std::string& otherwise) {
    const std::string name(key.str());
    const std::optional<std::string> home = SectionWithKey(schema, name);
    return ConfigError(path, key.source(),
                       home ? absl::StrCat("'", name, "' belongs under [", *home, "]")
                            : absl::StrCat("'", name, "' is not known; ", otherwise));
  };
  for (const auto& [section_key, table] : root) {
    const auto section = schema.find(std::string(section_key.str()));
    if (section == schema.end() || !table.is_table()) {
      return unknown(section_key, "the sections are " + KeyNames(schema));
    }
    for (const auto& [key, value] : *table.as_table()) {
      const auto setter = section->second.find(std::string(key.str()));
      if (setter == section->second.end()) {
        return unknown(key,
                       absl::StrCat("[", section->first, "] takes ", KeyNames(section->second)));
      }
      if (const absl::Status status = setter->second(value); !status.ok()) {
        return ConfigError(
            path, key.source(),
            absl::StrCat(section->first, ".", setter->first, ": ", status.message()));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadConfigFile(const std::string& path) {
  const auto failure = [&path](const std::string& cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read the configuration file ", path, ": ", cause));
  };
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return failure(ErrnoText(errno));
  std::string text;
  std::string chunk(4096, '\0');
  while (text.size() <= kMaxConfigBytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()));
    if (count < 0) return failure(ErrnoText(errno));
    if (count == 0) return text;
    text.append(chunk, 0, count);
  }
  return failure("it is larger than " + FormatSize(kMaxConfigBytes));
}

}  // namespace

absl::StatusOr<Config> ParseConfig(absl::string_view text, const std::string& path) {
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(path + " is not UTF-8 text; save it as UTF-8");
  }
  Config config;
  try {
    RETURN_IF_ERROR(
        ApplyTable(toml::parse(std::string_view(text.data(), text.size())), path, config));
  } catch (const toml::parse_error& error) {
    return ConfigError(path, error.source(), "not valid TOML: " + std::string(error.description()));
  }
  return config;
}

absl::StatusOr<Config> LoadConfig(const std::optional<std::string>& path) {
  std::string file = path.value_or(Environment("JOBTOP_CONFIG"));
  if (!path && file.empty()) {
    file = "/etc/jobtop/jobtop.toml";
    if (access(file.c_str(), F_OK) != 0 && errno == ENOENT) return Config();
  }
  ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(file));
  return ParseConfig(text, file);
}

absl::StatusOr<double> ParseInterval(absl::string_view text) {
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text));
  if (seconds < 0.05 || seconds > 3600) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not between 50ms and 1h"));
  }
  return seconds;
}

}  // namespace jobtop
