#include "common/config.h"

#include <fcntl.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/config_setters.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxConfigBytes = kMiB;

using Section = std::map<std::string, Setter>;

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

Section AlertRulesSection(AlertOverrides& rules) {
  return {{"exempt", OptionalSetter(rules.exempt, ExemptionSetter)},
          {"idle_after", OptionalSetter(rules.idle_after_seconds, AgeSetter)},
          {"idle_gpus_after", OptionalSetter(rules.idle_gpus_after_seconds, AgeSetter)},
          {"memory_percent", OptionalSetter(rules.memory_percent, PercentSetter)},
          {"stalled_after", OptionalSetter(rules.stalled_after_seconds, AgeSetter)}};
}

Section AlertsSection(AlertSettings& alerts) {
  Section section = AlertRulesSection(alerts.general);
  section.insert({{"command", CommandSetter(alerts.command)},
                  {"daily_limit", NumberSetter(alerts.daily_limit, 1000)},
                  {"digest_core_hours", NumberSetter(alerts.digest_core_hours, 100'000'000)},
                  {"dry_run", FlagSetter(alerts.dry_run)},
                  {"mail", FlagSetter(alerts.mail)},
                  {"mail_domain", TextSetter(alerts.mail_domain, HostNamePart)},
                  {"mail_from", TextSetter(alerts.mail_from, MailAddressOrNone)},
                  {"staff_mail", MailListSetter(alerts.staff_mail)},
                  {"timeout", IntervalSetter(alerts.timeout_seconds)}});
  return section;
}

// A group of tables such as [advice.queue.NAME], each of which holds the settings for one name.
struct TableGroup {
  std::string section;
  std::string key;
  std::function<Section(const std::string& name)> section_of;
};

std::vector<TableGroup> TableGroups(Config& config) {
  const auto of_alerts = [](const char* key, std::map<std::string, AlertOverrides>& tables) {
    return TableGroup{"alerts", key, [&tables](const std::string& name) {
                        return AlertRulesSection(tables[name]);
                      }};
  };
  return {{"advice", "queue",
           [&config](const std::string& name) {
             return AdviceSection(config.advice_of_queue[name] = config.advice);
           }},
          of_alerts("queue", config.alerts.of_queue),
          of_alerts("qos", config.alerts.of_qos),
          of_alerts("user", config.alerts.of_user)};
}

std::map<std::string, Section> Schema(Config& config, TextCheck check_scheduler) {
  return {
      {"advice", AdviceSection(config.advice)},
      {"alerts", AlertsSection(config.alerts)},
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
      {"web",
       {{"proxy_user", TextSetter(config.web.proxy_user)},
        {"url", TextSetter(config.web.url, PortalUrlOrNone)}}},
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
        {"max_size", OptionalSetter(config.store.max_bytes, SizeSetter, kMiB)}}},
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
      : path_(path), schema_(Schema(config, check_scheduler)), groups_(TableGroups(config)) {}

  absl::Status Apply(const toml::table& root) const {
    for (const auto& [key, table] : root) {
      const auto section = schema_.find(std::string(key.str()));
      if (section == schema_.end() || !table.is_table())
        return Unknown(key, "the sections are " + KeyNames(schema_));
      RETURN_IF_ERROR(ApplySection(section->first, section->second, *table.as_table()));
    }
    // The groups come last, since a queue's advice starts from [advice].
    for (const TableGroup& group : groups_) {
      if (const toml::node* tables = root[group.section][group.key].node())
        RETURN_IF_ERROR(ApplyGroup(group, *tables));
    }
    return absl::OkStatus();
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
      const auto is_group = [&name, word = key.str()](const TableGroup& group) {
        return group.section == name && group.key == word;
      };
      if (std::ranges::any_of(groups_, is_group)) continue;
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

  absl::Status ApplyGroup(const TableGroup& group, const toml::node& tables) const {
    const std::string prefix = absl::StrCat(group.section, ".", group.key, ".");
    if (!tables.is_table() || !tables.is_homogeneous(toml::node_type::table))
      return ConfigError(path_, tables.source(),
                         absl::StrCat("a ", group.key, "'s settings go under [", prefix, "NAME]"));
    for (const auto& [key, table] : *tables.as_table()) {
      const std::string name(key.str());
      RETURN_IF_ERROR(ApplySection(prefix + name, group.section_of(name), *table.as_table()));
    }
    return absl::OkStatus();
  }

  const std::string& path_;
  const std::map<std::string, Section> schema_;
  const std::vector<TableGroup> groups_;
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
