#pragma once

#include <functional>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"

namespace jobtop {

// Calls a function again and again on a thread of its own, until it is destroyed.
class Repeater {
 public:
  // `step` returns how many seconds to wait before the next call. `clock` must outlive this object.
  Repeater(Clock& clock, std::function<double()> step)
      : thread_([this, &clock, step = std::move(step)] {
          for (double seconds = 0; !WaitForStop(clock, seconds);) seconds = step();
        }) {}
  ~Repeater() {
    {
      const absl::MutexLock lock(&mutex_);
      stopping_ = true;
    }
    thread_.join();
  }
  Repeater(const Repeater&) = delete;
  Repeater& operator=(const Repeater&) = delete;

 private:
  bool WaitForStop(Clock& clock, double seconds) {
    const absl::MutexLock lock(&mutex_);
    return clock.Await(mutex_, absl::Condition(&stopping_), clock.Uptime() + seconds);
  }

  absl::Mutex mutex_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
