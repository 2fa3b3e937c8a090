#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "common/posix.h"

namespace jobtop {

// Handles the daemon's signals, and notifies systemd. Only the main thread may use it, and must
// construct it before starting any other thread, so that all threads inherit the signal mask.
class Lifecycle {
 public:
  // A daemon that is not a service of its own, as under `jobtop run`, sends systemd nothing: it
  // must not speak for the service that started it.
  explicit Lifecycle(bool is_service);

  // The descriptor is readable when a signal has come.
  int fd() const { return signals_.get(); }

  void SayReady() const { Notify("READY=1"); }

  // Handles the signals that have come, and calls `reload` for a SIGHUP. Returns false once the
  // daemon is to stop.
  bool HandleSignals(const std::function<void()>& reload) const;

  // Tells systemd's watchdog that the daemon is alive. Call it whenever the main loop comes round,
  // and no later than due_uptime().
  void PingWatchdog();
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
