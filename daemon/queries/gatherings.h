#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "gather/tree/tree_head.h"

namespace jobtop {

// Runs the gatherings that this daemon heads, each on a thread of its own. Callers who ask the same
// at once share one gathering, which ends when the last of them has gone. Thread-safe.
class Gatherings {
 public:
  // Runs on the gathering's thread, and may block. It must own all that it uses, or be outlived by
  // that, because the gathering can go on for other callers.
  using Starter = std::function<absl::StatusOr<std::unique_ptr<TreeHead>>()>;

  // Sends a response to the caller. Returns false once the caller has gone.
  using Sender = std::function<bool(const v1::GatherResponse&)>;

  // Passes on the responses of the gathering under `key`, with signs of life between them, until it
  // ends or the caller goes. The key must tell apart all that can change a response, the user too.
  absl::Status Follow(const std::string& key, Starter start, const Sender& send)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  class Gathering;

  std::shared_ptr<Gathering> JoinOrStart(const std::string& key, Starter start)
      ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Mutex mutex_;
  std::map<std::string, std::weak_ptr<Gathering>> by_key_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
