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

// Tells of changes in directories and of the exits of processes. For one thread.
//
// Events only make sampling timely: whatever they report is also found by polling.
class Events {
 public:
  // Handlers are called while it is held. Null if the kernel refused. It must not outlive Events,
  // and a handler must not make or drop one.
  using Watch = std::shared_ptr<void>;

  // Gets inotify's mask, and the name within the directory.
  using DirectoryHandler = std::function<void(uint32_t, absl::string_view)>;

  Events();

  Watch OnChange(const std::string& directory, uint32_t mask, DirectoryHandler handler);

  // The handler is called once.
  Watch OnExit(pid_t pid, std::function<void()> handler);

  // The handler is called once. `other` must have no other watch.
  Watch OnReadable(int other, std::function<void()> handler);

  // Readable when there is something to dispatch.
  int fd() const { return epoll_.get(); }

  // Calls the handlers of what has happened. If the kernel dropped events, every directory's
  // handler gets IN_Q_OVERFLOW.
  void Dispatch();

 private:
  void DispatchChanges();

  UniqueFd epoll_;
  UniqueFd inotify_;
  std::multimap<int, DirectoryHandler> directory_handlers_;
  std::map<int, std::function<void()>> one_shot_handlers_;
};

}  // namespace jobtop
