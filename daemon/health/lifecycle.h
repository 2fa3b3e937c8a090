#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "common/posix.h"

namespace jobtop {

// The daemon's dealings with signals and with systemd. For the main thread, which must make it
// before it starts any other.
class Lifecycle {
 public:
  // One that is no service of its own must not speak for the service that started it.
  explicit Lifecycle(bool is_service);

  // Readable when a signal has come.
  int fd() const { return signals_.get(); }

  void SayReady() const { Notify("READY=1"); }

  // Calls `reload` for a SIGHUP. False once the daemon is to stop.
  bool TakeSignals(const std::function<void()>& reload) const;

  // Call it whenever the loop comes round, and by due_uptime().
  void FeedWatchdog();
  double due_uptime() const { return due_uptime_; }

 private:
  void Notify(const std::string& state) const;

  UniqueFd signals_;
  UniqueFd notifier_;
  const std::string notify_address_;
  double watchdog_seconds_ = 0;
  double due_uptime_ = INFINITY;
};

}  // namespace jobtop
