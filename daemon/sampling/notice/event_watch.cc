#include "daemon/sampling/notice/event_watch.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "model/gpu_problems.h"
#include "model/live_rules.h"

namespace jobtop {
namespace {

constexpr ptrdiff_t kMostEventsOfKind = 4;

v1::Event EventSince(double start_time, uint64_t count) {
  v1::Event event;
  event.set_start_time(start_time);
  event.set_count(std::min<uint64_t>(count, UINT32_MAX));
  return event;
}

// An event that is over as soon as it has happened.
v1::Event Happening(v1::EventKind kind, double time, uint64_t count, const std::string& detail) {
  v1::Event event = EventSince(time, count);
  event.set_kind(kind);
  event.set_end_time(time);
  event.set_noticed_time(time);
  event.set_detail(detail);
  return event;
}

std::optional<GpuProblem> WorstHardwareFault(const v1::Part& part) {
  v1::Run run;
  for (const v1::Gpu& gpu : part.equipment().gpus())
    (*run.mutable_equipment()->add_gpus() = gpu).set_node(part.node());
  for (GpuProblem& problem : FindGpuProblems(run, GpuPeriod::kNow)) {
    if (problem.blame == GpuBlame::kHardware) return std::move(problem);
  }
  return std::nullopt;
}

bool HasKind(const auto& events, v1::EventKind kind) {
  return std::ranges::count(events, kind, &v1::Event::kind) > 0;
}

}  // namespace

void EventWatch::Restore(const v1::Part& part) {
  events_.assign(part.events().begin(), part.events().end());
  // Describe makes this one anew each time.
  std::erase_if(events_,
                [](const v1::Event& event) { return event.kind() == v1::EVENT_KIND_OOM_KILL; });
  if (const v1::Event* full = Lasting(v1::EVENT_KIND_MEMORY_LIMIT))
    full_since_time_ = full->start_time();
  idle_.Restore(part);
}

v1::Event* EventWatch::Lasting(v1::EventKind kind) {
  const auto found = std::ranges::find_if(
      events_, [kind](const v1::Event& event) { return event.kind() == kind && event.lasts(); });
  return found == events_.end() ? nullptr : &*found;
}

void EventWatch::Begin(v1::Event event) {
  const auto length = [kind = event.kind()](const v1::Event& each) {
    return each.kind() == kind ? each.end_time() - each.start_time() : INFINITY;
  };
  if (std::ranges::count(events_, event.kind(), &v1::Event::kind) >= kMostEventsOfKind)
    events_.erase(std::ranges::min_element(events_, {}, length));
  events_.push_back(std::move(event));
  ++changes_;
}

void EventWatch::Update(v1::EventKind kind, std::optional<v1::Event> now, double time) {
  v1::Event* event = Lasting(kind);
  if (event != nullptr && (!now || now->start_time() > event->end_time())) {
    std::exchange(event, nullptr)->set_lasts(false);
    ++changes_;
  }
  if (!now) return;
  now->set_kind(kind);
  now->set_end_time(time);
  now->set_lasts(true);
  now->set_noticed_time(time);
  if (event == nullptr) return Begin(*std::move(now));
  now->set_start_time(event->start_time());
  now->set_noticed_time(event->noticed_time());
  if (event->memory_share() > now->memory_share()) now->set_memory_share(event->memory_share());
  *event = *std::move(now);
}

std::optional<v1::Event> EventWatch::Stall(const v1::Part& part) const {
  const v1::Progress& progress = part.progress();
  if (!progress.has_stalled_since_time() ||
      part.end_time() - progress.stalled_since_time() < context_.rules.stalled_after_seconds)
    return std::nullopt;
  return EventSince(progress.stalled_since_time(), 1);
}

std::optional<v1::Event> EventWatch::IdleNode(const v1::Part& part) const {
  const std::optional<double> time = idle_.node_since_time();
  if (!time || part.end_time() - *time < context_.rules.idle_after_seconds) return std::nullopt;
  return EventSince(*time, 1);
}

std::optional<v1::Event> EventWatch::IdleGpus(const v1::Part& part) const {
  std::vector<double> times = idle_.GpuSinceTimes();
  std::erase_if(times, [&](double time) {
    return part.end_time() - time < context_.rules.idle_gpus_after_seconds;
  });
  if (times.empty()) return std::nullopt;
  return EventSince(std::ranges::min(times), times.size());
}

std::optional<double> EventWatch::SecondsUntilFull(const v1::Part& part) const {
  std::optional<double> limit_time;
  if (context_.find_limit_time) limit_time = context_.find_limit_time(part);
  if (!limit_time && part.claims().has_limit_time()) limit_time = part.claims().limit_time();
  return SecondsUntilOomKill(
      RecentGrowth(part.timeline()), part.confinement().memory_bytes(),
      limit_time ? std::optional(*limit_time - part.end_time()) : std::nullopt);
}

// Most programs grow steadily while they load their data, so growth counts only near the limit.
std::optional<v1::Event> EventWatch::FullMemory(const v1::Part& part) {
  constexpr double kGrowthCountsFromShare = 0.85;
  constexpr double kSamplesBeforeItCounts = 15;
  constexpr double kShareOfRelief = 0.05;
  const auto limit = static_cast<double>(part.confinement().memory_bytes());
  const double share =
      limit > 0 ? static_cast<double>(part.activity().memory_used_bytes()) / limit : 0;
  const double relief = Lasting(v1::EVENT_KIND_MEMORY_LIMIT) != nullptr ? kShareOfRelief : 0;
  const std::optional<double> seconds =
      share >= kGrowthCountsFromShare - relief ? SecondsUntilFull(part) : std::nullopt;
  if (!(limit > 0) || (!seconds && share < context_.rules.memory_percent / 100 - relief)) {
    full_since_time_.reset();
    return std::nullopt;
  }
  full_since_time_ = full_since_time_.value_or(part.end_time());
  if (relief == 0 &&
      part.end_time() - *full_since_time_ <
          kSamplesBeforeItCounts * std::min(part.provenance().interval_seconds(), 2.0))
    return std::nullopt;
  v1::Event event = EventSince(*full_since_time_, 1);
  event.set_memory_share(share);
  if (seconds) event.set_full_time(part.end_time() + *seconds);
  return event;
}

// A card can be hot or slow for a moment, but an error or a lost card counts at once.
void EventWatch::WatchHardware(const v1::Part& part) {
  constexpr double kMildFaultSeconds = 300;
  if (part.equipment().gpus().empty() || HasKind(events_, v1::EVENT_KIND_HARDWARE_FAULT)) return;
  const std::optional<GpuProblem> fault = WorstHardwareFault(part);
  if (!fault) return faulty_since_time_.reset();
  faulty_since_time_ = faulty_since_time_.value_or(part.end_time());
  if (!fault->is_severe && part.end_time() - *faulty_since_time_ < kMildFaultSeconds) return;
  v1::Event event = Happening(v1::EVENT_KIND_HARDWARE_FAULT, part.end_time(), fault->gpus.size(),
                              fault->headline);
  event.set_start_time(*faulty_since_time_);
  Begin(std::move(event));
}

bool EventWatch::AfterSample(const v1::Part& part, const IdleClocks::Surroundings& surroundings) {
  constexpr double kLongestWindowSeconds = 30;
  const AlertRules& rules = context_.rules;
  const uint64_t changes_before = changes_;
  const double time = part.end_time();
  idle_.Observe(part, surroundings,
                std::min({kLongestWindowSeconds, rules.idle_after_seconds / 4,
                          rules.idle_gpus_after_seconds / 4}));
  Update(v1::EVENT_KIND_STALLED, Stall(part), time);
  Update(v1::EVENT_KIND_IDLE_NODES, IdleNode(part), time);
  Update(v1::EVENT_KIND_IDLE_GPUS, IdleGpus(part), time);
  Update(v1::EVENT_KIND_MEMORY_LIMIT, FullMemory(part), time);
  WatchHardware(part);
  if (part.usage().oom_kills() > 0 && !std::exchange(has_oom_kill_, true)) ++changes_;
  if (!idle_after_seconds_ && part.role() == v1::ROLE_LEADER && part.claims().node_count() != 1 &&
      time - part.start_time() >= rules.idle_after_seconds) {
    idle_after_seconds_ = rules.idle_after_seconds;
    ++changes_;
  }
  return changes_ != changes_before;
}

void EventWatch::NoteLeftBehind(const std::vector<std::string>& names, double end_time) {
  constexpr size_t kMostNames = 5;
  if (names.empty()) return;
  std::set<std::string> some;
  for (const std::string& name : names) {
    if (some.size() < kMostNames) some.insert(name);
  }
  Begin(Happening(v1::EVENT_KIND_LEFT_BEHIND, end_time, names.size(), absl::StrJoin(some, ", ")));
}

void EventWatch::Describe(v1::Part& part) const {
  if (idle_after_seconds_) part.set_idle_after_seconds(*idle_after_seconds_);
  for (const v1::Event& event : events_) {
    v1::Event& shown = *part.add_events() = event;
    if (shown.lasts()) shown.set_end_time(std::max(shown.end_time(), part.end_time()));
  }
  if (part.usage().oom_kills() == 0) return;
  const v1::OomKill& kill = part.first_oom_kill();
  *part.add_events() = Happening(
      v1::EVENT_KIND_OOM_KILL, part.has_first_oom_kill() ? kill.kill_time() : part.end_time(),
      part.usage().oom_kills(), kill.command_is_certain() ? kill.command() : "");
}

}  // namespace jobtop
