#include "schedulers/pbs/pbs_hosts.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "schedulers/queries.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// These are the ND_ names of OpenPBS's src/include/pbs_ifl.h, and Torque's own. A host whose vnodes
// differ has the state "<various>".
constexpr auto kDownStates =
    std::to_array<absl::string_view>({"down", "state-unknown", "unknown", "unresolvable", "sleep",
                                      "Stale", "provisioning", "initializing"});
constexpr auto kUpStates = std::to_array<absl::string_view>(
    {"free", "offline", "offline_by_mom", "job-busy", "job-exclusive", "resv-exclusive",
     "job-sharing", "busy", "wait-provisioning", "maintenance", "reserve", "time-shared",
     "MOM-list-not-sent", "<various>"});

// Returns whether a node with these states, which are separated by commas, is up.
absl::StatusOr<bool> IsUp(absl::string_view states) {
  bool is_up = true;
  for (absl::string_view state : absl::StrSplit(states, ',')) {
    state = absl::StripAsciiWhitespace(state);
    if (std::ranges::count(kDownStates, state) > 0) {
      is_up = false;
    } else if (std::ranges::count(kUpStates, state) == 0) {
      return UnknownStateError(state, "node");
    }
  }
  return is_up;
}

}  // namespace

absl::StatusOr<std::vector<SchedulerHost>> ParsePbsNodes(absl::string_view output) {
  std::vector<SchedulerHost> hosts;
  for (absl::string_view node : absl::StrSplit(output, "\n\n", absl::SkipWhitespace())) {
    node = absl::StripAsciiWhitespace(node);
    // A node can be named after one of its host's vnodes, as "n1[0]" is.
    std::string name = SettingIn(node, "resources_available.host");
    if (!IsPlainName(name)) name = std::string(node.substr(0, node.find('\n')));
    if (!IsPlainName(name)) return absl::InvalidArgumentError("a node has no name");
    ASSIGN_OR_RETURN(const bool is_up, IsUp(SettingIn(node, "state")));
    if (hosts.empty() || hosts.back().name != name) hosts.push_back({.name = name, .is_up = false});
    const std::string power = SettingIn(node, "power_state");
    if (is_up && (power.empty() || power == "Running")) hosts.back().is_up = true;
  }
  return hosts;
}

}  // namespace jobtop
