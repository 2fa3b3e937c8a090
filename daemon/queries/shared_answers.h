#pragma once

#include <functional>
#include <future>
#include <map>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// Lets callers who ask the same question at once share the work of answering it. Nothing is kept
// once it has been answered. Thread-safe.
template <typename Answer>
class SharedAnswers {
 public:
  // Does `work` and returns its result, unless other work is in progress under the same key. Then
  // it returns at once, with the future result of that work.
  std::shared_future<Answer> Share(const std::string& key, const std::function<Answer()>& work)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    std::promise<Answer> promise;
    mutex_.Lock();
    const auto [entry, is_first] = in_progress_.try_emplace(key, promise.get_future());
    std::shared_future<Answer> future = entry->second;
    mutex_.Unlock();
    if (is_first) {
      Answer answer = work();
      const absl::MutexLock lock(&mutex_);
      in_progress_.erase(key);
      promise.set_value(std::move(answer));
    }
    return future;
  }

 private:
  absl::Mutex mutex_;
  std::map<std::string, std::shared_future<Answer>> in_progress_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
