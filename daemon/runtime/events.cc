#include "daemon/runtime/events.h"

#include <sys/epoll.h>
#include <sys/inotify.h>

#include <unistd.h>

#include <array>

#include "daemon/runtime/pidfd.h"

namespace jobtop {
namespace {

bool AddToEpoll(int epoll, int fd, uint32_t flags) {
  epoll_event event{.events = EPOLLIN | flags, .data = {.fd = fd}};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

}  // namespace

Events::Events()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      inotify_(std::make_shared<UniqueFd>(inotify_init1(IN_CLOEXEC | IN_NONBLOCK))),
      can_watch_exits_(OpenPidfd(getpid()).valid()) {
  AddToEpoll(epoll_.get(), inotify_->get(), 0);
}

Events::Watch Events::OnChange(const std::string& directory, uint32_t mask,
                               DirectoryHandler handler) {
  return OnLookedUpChange(MakeLookup(directory, mask)(), std::move(handler));
}

std::function<int()> Events::MakeLookup(std::string directory, uint32_t mask) const {
  return [inotify = inotify_, directory = std::move(directory), mask] {
    return inotify_add_watch(inotify->get(), directory.c_str(), mask | IN_ONLYDIR | IN_MASK_ADD);
  };
}

Events::Watch Events::OnLookedUpChange(int id, DirectoryHandler handler) {
  if (id < 0) return nullptr;
  const auto entry = directory_handlers_.emplace(id, std::move(handler));
  return {this, [this, id, entry](void*) {
            directory_handlers_.erase(entry);
            // A hierarchy that is mounted twice has one id for both paths.
            if (!directory_handlers_.contains(id)) inotify_rm_watch(inotify_->get(), id);
          }};
}

Events::Watch Events::OnExit(pid_t pid, std::function<void()> handler) {
  if (!can_watch_exits_) return nullptr;
  UniqueFd process = OpenPidfd(pid);
  if (!process.valid() || !AddToEpoll(epoll_.get(), process.get(), EPOLLONESHOT)) return nullptr;
  one_shot_handlers_[process.get()] = std::move(handler);
  return {this, [this, fd = process.Release()](void*) {
            one_shot_handlers_.erase(fd);
            close(fd);
          }};
}

Events::Watch Events::OnReadable(int other, std::function<void()> handler) {
  if (!AddToEpoll(epoll_.get(), other, EPOLLONESHOT)) return nullptr;
  one_shot_handlers_[other] = std::move(handler);
  return {this, [this, other](void*) {
            one_shot_handlers_.erase(other);
            epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, other, nullptr);
          }};
}

void Events::Dispatch() {
  std::array<epoll_event, 256> ready{};
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  for (int i = 0; i < count; ++i) {
    if (ready[i].data.fd == inotify_->get()) {
      DispatchChanges();
    } else if (const auto found = one_shot_handlers_.find(ready[i].data.fd);
               found != one_shot_handlers_.end()) {
      found->second();
    }
  }
}

void Events::DispatchChanges() {
  // Each call reads only once, so that a flood of events cannot hold up the tick.
  alignas(inotify_event) std::array<char, 65536> buffer;  // NOLINT(*-member-init): read fills it.
  const ssize_t size = read(inotify_->get(), buffer.data(), buffer.size());
  for (ssize_t offset = 0; offset < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(&buffer[offset]);
    offset += static_cast<ssize_t>(sizeof event + event.len);
    auto [handler, end] = (event.mask & IN_Q_OVERFLOW) != 0
                              ? std::pair(directory_handlers_.begin(), directory_handlers_.end())
                              : directory_handlers_.equal_range(event.wd);
    for (; handler != end; ++handler) handler->second(event.mask, event.len > 0 ? event.name : "");
  }
}

}  // namespace jobtop
