#include "daemon/health/lifecycle.h"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "common/clock.h"
#include "common/units.h"
#include "rpc/dial.h"

namespace jobtop {

Lifecycle::Lifecycle(bool is_service)
    : notify_address_(is_service ? Environment("NOTIFY_SOCKET") : "") {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int caught : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, caught);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  signals_.Reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));

  const std::string watched = Environment("WATCHDOG_PID");
  if (watched.empty() || watched == std::to_string(getpid()))
    watchdog_seconds_ =
        1e-6 * static_cast<double>(ParseUnsigned(Environment("WATCHDOG_USEC")).value_or(0));
  if (watchdog_seconds_ > 0) due_uptime_ = 0;
  // The socket is made at the start, so that a daemon that runs out of descriptors is not taken for
  // one that hangs.
  if (!notify_address_.empty())
    notifier_.Reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// This does what sd_notify(3) does. The protocol is one datagram, and libsystemd is not available
// for the portable build.
void Lifecycle::Notify(const std::string& state) const {
  absl::StatusOr<sockaddr_un> address = UnixAddress(notify_address_);
  if (!address.ok()) return;
  if (notify_address_[0] == '@') address->sun_path[0] = '\0';
  sendto(notifier_.get(), state.data(), state.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&*address),
         offsetof(sockaddr_un, sun_path) + notify_address_.size());
}

bool Lifecycle::HandleSignals(const std::function<void()>& reload) const {
  for (signalfd_siginfo signal{}; read(fd(), &signal, sizeof signal) == sizeof signal;) {
    if (signal.ssi_signo != SIGHUP) {
      Notify("STOPPING=1");
      return false;
    }
    Notify("RELOADING=1");
    reload();
    SayReady();
  }
  return true;
}

// A ping may go out early, so that it can use a tick's waking and need none of its own.
void Lifecycle::PingWatchdog() {
  if (Uptime() < due_uptime_ - watchdog_seconds_ / 4) return;
  Notify("WATCHDOG=1");
  due_uptime_ = Uptime() + watchdog_seconds_ / 2;
}

}  // namespace jobtop
