#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "common/clock.h"

namespace jobtop {

// Keeps a scheduler's answers for ten minutes, and its failures for one. Thread-safe.
class AnswerCache {
 public:
  // `ask` gives "" for a failure.
  std::string Get(const std::string& question, const std::function<std::string()>& ask) {
    std::unique_lock lock(mutex_);
    std::erase_if(answers_,
                  [now = Uptime()](const auto& entry) { return entry.second.expiry < now; });
    if (const auto found = answers_.find(question); found != answers_.end())
      return found->second.text;
    lock.unlock();
    std::string text = ask();
    lock.lock();
    answers_[question] = {.text = text, .expiry = Uptime() + (text.empty() ? 60 : 600)};
    return text;
  }

 private:
  struct Answer {
    std::string text;
    double expiry = 0;
  };

  std::mutex mutex_;
  std::map<std::string, Answer> answers_;
};

}  // namespace jobtop
