#include "daemon/queries/gatherings.h"

#include <optional>
#include <thread>
#include <utility>

#include "common/instruments.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {

class Gatherings::Gathering {
 public:
  struct News {
    std::shared_ptr<const v1::GatherResponse> latest;
    double uptime = 0;                // When the latest response was made.
    std::optional<absl::Status> end;  // Set once no more responses will come.
  };

  explicit Gathering(Starter start)
      : thread_([this, start = std::move(start)] {
          const absl::Status end = Run(start);
          const absl::MutexLock lock(&mutex_);
          news_.end = end;
        }) {}

  ~Gathering() {
    stop_.Raise();
    thread_.join();
  }
  Gathering(const Gathering&) = delete;
  Gathering& operator=(const Gathering&) = delete;

  // A new caller gets the latest response at once, so that must not be old.
  bool CanBeJoined() {
    constexpr double kFreshSeconds = 5;
    const absl::MutexLock lock(&mutex_);
    return !news_.end && (news_.latest == nullptr || Uptime() < news_.uptime + kFreshSeconds);
  }

  // Waits up to `seconds` for the end, or for a response other than `known`.
  News Await(const v1::GatherResponse* known, double seconds) {
    const absl::MutexLock lock(&mutex_);
    const auto has_news = [this, known]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return news_.end || news_.latest.get() != known;
    };
    Clock::Real().Await(mutex_, absl::Condition(&has_news), Uptime() + seconds);
    return news_;
  }

 private:
  absl::Status Run(const Starter& start) {
    ASSIGN_OR_RETURN(const std::unique_ptr<TreeHead> head, start());
    while (!WaitReadable(stop_.fd(), 0)) {
      Poll(*head);
      if (head->is_done()) break;
      WaitReadable({head->fd(), stop_.fd()}, head->due_uptime() - Uptime());
    }
    return absl::OkStatus();
  }

  void Poll(TreeHead& head) {
    const Timed timed({"rpc", "Gather"});
    std::optional<v1::GatherResponse> response = head.Poll();
    if (!response) return;
    News news{.latest = std::make_shared<const v1::GatherResponse>(*std::move(response)),
              .uptime = Uptime()};
    if (head.is_done()) news.end = absl::OkStatus();
    const absl::MutexLock lock(&mutex_);
    std::swap(news_, news);
  }

  const Wakeup stop_;
  absl::Mutex mutex_;
  News news_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

std::shared_ptr<Gatherings::Gathering> Gatherings::JoinOrStart(const std::string& key,
                                                               Starter start) {
  // If this turns out to be the last owner of an old gathering, that ends outside the lock.
  std::shared_ptr<Gathering> known;
  const absl::MutexLock lock(&mutex_);
  std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
  known = by_key_[key].lock();
  if (known != nullptr && known->CanBeJoined()) return known;
  auto fresh = std::make_shared<Gathering>(std::move(start));
  by_key_[key] = fresh;
  return fresh;
}

absl::Status Gatherings::Follow(const std::string& key, Starter start, const Sender& send) {
  RETURN_IF_ERROR(CheckSpareDescriptors());
  if (!send({})) return absl::OkStatus();
  const std::shared_ptr<Gathering> gathering = JoinOrStart(key, std::move(start));
  std::shared_ptr<const v1::GatherResponse> sent;
  while (true) {
    const Gathering::News news = gathering->Await(
        sent.get(), sent == nullptr ? kSecondsBetweenFirstSigns : kSecondsBetweenLaterSigns);
    const bool is_new = std::exchange(sent, news.latest) != news.latest;
    if (is_new && !send(*sent)) return absl::OkStatus();
    if (news.end) return *news.end;
    if (!is_new && !send({})) return absl::OkStatus();
  }
}

}  // namespace jobtop
