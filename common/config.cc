#include "common/config.h"

#include <fcntl.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <map>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/rule_ids.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxConfigBytes = kMiB;

// A setter stores one value, or says what is wrong with it.
using Setter = std::function<absl::Status(const toml::node&)>;
using Section = std::map<std::string, Setter>;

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
    target.clear();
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
      return absl::InvalidArgumentError(R"(must be a duration, such as "15m" or "30d")");
    ASSIGN_OR_RETURN(target, ParseSeconds(node.as_string()->get()));
    return target >= 1 ? absl::OkStatus() : absl::InvalidArgumentError("must be at least 1s");
  };
}

// An age that is probably a slip must not delete anything. It is no error, because every host reads
// the same file. `allows_hours` admits ages under a day, unless "m" could have been meant as
// months.
Setter MaxAgeSetter(MaxAge& target, bool allows_hours) {
  return [&target, allows_hours](const toml::node& node) -> absl::Status {
    if (!node.is_string() && !node.is_number())
      return absl::InvalidArgumentError(R"(must be an age, such as "730d")");
    const std::string text = node.is_string()
                                 ? std::string(absl::StripAsciiWhitespace(node.as_string()->get()))
                                 : absl::StrCat(node.value_or(0.0));
    const absl::StatusOr<double> seconds = ParseSeconds(text);
    if (!seconds.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", text, R"(' is not an age; give it in days, such as "730d")"));
    }
    const bool is_minutes = text.ends_with('m') && !absl::StrContains(text, 'h');
    target = {};
    if (!absl::ascii_isalpha(text.back())) {
      target.slip = absl::StrCat("'", text, "' has no unit");
    } else if (is_minutes && *seconds < 86400) {
      target.slip = absl::StrCat("'", text, "' is minutes, not months");
    } else if (*seconds < (allows_hours ? 1 : 86400)) {
      target.slip = absl::StrCat("'", text, "' is under a ", allows_hours ? "second" : "day");
    } else {
      target.seconds = *seconds;
    }
    return absl::OkStatus();
  };
}

// Takes one address, several with commas between them, or a list.
Setter AddressListSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) -> absl::Status {
    std::vector<std::string> lists = {node.value_or(std::string())};
    if (!node.is_string() && !NameListSetter(lists)(node).ok())
      return absl::InvalidArgumentError(R"(must be "HOST[:PORT]", or a list of such addresses)");
    for (const std::string& list : lists) {
      for (const absl::string_view address : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
        target.emplace_back(absl::StripAsciiWhitespace(address));
        RETURN_IF_ERROR(ParseHostPort(target.back()).status());
      }
    }
    return absl::OkStatus();
  };
}

// `Size` is uint64_t, or an optional one.
template <typename Size>
Setter SizeSetter(Size& target, uint64_t least = kMiB) {
  return [&target, least](const toml::node& node) -> absl::Status {
    if (!node.is_string()) return absl::InvalidArgumentError(R"(must be a size, such as "64M")");
    ASSIGN_OR_RETURN(target, ParseSize(node.as_string()->get()));
    if (target >= least && target <= 1024 * kGiB) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("must be between ", least == kMiB ? "1M" : "1K", " and 1T"));
  };
}

Setter NumberSetter(double& target, double most) {
  return [&target, most](const toml::node& node) {
    target = node.is_number() ? node.value_or(-1.0) : -1;
    if (target >= 0 && target <= most) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("must be a number from 0 to ", most, ", without quotes"));
  };
}

Setter FlagSetter(bool& target) {
  return [&target](const toml::node& node) {
    if (!node.is_boolean())
      return absl::InvalidArgumentError("must be true or false, without quotes");
    target = node.as_boolean()->get();
    return absl::OkStatus();
  };
}

Setter RuleListSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) {
    RETURN_IF_ERROR(NameListSetter(target)(node));
    for (const std::string& id : target) {
      if (std::ranges::count(kRuleIds, id) > 0) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("'", id, "' is not a rule; the rules are ", absl::StrJoin(kRuleIds, ", ")));
    }
    return absl::OkStatus();
  };
}

Setter ServerListSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) -> absl::Status {
    std::vector<std::string> lists;
    RETURN_IF_ERROR(NameListSetter(lists)(node));
    for (const std::string& list : lists) {
      // Only an address can have a port.
      ASSIGN_OR_RETURN(const std::vector<std::string> names, list.find(':') == std::string::npos
                                                                 ? ExpandHostList(list)
                                                                 : std::vector{list});
      for (const std::string& name : names) {
        RETURN_IF_ERROR(ParseHostPort(name).status());
        if (std::ranges::count(target, name) == 0) target.push_back(name);
      }
    }
    return absl::OkStatus();
  };
}

