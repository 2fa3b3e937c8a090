#include "client/web/topics.h"

#include <algorithm>
#include <thread>

#include "common/clock.h"
#include "common/whole_number.h"

namespace jobtop {
namespace {

// A failure is kept only for those who asked together.
constexpr double kKeepFailureSeconds = 1;

}  // namespace

// A page asks again only once it has received its last answer, which can take long on a slow link.
bool Topics::IsWanted(const Topic& topic) const {
  constexpr double kSlowBytesPerSecond = 500'000;
  const bool has_answer = topic.latest != nullptr && topic.latest->update.ok();
  const auto bytes = static_cast<double>(has_answer ? topic.latest->update->json.size() : 0);
  return topic.waiters > 0 ||
         Uptime() < topic.asked_uptime + limits_.linger_seconds + bytes / kSlowBytesPerSecond;
}

absl::StatusOr<std::shared_ptr<Topics::Topic>> Topics::Find(const std::string& key, uid_t user,
                                                            const Opener& open) {
  if (const auto found = topics_.find(key); found != topics_.end()) return found->second;
  size_t open_ones = 0;
  size_t open_of_user = 0;
  size_t all_of_user = 0;
  for (const auto& [other, topic] : topics_) {
    const bool counts = topic->is_open && IsWanted(*topic);
    open_ones += counts ? 1 : 0;
    open_of_user += counts && topic->user == user ? 1 : 0;
    all_of_user += topic->user == user ? 1 : 0;
  }
  if (open_of_user >= limits_.sources_of_user || all_of_user >= 4 * limits_.sources_of_user)
    return absl::ResourceExhaustedError(
        "you have too many pages open; close some, or wait a moment");
  if (open_ones >= limits_.sources)
    return absl::ResourceExhaustedError("too many pages are open on this server; wait a moment");
  auto topic = std::make_shared<Topic>(Topic{.user = user, .asked_uptime = Uptime()});
  topics_.emplace(key, topic);
  std::thread([self = shared_from_this(), key, topic, open] {
    self->Follow(key, *topic, open);
  }).detach();
  return topic;
}

std::shared_ptr<const Topics::Answer> Topics::Await(const std::string& key, uid_t user,
                                                    const Opener& open, uint64_t known,
                                                    double seconds) {
  const absl::MutexLock lock(&mutex_);
  const absl::StatusOr<std::shared_ptr<Topic>> found = Find(key, user, open);
  if (!found.ok()) return std::make_shared<Answer>(Answer{.update = found.status()});
  Topic& topic = **found;
  const auto has_news = [&topic, known] {
    return topic.latest != nullptr && (topic.latest->version > known || !topic.is_open);
  };
  ++topic.waiters;
  const bool is_answered =
      Clock::Real().Await(mutex_, absl::Condition(&has_news), Uptime() + seconds);
  --topic.waiters;
  topic.asked_uptime = Uptime();
  return is_answered ? topic.latest : nullptr;
}

void Topics::Follow(const std::string& key, Topic& topic, const Opener& open) {
  const absl::StatusOr<PageSource> source = open();
  while (Publish(key, topic, source.ok() ? (*source)() : source.status())) {
  }
}

bool Topics::Publish(const std::string& key, Topic& topic, absl::StatusOr<PageUpdate> update) {
  const double pause = update.ok() ? update->pause_seconds : kKeepFailureSeconds;
  const bool is_last = !update.ok() || update->is_last;
  const absl::MutexLock lock(&mutex_);
  // Versions follow the clock, because a page may know one from another process of the server.
  last_version_ = std::max(last_version_ + 1, WholeNumber<uint64_t>(Instant::Now().wall * 1e6));
  topic.latest = std::make_shared<Answer>(Answer{last_version_, std::move(update)});
  topic.is_open = !is_last;
  const bool never = false;
  if (pause > 0) Clock::Real().Await(mutex_, absl::Condition(&never), Uptime() + pause);
  if (IsWanted(topic) && !is_last) return true;
  topic.is_open = false;
  topics_.erase(key);
  return false;
}

}  // namespace jobtop
