// The types of value in the configuration file. Each function returns a setter for its `target`,
// which must outlive the setter.
#pragma once

#include <toml++/toml.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/config.h"
#include "common/units.h"

namespace jobtop {

// A setter stores one value, or says what is wrong with it.
using Setter = std::function<absl::Status(const toml::node&)>;

// Checks for TextSetter. Each accepts an empty text.
absl::Status AnyText(const std::string& text);
absl::Status ListenAddress(const std::string& text);
absl::Status HostNamePart(const std::string& text);
absl::Status MailAddressOrNone(const std::string& text);
absl::Status PortalUrlOrNone(const std::string& text);

Setter TextSetter(std::string& target, TextCheck check = AnyText);
Setter NameListSetter(std::vector<std::string>& target);
Setter PortSetter(uint16_t& target);
Setter IntervalSetter(double& target);
Setter AgeSetter(double& target);
Setter SizeSetter(uint64_t& target, uint64_t least = kMiB);
Setter NumberSetter(double& target, double most);
Setter PercentSetter(double& target);  // It refuses what looks like a share of 1.
Setter FlagSetter(bool& target);
Setter RuleListSetter(std::vector<std::string>& target);
Setter ServerListSetter(std::vector<std::string>& target);
Setter MailListSetter(std::vector<std::string>& target);

// An age that is probably a slip must not delete anything. It is no error, because every host reads
// the same file. `allows_hours` admits ages under a day, unless "m" could have been meant as
// months.
Setter MaxAgeSetter(MaxAge& target, bool allows_hours);

// Takes one address, several with commas between them, or a list.
Setter AddressListSetter(std::vector<std::string>& target);

// Takes a program's path, or a list of that and its arguments.
Setter CommandSetter(std::vector<std::string>& target);

// Takes a list of kinds of event, or true for them all.
Setter ExemptionSetter(std::vector<std::string>& target);

// Makes a setter for a value that is empty unless the file gives it. `make` is one of the functions
// above, and `more` are its further arguments.
template <typename Value, typename Make, typename... More>
Setter OptionalSetter(std::optional<Value>& target, Make make, More... more) {
  return [&target, make, more...](const toml::node& node) {
    return make(target.emplace(), more...)(node);
  };
}

}  // namespace jobtop
