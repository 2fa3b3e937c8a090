#include "common/config_setters.h"

#include <toml++/toml.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/mail.h"
#include "common/rule_ids.h"
#include "common/status.h"

namespace jobtop {

absl::Status AnyText(const std::string& /*text*/) { return absl::OkStatus(); }

absl::Status ListenAddress(const std::string& text) {
  return text.empty() ? absl::OkStatus() : ParseHostPort(text).status();
}

absl::Status PortalUrlOrNone(const std::string& text) {
  if (text.empty() || ((text.starts_with("https://") || text.starts_with("http://")) &&
                       text.find_first_of("?# ") == std::string::npos))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "must be an address such as \"https://example.org/jobtop/\", without '?', '#' or a space");
}

absl::Status HostNamePart(const std::string& text) {
  if (text.empty() || (!absl::StrContains(text, ':') && ParseHostPort(text).ok())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("may hold only letters, digits, '.', '-' and '_'");
}

Setter TextSetter(std::string& target, TextCheck check) {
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

Setter SizeSetter(uint64_t& target, uint64_t least) {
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

Setter PercentSetter(double& target) {
  return [&target](const toml::node& node) {
    const absl::Status status = NumberSetter(target, 100)(node);
    return status.ok() && target <= 1
               ? absl::InvalidArgumentError("must be a percentage above 1, such as 95")
               : status;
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

absl::Status MailAddressOrNone(const std::string& text) {
  return text.empty() ? absl::OkStatus() : CheckMailAddress(text);
}

Setter MailListSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) -> absl::Status {
    target = {node.value_or(std::string())};
    if (!node.is_string() && !NameListSetter(target)(node).ok())
      return absl::InvalidArgumentError("must be a mail address in quotes, or a list of them");
    std::erase(target, "");
    for (const std::string& address : target) RETURN_IF_ERROR(CheckMailAddress(address));
    return absl::OkStatus();
  };
}

Setter CommandSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) {
    target = {node.value_or(std::string())};
    const bool is_read = node.is_string() || NameListSetter(target)(node).ok();
    if (is_read && target == std::vector<std::string>(1)) target.clear();
    if (is_read && (target.empty() || target[0].starts_with('/'))) return absl::OkStatus();
    return absl::InvalidArgumentError(
        R"(must be the full path of a program, or a list such as ["/path/to/program", "argument"])");
  };
}

Setter ExemptionSetter(std::vector<std::string>& target) {
  return [&target](const toml::node& node) {
    if (node.value_exact<bool>() == true) target.assign(kEventNames.begin(), kEventNames.end());
    if (node.is_boolean()) return absl::OkStatus();
    if (!NameListSetter(target)(node).ok())
      return absl::InvalidArgumentError(R"(must be true, false, or a list such as ["idle-gpus"])");
    for (const std::string& name : target) {
      if (std::ranges::count(kEventNames, name) > 0) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "'", name, "' is not a kind of event; the kinds are ", absl::StrJoin(kEventNames, ", ")));
    }
    return absl::OkStatus();
  };
}

}  // namespace jobtop
