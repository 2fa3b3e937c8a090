#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "client/web/portal.h"

namespace jobtop {

// Lets all who ask one question share one source of answers, which runs on a thread of its own. A
// source is closed a few seconds after anybody last asked, so a page that stops asking costs
// nothing. Thread-safe. It must be owned by a shared pointer.
class Topics : public std::enable_shared_from_this<Topics> {
 public:
  using Opener = std::function<absl::StatusOr<PageSource>()>;

  struct Answer {
    uint64_t version = 0;
    absl::StatusOr<PageUpdate> update;
  };

  struct Limits {
    size_t sources_of_user = 16;
    size_t sources = 256;
    double linger_seconds = 3;  // How long a source stays open for the next request.
  };

  explicit Topics(Limits limits) : limits_(limits) {}

  // Returns the latest answer under `key`, as soon as there is one whose version is above `known`.
  // Returns null if `seconds` pass first. If the topic is new, `open` is called, and counts against
  // `user`'s limit. Beyond a limit, the answer is ResourceExhausted.
  std::shared_ptr<const Answer> Await(const std::string& key, uid_t user, const Opener& open,
                                      uint64_t known, double seconds) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Topic {
    uid_t user = 0;
    std::shared_ptr<const Answer> latest;
    size_t waiters = 0;
    double asked_uptime = 0;
    bool is_open = true;
  };

  bool IsWanted(const Topic& topic) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::shared_ptr<Topic>> Find(const std::string& key, uid_t user,
                                              const Opener& open)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Follow(const std::string& key, Topic& topic, const Opener& open) ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns whether the source should make another answer. If not, the topic has been removed.
  bool Publish(const std::string& key, Topic& topic, absl::StatusOr<PageUpdate> update)
      ABSL_LOCKS_EXCLUDED(mutex_);

  const Limits limits_;
  absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Topic>> topics_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_version_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
