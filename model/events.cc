#include "model/events.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/alert_settings.h"
#include "model/efficiency.h"
#include "model/live_rules.h"
#include "model/merge.h"
#include "model/stall.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using EventList = std::vector<v1::Event>;

constexpr int kMostNodesOfEvent = 64;
constexpr size_t kMostEventsOfKind = 8;

// The events of single nodes, by kind. What has ended with a step does not last, if the job went
// on.
std::map<v1::EventKind, EventList> EventsOfNodes(const NodeParts& parts, double end_time) {
  constexpr double kEndingSeconds = 10;
  std::map<v1::EventKind, EventList> events;
  for (const NodePart& each : parts) {
    const v1::Part& part = each.part();
    const bool has_left = part.closed() && part.end_time() < end_time - kEndingSeconds;
    for (const v1::Event& event : part.events()) {
      v1::Event& copy = events[event.kind()].emplace_back(event);
      copy.clear_nodes();
      copy.add_nodes(*each.node);
      if (has_left) copy.set_lasts(false);
    }
  }
  return events;
}

// A node on which the job has no cgroup and no process cannot notice that it is idle. So the job's
// leader says how long that may go on.
void AddVacantNodes(const NodeParts& parts, const v1::Run& run, double end_time, EventList& idle) {
  const auto leader = std::ranges::find_if(
      parts, [](const NodePart& each) { return each.part().has_idle_after_seconds(); });
  if (leader == parts.end() || run.facts().state() == v1::JOB_STATE_SUSPENDED) return;
  const double after_seconds = leader->part().idle_after_seconds();
  absl::flat_hash_map<absl::string_view, const v1::Part*> latest_of_node;
  for (const NodePart& each : parts) latest_of_node[*each.node] = &each.part();
  for (const v1::RunNode& node : run.nodes()) {
    const v1::Part* part = latest_of_node[node.name()];
    const double since_time = part == nullptr ? leader->part().start_time() : part->end_time();
    const double seconds = end_time - since_time;
    if (node.status() == v1::NODE_STATUS_MISSING || node.has_activity() ||
        node.has_interrupted_time() || seconds < after_seconds ||
        !IsIdleUse(AllUntrackedSeconds(node.untracked()) / seconds, 0))
      continue;
    v1::Event& event = idle.emplace_back();
    event.set_kind(v1::EVENT_KIND_IDLE_NODES);
    event.set_start_time(since_time);
    event.set_end_time(end_time);
    event.set_lasts(true);
    event.set_noticed_time(since_time + after_seconds);
    event.set_count(1);
    event.add_nodes(node.name());
  }
}

// Only the scheduler may know that a job has GPUs which its node cannot see.
void DropNodesWithUnknownGpus(const v1::Run& run, EventList& idle) {
  std::set<absl::string_view> names;
  for (const v1::RunNode& node : run.nodes()) {
    if (HasUnknownGpu(run, node)) names.insert(node.name());
  }
  std::erase_if(idle, [&names](const v1::Event& event) { return names.contains(event.nodes(0)); });
}

// The kill that the scheduler reports, where the job was gone before its node could count it.
v1::Event UnseenKill(const NodeParts& parts) {
  const NodePart& fullest = *std::ranges::max_element(
      parts, {}, [](const NodePart& each) { return each.part().usage().memory_peak_bytes(); });
  v1::Event kill;
  kill.set_kind(v1::EVENT_KIND_OOM_KILL);
  kill.set_start_time(fullest.part().end_time());
  kill.set_end_time(kill.start_time());
  kill.set_noticed_time(kill.start_time());
  kill.set_count(1);
  kill.add_nodes(*fullest.node);
  return kill;
}

// Joins the events of single nodes, which must be in order of start.
v1::Event Joined(const EventList& events) {
  v1::Event joined = events.front();
  joined.clear_nodes();
  std::map<std::string, uint32_t> count_of_node;
  for (const v1::Event& event : events) {
    joined.set_end_time(std::max(joined.end_time(), event.end_time()));
    joined.set_noticed_time(std::max(joined.noticed_time(), event.noticed_time()));
    joined.set_lasts(joined.lasts() || event.lasts());
    if (event.memory_share() > joined.memory_share()) joined.set_memory_share(event.memory_share());
    if (event.has_full_time() &&
        (!joined.has_full_time() || event.full_time() < joined.full_time()))
      joined.set_full_time(event.full_time());
    const auto [entry, is_new] = count_of_node.try_emplace(event.nodes(0));
    entry->second = IsCondition(event.kind()) ? std::max(entry->second, event.count())
                                              : entry->second + event.count();
    if (is_new && joined.nodes_size() < kMostNodesOfEvent) joined.add_nodes(event.nodes(0));
  }
  joined.set_count(0);
  for (const auto& [node, count] : count_of_node) joined.set_count(joined.count() + count);
  return joined;
}