Section AdviceSection(Config::Advice& advice) {
  return {{"cpu_efficiency", NumberSetter(advice.cpu_efficiency, 1)},
          {"disabled_rules", RuleListSetter(advice.disabled_rules)},
          {"grades", FlagSetter(advice.grades)},
          {"help_url", TextSetter(advice.help_url)},
          {"memory_efficiency", NumberSetter(advice.memory_efficiency, 1)},
          {"min_memory_saving", SizeSetter(advice.min_memory_saving_bytes)},
          {"min_time_saving", AgeSetter(advice.min_time_saving_seconds)},
          {"min_wall_seconds", NumberSetter(advice.min_wall_seconds, 86400)},
          {"small_io", SizeSetter(advice.small_io_bytes, kKiB)},
          {"time_efficiency", NumberSetter(advice.time_efficiency, 1)}};
}

std::map<std::string, Section> Schema(Config& config, TextCheck check_scheduler) {
  return {
      {"advice", AdviceSection(config.advice)},
      {"archive",
       {{"address", AddressListSetter(config.archive.addresses)},
        {"checkpoint_interval", IntervalSetter(config.archive.checkpoint_interval_seconds)},
        {"cluster", TextSetter(config.archive.cluster, HostNamePart)},
        {"database", TextSetter(config.archive.database)},
        {"directory", TextSetter(config.archive.directory)},
        {"max_age", MaxAgeSetter(config.archive.max_age, /*allows_hours=*/false)},
        {"tls_listen", TextSetter(config.archive.tls_listen, ListenAddress)}}},
      {"auth",
       {{"munge_socket", TextSetter(config.auth.munge_socket)},
        {"service_user", TextSetter(config.auth.service_user)},
        {"support_groups", NameListSetter(config.auth.support_groups)}}},
      {"daemon",
       {{"cpu_budget_percent", NumberSetter(config.daemon.cpu_budget_percent, 100)},
        {"exit_records", FlagSetter(config.daemon.exit_records)},
        {"hang_after", AgeSetter(config.daemon.hang_after_seconds)},
        {"interval", IntervalSetter(config.daemon.interval_seconds)},
        {"listen", TextSetter(config.daemon.listen, ListenAddress)},
        {"node_name", TextSetter(config.daemon.node_name, HostNamePart)},
        {"profile", FlagSetter(config.daemon.profile)},
        {"socket", TextSetter(config.daemon.socket)}}},
      {"energy", {{"co2_grams_per_kwh", NumberSetter(config.energy.co2_grams_per_kwh, 5000)}}},
      {"epilogue",
       {{"queues", NameListSetter(config.epilogue.queues)},
        {"users", NameListSetter(config.epilogue.users)}}},
      {"gpu", {{"enabled", FlagSetter(config.gpu.enabled)}}},
      {"lustre", {{"servers", ServerListSetter(config.lustre.servers)}}},
      {"metrics",
       {{"jobstats", FlagSetter(config.metrics.jobstats)},
        {"listen", TextSetter(config.metrics.listen, ListenAddress)},
        {"tls", FlagSetter(config.metrics.tls)},
        {"token_file", TextSetter(config.metrics.token_file)}}},
      {"network",
       {{"host_suffix", TextSetter(config.network.host_suffix, HostNamePart)},
        {"port", PortSetter(config.network.port)},
        {"relay", TextSetter(config.network.relay, ListenAddress)},
        {"relay_hosts", NameListSetter(config.network.relay_hosts)},
        {"timeout", IntervalSetter(config.network.timeout_seconds)}}},
      {"perflog",
       {{"directory", TextSetter(config.perflog.directory)},
        {"enabled", FlagSetter(config.perflog.enabled)},
        {"period", AgeSetter(config.perflog.period_seconds)}}},
      {"scheduler",
       {{"name", TextSetter(config.scheduler.name, check_scheduler)},
        {"query_interval", IntervalSetter(config.scheduler.query_interval_seconds)},
        {"timeout", IntervalSetter(config.scheduler.timeout_seconds)}}},
      {"store",
       {{"directory", TextSetter(config.store.directory)},
        {"max_age", MaxAgeSetter(config.store.max_age, /*allows_hours=*/true)},
        {"max_size", SizeSetter(config.store.max_bytes)}}},
      {"tls",
       {{"cert_file", TextSetter(config.tls.cert_file)},
        {"client_ca_file", TextSetter(config.tls.client_ca_file)},
        {"key_file", TextSetter(config.tls.key_file)},
        {"listen", TextSetter(config.tls.listen, ListenAddress)}}},
  };
}

