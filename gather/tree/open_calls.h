#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "rpc/fan_out.h"

namespace jobtop {

// The calls of FanOut that a tree makes, with the same meanings. Tests supply their own.
class CallTransport {
 public:
  static std::unique_ptr<CallTransport> Through(std::unique_ptr<FanOut> fan_out);

  virtual ~CallTransport() = default;

  virtual void Start(FanOut::Call call) = 0;
  virtual void Cancel(size_t id) = 0;
  virtual int fd() const = 0;
  virtual std::vector<FanOut::Event> TakeEvents() = 0;
};

// Counts outbound calls against the user who caused them, or refuses them with the reason. They
// count until the result is dropped. A null function admits all calls.
using CallAllowance = std::function<absl::StatusOr<std::shared_ptr<void>>(size_t calls)>;

// Makes calls through a transport, and passes each event to the handler of its call. No method
// blocks. Not thread-safe.
class OpenCalls {
 public:
  // A handler may start and cancel calls, its own too.
  using Handler = std::function<void(const FanOut::Event&)>;

  // `clock` must outlive the object.
  OpenCalls(std::unique_ptr<CallTransport> transport, CallAllowance allowance, const Clock& clock)
      : transport_(std::move(transport)), allowance_(std::move(allowance)), clock_(clock) {}

  // Gives the call an id, and returns that. A call that is not admitted fails in the next Poll().
  // Under an allowance, calls with one reply take turns, so that any number of them fits.
  size_t Start(FanOut::Call call, Handler handle);
  void Cancel(size_t id);

  // Handles the events that have come. Call it when fd() is readable, and at due_uptime().
  void Poll();
  int fd() const;
  double due_uptime() const;

  // Whether the allowance has ever refused a call.
  bool has_refused() const { return has_refused_; }

 private:
  struct Entry {
    Handler handle;
    bool is_stream = false;
    bool has_turn = false;
    std::shared_ptr<void> admission;
  };

  void Dial(FanOut::Call call);
  void DialWaiting();
  bool Forget(size_t id);

  const std::unique_ptr<CallTransport> transport_;
  const CallAllowance allowance_;
  const Clock& clock_;
  std::map<size_t, Entry> entries_;
  std::deque<FanOut::Call> waiting_;
  size_t turns_taken_ = 0;
  std::vector<FanOut::Event> refusals_;
  bool has_refused_ = false;
  size_t last_id_ = 0;
  std::optional<double> batch_uptime_;  // Until then, events are left to pile up.
};

}  // namespace jobtop
