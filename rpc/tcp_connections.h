#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// The inode of the socket at `fd`, or 0 if there is none. gRPC does not say when it closes a
// descriptor, so this is how to tell that a connection is still the same one.
ino_t SocketInode(int fd);

// Counts a connection that was refused or cut off, and logs at most one a minute for each thread.
// `whose` is such as "of uid 7" or "from 10.0.0.7".
void NoteRefusedConnection(const std::string& whose, const std::string& cause);

struct ConnectionLimits {
  size_t connections = 2048;
  size_t of_user = 512;
  size_t strangers = 1024;
  size_t strangers_of_address = 512;
  double stranger_seconds = 10;
  uint64_t bytes_of_stranger = 2 << 20;
  uint64_t bytes_of_strangers = 64 << 20;
  uint64_t bytes_of_address_when_short = 16 << 10;
};

// Keeps the connections of one TCP port within limits, so that strangers cannot crowd out real
// callers. A stranger is a connection on which no call has been authenticated yet. When there are
// too many strangers, or they have sent too much, the address with the largest share loses one.
//
// The table owns no descriptor. It cuts a connection off by resetting it, upon which the
// descriptor's owner closes it. Thread-safe.
class TcpConnections {
 public:
  // How often Sweep must run while there are strangers. gRPC buffers whatever arrives, so this
  // decides how far a stranger can get beyond the limits on bytes.
  static constexpr double kSweepSeconds = 0.025;

  // What is known of the connection of a call that is yet to be authenticated.
  struct Caller {
    std::string address;
    bool is_suspect = false;  // It is a stranger, and this is not its first call.
  };

  explicit TcpConnections(ConnectionLimits limits = {}) : limits_(limits) {}

  // False while a new connection would push out a stranger that has had no fair chance, as when
  // thousands of nodes call at once. New connections should then be left in the kernel's backlog.
  bool HasRoom(double uptime) const ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds a stranger, and cuts off another if that is needed. Returns false if all the places are
  // taken by authenticated connections, or the address is barred. The caller must then close `fd`.
  bool Add(int fd, const sockaddr_storage& peer, double uptime) ABSL_LOCKS_EXCLUDED(mutex_);

  // Forgets closed connections, and cuts off strangers that are too old or have sent too much.
  void Sweep(double uptime) ABSL_LOCKS_EXCLUDED(mutex_);
  bool has_strangers() const ABSL_LOCKS_EXCLUDED(mutex_);

  // For a process that is short of memory, after a sweep. Cuts off every stranger but those that
  // are new and whose address has sent little, and bars the other addresses for a while.
  void FreeMemory(double uptime) ABSL_LOCKS_EXCLUDED(mutex_);

  // In these three, `peer` is gRPC's name for the other end of a call, such as
  // "ipv4:10.0.0.7:5123". NoteCall returns nothing if the connection has been cut off.
  std::optional<Caller> NoteCall(const std::string& peer) ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends the connection's time as a stranger, unless `user` has too many connections already. An
  // empty `user` has no such limit.
  void NoteAuthenticated(const std::string& peer, std::optional<uid_t> user)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Counts the CPU time that went into a large or broken request which was then refused. An address
  // that wastes more than a tenth of a CPU loses its strangers, and is barred until it is below
  // that.
  void NoteWaste(const std::string& peer, double cpu_seconds, double uptime)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  using Key = std::pair<std::string, uint32_t>;  // The peer's address and port.

  struct Connection {
    int fd = -1;
    ino_t inode = 0;
    uint64_t serial = 0;
    double accept_uptime = 0;
    uint64_t received_bytes = 0;  // As of the last sweep.
    bool has_called = false;
    bool is_stranger = true;
    std::optional<uid_t> user;
  };
  using Table = std::map<Key, Connection>;
  using Strangers = std::map<uint64_t, Table::iterator>;  // By serial, so the oldest is first.

  static Key KeyOf(const std::string& peer);
  static uint64_t BytesOf(const Strangers& strangers);

  bool IsBarred(const std::string& address, double uptime) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsFull() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The strangers of the address that has the most. There must be some.
  const Strangers& MostStrangers() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CheckStranger(Table::iterator entry, double uptime) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LimitBytesOfAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CutOff(Table::iterator entry, const std::string& cause)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Forget(Table::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveFromStrangers(Table::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const ConnectionLimits limits_;
  mutable absl::Mutex mutex_;
  Table table_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Strangers> strangers_of_address_ ABSL_GUARDED_BY(mutex_);
  std::map<uid_t, size_t> count_of_user_ ABSL_GUARDED_BY(mutex_);
  // By address, the time at which it will have made up for the CPU time that it wasted.
  std::map<std::string, double> debt_ends_ ABSL_GUARDED_BY(mutex_);
  size_t strangers_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_serial_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