template <typename Map>
std::string KeyNames(const Map& map) {
  return absl::StrJoin(map, ", ", [](std::string* out, const auto& entry) { *out += entry.first; });
}

// Says where a key belongs, if anywhere, when it was written in the wrong table.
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

// Applies the tables of one file.
class TableReader {
 public:
  TableReader(const std::string& path, Config& config, TextCheck check_scheduler)
      : path_(path), config_(config), schema_(Schema(config, check_scheduler)) {}

  absl::Status Apply(const toml::table& root) const {
    for (const auto& [key, table] : root) {
      const auto section = schema_.find(std::string(key.str()));
      if (section == schema_.end() || !table.is_table())
        return Unknown(key, "the sections are " + KeyNames(schema_));
      RETURN_IF_ERROR(ApplySection(section->first, section->second, *table.as_table()));
    }
    // The queues' tables come last, since each starts from [advice].
    const toml::node* queues = root["advice"]["queue"].node();
    return queues == nullptr ? absl::OkStatus() : ApplyQueues(*queues);
  }

 private:
  absl::Status Unknown(const toml::key& key, const std::string& otherwise) const {
    const std::string name(key.str());
    const std::optional<std::string> home = SectionWithKey(schema_, name);
    return ConfigError(path_, key.source(),
                       home ? absl::StrCat("'", name, "' belongs under [", *home, "]")
                            : absl::StrCat("'", name, "' is not a known setting; ", otherwise));
  }

  absl::Status ApplySection(const std::string& name, const Section& section,
                            const toml::table& table) const {
    for (const auto& [key, value] : table) {
      if (name == "advice" && key.str() == "queue") continue;
      const auto setter = section.find(std::string(key.str()));
      if (setter == section.end())
        return Unknown(key, absl::StrCat("[", name, "] takes ", KeyNames(section)));
      if (const absl::Status status = setter->second(value); !status.ok()) {
        return ConfigError(path_, key.source(),
                           absl::StrCat(name, ".", setter->first, ": ", status.message()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ApplyQueues(const toml::node& queues) const {
    if (!queues.is_table() || !queues.is_homogeneous(toml::node_type::table))
      return ConfigError(path_, queues.source(), "a queue's settings go under [advice.queue.NAME]");
    for (const auto& [key, table] : *queues.as_table()) {
      const std::string name(key.str());
      Config::Advice& advice = config_.advice_of_queue[name] = config_.advice;
      RETURN_IF_ERROR(
          ApplySection("advice.queue." + name, AdviceSection(advice), *table.as_table()));
    }
    return absl::OkStatus();
  }

  const std::string& path_;
  Config& config_;
  const std::map<std::string, Section> schema_;
};

}  // namespace

absl::StatusOr<std::string> ReadConfigFile(const std::string& path, absl::string_view what) {
  const auto failure = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read ", what, " ", path, ": ", cause));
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

absl::StatusOr<Config> ParseConfig(absl::string_view text, const std::string& path,
                                   TextCheck check_scheduler) {
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(path + " is not UTF-8 text; save it as UTF-8");
  }
  Config config;
  try {
    RETURN_IF_ERROR(TableReader(path, config, check_scheduler)
                        .Apply(toml::parse(std::string_view(text.data(), text.size()))));
  } catch (const toml::parse_error& error) {
    return ConfigError(path, error.source(), "not valid TOML: " + std::string(error.description()));
  }
  return config;
}

absl::StatusOr<Config> LoadConfig(const std::optional<std::string>& path,
                                  TextCheck check_scheduler) {
  std::string file = path.value_or(Environment("JOBTOP_CONFIG"));
  if (!path && file.empty()) {
    file = "/etc/jobtop/jobtop.toml";
    if (access(file.c_str(), F_OK) != 0 && errno == ENOENT) return Config();
  }
  ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(file, "the configuration file"));
  return ParseConfig(text, file, check_scheduler);
}

absl::StatusOr<double> ParseInterval(absl::string_view text) {
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text));
  if (seconds < 0.05 || seconds > 3600) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not between 50ms and 1h"));
  }
  return seconds;
}

}  // namespace jobtop
