#include "collectors/cgroup/hierarchy.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_split.h"

namespace jobtop {

std::optional<Hierarchy> HierarchyNamed(absl::string_view name) {
  constexpr std::array<absl::string_view, 9> kUnread = {
      "blkio", "devices", "misc", "net_cls", "net_prio", "perf_event", "pids", "rdma", "systemd"};
  const std::vector<absl::string_view> controllers = absl::StrSplit(name, ',');
  const auto has = [&controllers](absl::string_view controller) {
    return std::find(controllers.begin(), controllers.end(), controller) != controllers.end();
  };
  const Hierarchy hierarchy{.cpu = has("cpu"),
                            .cpuacct = has("cpuacct"),
                            .cpuset = has("cpuset"),
                            .freezer = has("freezer"),
                            .hugetlb = has("hugetlb"),
                            .memory = has("memory")};
  if (hierarchy != Hierarchy()) return hierarchy;
  if (std::any_of(kUnread.begin(), kUnread.end(), has)) return std::nullopt;
  return Hierarchy{.unified = true};
}

}  // namespace jobtop
