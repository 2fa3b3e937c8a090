// Tells cgroup v1, v2 and hybrid trees apart.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"

namespace jobtop {

// One mounted cgroup tree, and for v1 the controllers that are bound to it.
struct Hierarchy {
  bool unified = false;  // cgroup v2.
  bool cpu = false;
  bool cpuacct = false;
  bool cpuset = false;
  bool freezer = false;
  bool hugetlb = false;
  bool memory = false;

  bool operator==(const Hierarchy&) const = default;
};

// Returns the hierarchy of a directory at the top of a v1 or hybrid root, from a name such as
// "memory" or "cpu,cpuacct". Any name that is no controller's, "unified" among them, belongs to v2.
// Returns nothing for v1 hierarchies that say nothing of a job's use, such as "devices".
std::optional<Hierarchy> HierarchyNamed(absl::string_view name);

}  // namespace jobtop