// All that lasts is one event, and so is each set of past ones that overlap.
EventList JoinOverlapping(EventList events) {
  const auto past =
      std::stable_partition(events.begin(), events.end(), std::mem_fn(&v1::Event::lasts));
  EventList joined;
  for (auto first = past; first != events.end();) {
    auto end = first;
    for (double until = first->end_time(); end != events.end() && end->start_time() <= until; ++end)
      until = std::max(until, end->end_time());
    joined.push_back(Joined({std::exchange(first, end), end}));
  }
  if (past != events.begin()) joined.push_back(Joined({events.begin(), past}));
  return joined;
}

// A job has stalled only while every node that it is on has.
EventList JoinStalls(const EventList& events, const NodeParts& parts, const v1::Run& run) {
  if (!HasAllNodes(run) || HasMuchUntrackedWork(run)) return {};
  EventList stalls;
  for (const v1::Event& group : JoinOverlapping(events)) {
    v1::Event stall = group;
    std::set<absl::string_view> stalled_nodes;
    for (const v1::Event& event : events) {
      if (event.start_time() > group.end_time() || event.end_time() < group.start_time()) continue;
      if (group.lasts() && !event.lasts()) continue;
      stalled_nodes.insert(event.nodes(0));
      stall.set_start_time(std::max(stall.start_time(), event.start_time()));
      if (!event.lasts()) stall.set_end_time(std::min(stall.end_time(), event.end_time()));
    }
    const auto works = [&](const NodePart& each) {
      return each.part().start_time() < stall.noticed_time() &&
             each.part().end_time() >= stall.noticed_time() && !stalled_nodes.contains(*each.node);
    };
    if (stall.end_time() < stall.noticed_time() || std::ranges::any_of(parts, works)) continue;
    // A stall that lasts must also pass the live view's rule, which knows more excuses.
    if (stall.lasts() ? FindStall(run).has_value() : !run.facts().request().interactive())
      stalls.push_back(std::move(stall));
  }
  return stalls;
}

}  // namespace

std::string EventName(v1::EventKind kind) {
  return kind >= 1 && kind <= std::ssize(kEventNames) ? kEventNames[kind - 1] : "unknown";
}

bool IsCondition(v1::EventKind kind) {
  return kind == v1::EVENT_KIND_STALLED || kind == v1::EVENT_KIND_IDLE_NODES ||
         kind == v1::EVENT_KIND_IDLE_GPUS || kind == v1::EVENT_KIND_MEMORY_LIMIT;
}

void AddEvents(const NodeParts& parts, v1::Run& run) {
  const bool ran_out = run.facts().state() == v1::JOB_STATE_OUT_OF_MEMORY && !parts.empty();
  if (!ran_out &&
      std::ranges::none_of(parts, [](const NodePart& each) { return NewsTimeOf(each.part()) > 0; }))
    return;
  const double end_time = SpanOf(parts).end;
  std::map<v1::EventKind, EventList> events = EventsOfNodes(parts, end_time);
  DropNodesWithUnknownGpus(run, events[v1::EVENT_KIND_IDLE_NODES]);
  AddVacantNodes(parts, run, end_time, events[v1::EVENT_KIND_IDLE_NODES]);
  if (EventList& kills = events[v1::EVENT_KIND_OOM_KILL]; ran_out && kills.empty())
    kills.push_back(UnseenKill(parts));
  EventList all;
  for (auto& [kind, of_nodes] : events) {
    if (of_nodes.empty()) continue;
    std::ranges::stable_sort(of_nodes, {}, &v1::Event::start_time);
    EventList joined;
    if (kind == v1::EVENT_KIND_STALLED) {
      joined = JoinStalls(of_nodes, parts, run);
    } else {
      joined = IsCondition(kind) ? JoinOverlapping(of_nodes) : EventList{Joined(of_nodes)};
    }
    const size_t count = std::min(joined.size(), kMostEventsOfKind);
    all.insert(all.end(), joined.end() - static_cast<ptrdiff_t>(count), joined.end());
  }
  std::ranges::stable_sort(all, {}, &v1::Event::start_time);
  run.mutable_events()->Assign(all.begin(), all.end());
}

const v1::Event* LastingEvent(const v1::Run& run, v1::EventKind kind) {
  const auto found = std::ranges::find_if(
      run.events(), [kind](const v1::Event& each) { return each.kind() == kind && each.lasts(); });
  return found == run.events().end() ? nullptr : &*found;
}

bool HasVacantNodes(const v1::Run& run) {
  return std::ranges::any_of(run.nodes(), [](const v1::RunNode& node) {
    return node.status() != v1::NODE_STATUS_MISSING && !node.has_activity();
  });
}

bool MayHideKill(const v1::Part& part) {
  const uint64_t limit = part.confinement().memory_bytes();
  const uint64_t peak =
      std::max(part.usage().memory_peak_bytes(), part.usage().memory_peak_upper_bytes());
  return part.closed() && (HasGap(part.provenance(), v1::GAP_END_UNSEEN) ||
                           (limit > 0 && peak >= limit - limit / 10));
}

double NewsTimeOf(const v1::Part& part) {
  double time = part.has_idle_after_seconds() ? part.start_time() + part.idle_after_seconds() : 0;
  for (const v1::Event& event : part.events()) time = std::max(time, event.noticed_time());
  return time;
}

}  // namespace jobtop
