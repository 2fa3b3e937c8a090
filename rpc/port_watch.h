#pragma once

#include <atomic>
#include <thread>

#include "common/posix.h"
#include "rpc/tcp_connections.h"

namespace jobtop {

// Sweeps a port's connections for as long as there are strangers, and otherwise sleeps. It has a
// thread of its own, because gRPC works through what a new connection sends on the thread that
// hands it over, for as long as more arrives. Thread-safe.
//
// gRPC spends 12 kB on each call that a connection opens, which takes 16 bytes, and it has no hook
// that could count or refuse them. So as the last defence, this also watches the process's memory.
// That is no hard bound, since gRPC goes on allocating for the calls that it has already read.
class PortWatch {
 public:
  // `port` must outlive the watch.
  explicit PortWatch(TcpConnections& port) : port_(port), thread_(&PortWatch::Run, this) {}
  ~PortWatch();
  PortWatch(const PortWatch&) = delete;
  PortWatch& operator=(const PortWatch&) = delete;

  // Call this after each new connection.
  void Wake() const { wake_.Raise(); }

  // As of the last sweep.
  bool is_short_of_memory() const { return is_short_of_memory_; }

 private:
  void Run();

  TcpConnections& port_;
  const Wakeup wake_;
  const Wakeup stop_;
  std::atomic<bool> is_short_of_memory_ = false;
  std::thread thread_;
};

}  // namespace jobtop
