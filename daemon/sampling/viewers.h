#pragma once

#include <utility>

#include "daemon/records/live_parts.h"

namespace jobtop {

// Remembers what callers want to see of one job. A caller's interest lasts through the next two
// ticks, so that the next answer of a stream is ready at a tick.
class Viewers {
 public:
  void Add(const Viewing& viewing) {
    since_tick_.Add(viewing);
    wanted_.Add(viewing);
    has_waiting_caller_ = true;
  }

  // Says that the callers so far have had their answer.
  void NoteAnswered() { has_waiting_caller_ = false; }

  void NoteTick() { wanted_ = std::exchange(since_tick_, {}); }

  const Viewing& wanted() const { return wanted_; }
  bool has_waiting_caller() const { return has_waiting_caller_; }

 private:
  Viewing since_tick_;
  Viewing wanted_;
  bool has_waiting_caller_ = false;
};

}  // namespace jobtop
