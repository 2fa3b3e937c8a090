#pragma once

#include <optional>

#include "daemon/sampling/processes/exit_router.h"

namespace jobtop {

// How far one process of a job has come on its way out. The daemon learns of a process's end in two
// independent ways, which can arrive in either order: the kernel sends an exit record, and the pid
// disappears once the parent has waited.
//
//                ReceiveExit               TakeExit
//     kRunning ---------------> kExited ---------------> kZombie
//        |                         |                        |
//        | MarkGone                | MarkGone               | MarkGone
//        v       ReceiveExit       v       TakeExit         v
//     kVanished --------------> kReaped ---------------> kFinished
//
// No other transition exists. Without exit records a process stays in the left column. A process in
// the lower row is removed from its ProcessSet in the same sample.
//
// A process can also leave a job alive, by moving to another cgroup. So the lifecycle counts for
// how many samples the job's scope has not listed the process.
class ProcessLifecycle {
 public:
  enum class State {
    kRunning,   // No end is known. Without exit records, this includes a zombie.
    kExited,    // The exit record has come, and has yet to be counted.
    kZombie,    // The exit record has been counted, and the pid is still there.
    kVanished,  // The pid is gone, and no exit record has come.
    kReaped,    // The pid is gone, and the exit record has yet to be counted.
    kFinished,  // The pid is gone, and the exit record has been counted.
  };

  ProcessLifecycle() = default;

  // Returns the lifecycle of a process from a checkpoint, whose exit record an earlier daemon has
  // counted.
  static ProcessLifecycle OfZombie();

  State state() const { return state_; }
  bool is_gone() const {
    return state_ == State::kVanished || state_ == State::kReaped || state_ == State::kFinished;
  }
  bool has_exit_record() const { return state_ != State::kRunning && state_ != State::kVanished; }
  bool exit_is_counted() const { return state_ == State::kZombie || state_ == State::kFinished; }

  // The exit record in kExited and kReaped, and empty in the other states.
  const std::optional<ProcessExit>& uncounted_exit() const { return exit_; }

  // The transitions. Each does nothing in a state that has no such arrow, and TakeExit then returns
  // nothing.
  void ReceiveExit(ProcessExit exit);
  std::optional<ProcessExit> TakeExit();
  void MarkGone();

  // Each sample that lists the job's processes first marks all as unlisted, and then marks those
  // that it finds as listed.
  void MarkUnlisted() { ++samples_unlisted_; }
  void MarkListed() { samples_unlisted_ = 0; }
  bool is_listed() const { return samples_unlisted_ == 0; }

  // A process on its way to being a zombie is in no cgroup either, so one miss proves nothing.
  bool stays_unlisted() const { return samples_unlisted_ > 1; }

 private:
  State state_ = State::kRunning;
  int samples_unlisted_ = 0;
  std::optional<ProcessExit> exit_;
};

}  // namespace jobtop
