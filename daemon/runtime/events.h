#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "common/posix.h"

namespace jobtop {

// Reports changes in directories, exits of processes and readable descriptors. Only one thread may
// use it.
//
// Events only make sampling timely: whatever they report is also found by polling.
class Events {
 public:
  // A subscription, whose handler is called for as long as the Watch is held. A Watch is null if
  // the kernel refused it. No Watch may outlive its Events, and a handler must not make or drop
  // one.
  using Watch = std::shared_ptr<void>;

  // Receives inotify's mask, and the name of the entry that changed.
  using DirectoryHandler = std::function<void(uint32_t, absl::string_view)>;

  Events();

  // Calls `handler` for each event of inotify's `mask` in `directory`. This looks up the path, so
  // the directory must not be on a file server.
  Watch OnChange(const std::string& directory, uint32_t mask, DirectoryHandler handler);

  // OnChange in two steps, for a directory whose lookup can block. Any thread may call the lookup,
  // even once this object has gone. Its result is the `id` for OnLookedUpChange.
  std::function<int()> MakeLookup(std::string directory, uint32_t mask) const;
  Watch OnLookedUpChange(int id, DirectoryHandler handler);

  size_t directory_watch_count() const { return directory_handlers_.size(); }

  // Whether OnExit works. It needs Linux 5.3 or RHEL 8, and a filter of system calls can forbid it.
  bool can_watch_exits() const { return can_watch_exits_; }

  // Calls `handler` once, when the process has exited.
  Watch OnExit(pid_t pid, std::function<void()> handler);

  // Calls `handler` once, when the descriptor `other` is readable. `other` must have no other
  // watch.
  Watch OnReadable(int other, std::function<void()> handler);

  // A descriptor that is readable when there is something to dispatch.
  int fd() const { return epoll_.get(); }

  // Calls the handlers of what has happened, and never blocks. If the kernel has dropped events,
  // every directory's handler gets IN_Q_OVERFLOW.
  void Dispatch();

 private:
  void DispatchChanges();

  UniqueFd epoll_;
  const std::shared_ptr<const UniqueFd> inotify_;
  const bool can_watch_exits_;
  std::multimap<int, DirectoryHandler> directory_handlers_;
  std::map<int, std::function<void()>> one_shot_handlers_;
};

}  // namespace jobtop
