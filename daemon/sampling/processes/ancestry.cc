#include "daemon/sampling/processes/ancestry.h"

namespace jobtop {
namespace {

// A start time is rounded down to a clock tick, or is taken from an event a moment later.
bool StartedBefore(double start_uptime, const Parentage& child) {
  return start_uptime <= child.start_uptime + 2 * SecondsPerTick();
}

}  // namespace

TrackedProcess* Ancestry::LivingParent(Parentage link, TrackedProcesses& live) {
  const auto parent = live.find(link.parent);
  if (parent == live.end()) return nullptr;
  return StartedBefore(parent->second.StartUptime().value_or(0), link) ? &parent->second : nullptr;
}

Ancestry::Gone* Ancestry::GoneParent(Parentage link, TrackedProcesses& live) {
  const auto holders = gone_.find(link.parent);
  if (holders == gone_.end() || LivingParent(link, live) != nullptr) return nullptr;
  Gone* latest = nullptr;
  for (Gone& holder : holders->second) {
    if (StartedBefore(holder.start_uptime, link) &&
        (latest == nullptr || holder.start_uptime > latest->start_uptime)) {
      latest = &holder;
    }
  }
  return latest;
}

Parentage Ancestry::Resolve(Parentage link, TrackedProcesses& live) {
  std::vector<Gone*> path;
  for (Gone* parent = GoneParent(link, live); parent != nullptr; parent = GoneParent(link, live)) {
    link = parent->link;
    parent->link = {};  // A cycle ends here.
    path.push_back(parent);
  }
  for (Gone* parent : path) parent->link = link;  // This shortens the next walk.
  return link;
}

}  // namespace jobtop
