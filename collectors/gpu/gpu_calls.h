#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// A function of a driver, or one of its files. Both texts are literals.
struct GpuCall {
  const char* name;
  const char* figure;         // What is unknown without it, such as "power".
  bool is_essential = false;  // The driver cannot be used at all without it.
  bool may_time_out = false;  // A timeout means only that there is nothing new.
};

// Remembers which calls to a GPU's driver fail or hang, so that the doctor can say so, and so that
// a call which hangs is not made again. Thread-safe.
class GpuCalls {
 public:
  // The GPU of a call that concerns the whole driver.
  static constexpr int kNoGpu = -1;

  struct Pending {
    GpuCall call;
    int gpu = kNoGpu;
    double start_uptime = 0;
  };

  struct Failure {
    GpuCall call;
    int gpu = kNoGpu;
    // Unimplemented means that the card does not have the figure.
    absl::Status cause;
  };

  // Returns the result of `body`, which makes the call for the card at the position `gpu`. NotFound
  // and OutOfRange are answers, and not failures.
  //
  // Only one thread reads the GPUs, so any other call that has not returned is on a thread that was
  // left behind. If this one would probably stick too, the result is Unavailable.
  absl::Status Make(GpuCall call, int gpu, absl::FunctionRef<absl::Status()> body)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the calls that failed when they were last made, and those that have hung for a second.
  std::vector<Failure> Failures() const ABSL_LOCKS_EXCLUDED(mutex_);

  // The calls that have not returned, the oldest first.
  std::vector<Pending> pending() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool WouldHang(GpuCall call, int gpu) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  std::list<Pending> pending_ ABSL_GUARDED_BY(mutex_);
  // The key is the call's name and its GPU.
  std::map<std::pair<absl::string_view, int>, Failure> failures_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
