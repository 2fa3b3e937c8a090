#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/subprocess.h"

namespace jobtop {

// Keeps the results of a scheduler's commands for a while. Thread-safe.
class AnswerCache {
 public:
  using Answer = absl::StatusOr<CommandResult>;

  // Calls `ask` unless it has an answer to `question` that is younger than `life_seconds`. A
  // failure is kept only briefly: long enough that an array's tasks do not each wait for it again.
  Answer Get(const std::string& question, double life_seconds, const std::function<Answer()>& ask) {
    constexpr double kFailureLifeSeconds = 10;
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [&] { return !being_asked_.contains(question); });
    std::erase_if(entries_,
                  [now = Uptime()](const auto& entry) { return entry.second.expiry < now; });
    if (const auto found = entries_.find(question); found != entries_.end())
      return found->second.answer;
    being_asked_.insert(question);
    lock.unlock();
    Answer answer = ask();
    lock.lock();
    being_asked_.erase(question);
    answered_.notify_all();
    entries_[question] = {.answer = answer,
                          .expiry = Uptime() + (answer.ok() ? life_seconds : kFailureLifeSeconds)};
    return answer;
  }

 private:
  struct Entry {
    Answer answer;
    double expiry = 0;
  };

  std::mutex mutex_;
  std::condition_variable answered_;
  std::set<std::string> being_asked_;  // Callers with the same question wait for the one answer.
  std::map<std::string, Entry> entries_;
};

}  // namespace jobtop
