#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/sampling/notice/event_context.h"
#include "daemon/sampling/notice/idle_clocks.h"

namespace jobtop {

// Notices the events of one job on this node. It is free of I/O. All its times are those of the
// part, which never step.
class EventWatch {
 public:
  // `context` must outlive the watch.
  explicit EventWatch(const EventContext& context) : context_(context) {}

  // Carries on from the part in an earlier daemon's checkpoint.
  void Restore(const v1::Part& part);

  // Takes the open part as a sample has left it. Returns whether NewsTimeOf the part will rise, or
  // an event has ended.
  bool AfterSample(const v1::Part& part, const IdleClocks::Surroundings& surroundings);

  // Notes that these processes, by name, have outlived the job.
  void NoteLeftBehind(const std::vector<std::string>& names, double end_time);

  // Sets the part's events. The rest of the part must be complete.
  void Describe(v1::Part& part) const;

  // A number that changes whenever AfterSample returns true.
  uint64_t changes() const { return changes_; }

 private:
  // Begins, renews or ends the event of one kind. `now` is empty unless its condition has held for
  // long enough, and then needs only its start and its figures.
  void Update(v1::EventKind kind, std::optional<v1::Event> now, double time);
  void Begin(v1::Event event);
  v1::Event* Lasting(v1::EventKind kind);

  std::optional<v1::Event> Stall(const v1::Part& part) const;
  std::optional<v1::Event> IdleNode(const v1::Part& part) const;
  std::optional<v1::Event> IdleGpus(const v1::Part& part) const;
  std::optional<v1::Event> FullMemory(const v1::Part& part);
  std::optional<double> SecondsUntilFull(const v1::Part& part) const;
  void WatchHardware(const v1::Part& part);

  const EventContext& context_;
  IdleClocks idle_;
  std::optional<double> full_since_time_;
  std::optional<double> faulty_since_time_;
  std::optional<double> idle_after_seconds_;
  std::vector<v1::Event> events_;
  bool has_oom_kill_ = false;
  uint64_t changes_ = 0;
};

}  // namespace jobtop
