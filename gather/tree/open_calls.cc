#include "gather/tree/open_calls.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace jobtop {
namespace {

// With more calls than this, waking for each event costs more than handling it. Their events are
// handled in batches instead.
constexpr size_t kManyCalls = 64;
constexpr double kBatchSeconds = 0.03;

constexpr size_t kTurns = 256;

class FanOutTransport final : public CallTransport {
 public:
  explicit FanOutTransport(std::unique_ptr<FanOut> fan_out) : fan_out_(std::move(fan_out)) {}

  void Start(FanOut::Call call) override { fan_out_->Start(std::move(call)); }
  void Cancel(size_t id) override { fan_out_->Cancel(id); }
  int fd() const override { return fan_out_->fd(); }
  std::vector<FanOut::Event> TakeEvents() override { return fan_out_->TakeEvents(); }

 private:
  const std::unique_ptr<FanOut> fan_out_;
};

}  // namespace

std::unique_ptr<CallTransport> CallTransport::Through(std::unique_ptr<FanOut> fan_out) {
  return std::make_unique<FanOutTransport>(std::move(fan_out));
}

size_t OpenCalls::Start(FanOut::Call call, Handler handle) {
  call.id = ++last_id_;
  const bool is_stream = call.max_silence != nullptr;
  entries_[call.id] = {.handle = std::move(handle), .is_stream = is_stream};
  if (is_stream || !allowance_) {
    Dial(std::move(call));
  } else {
    waiting_.push_back(std::move(call));
    DialWaiting();
  }
  return last_id_;
}

void OpenCalls::Dial(FanOut::Call call) {
  const absl::StatusOr<std::shared_ptr<void>> admission =
      allowance_ ? allowance_(1) : std::shared_ptr<void>();
  if (!admission.ok()) {
    has_refused_ = true;
    return refusals_.push_back({.id = call.id, .reply = admission.status()});
  }
  entries_[call.id].admission = *admission;
  transport_->Start(std::move(call));
}

void OpenCalls::DialWaiting() {
  for (; !waiting_.empty() && turns_taken_ < kTurns; waiting_.pop_front()) {
    const auto entry = entries_.find(waiting_.front().id);
    if (entry == entries_.end()) continue;
    entry->second.has_turn = true;
    ++turns_taken_;
    Dial(std::move(waiting_.front()));
  }
}

bool OpenCalls::Forget(size_t id) {
  const auto entry = entries_.extract(id);
  if (entry && entry.mapped().has_turn) --turns_taken_;
  return !entry.empty();
}

void OpenCalls::Cancel(size_t id) {
  if (Forget(id)) transport_->Cancel(id);
}

void OpenCalls::Poll() {
  std::vector<FanOut::Event> events = transport_->TakeEvents();
  std::ranges::move(std::exchange(refusals_, {}), std::back_inserter(events));
  batch_uptime_.reset();
  if (!events.empty() && entries_.size() > kManyCalls)
    batch_uptime_ = clock_.Uptime() + kBatchSeconds;
  for (const FanOut::Event& event : events) {
    const auto entry = entries_.find(event.id);
    if (entry == entries_.end()) continue;
    const Handler handle = entry->second.handle;
    if (!event.reply.ok() || !entry->second.is_stream) Forget(event.id);
    handle(event);
  }
  DialWaiting();
}

int OpenCalls::fd() const {
  const int fd = transport_->fd();  // This also sends the calls that wait for a relay.
  return batch_uptime_ ? -1 : fd;
}

double OpenCalls::due_uptime() const {
  return refusals_.empty() ? batch_uptime_.value_or(INFINITY) : 0;
}

}  // namespace jobtop
