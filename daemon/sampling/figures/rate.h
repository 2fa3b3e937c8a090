#pragma once

#include <optional>

namespace jobtop {

// How fast a counter rose between the last two ticks. Until there have been two, the rate is the
// mean since the counter's start, so that a viewer need not wait.
class Rate {
 public:
  Rate() = default;
  // Starts from a counter that stood at `count` at `start_uptime`.
  explicit Rate(double start_uptime, double count = 0)
      : base_uptime_(start_uptime), base_count_(count) {}

  void Observe(double uptime, double count, bool is_tick);

  std::optional<double> per_second() const { return per_second_; }

  // Whether the rate has been measured up to a tick, over long enough to mean something.
  bool settled() const { return settled_; }

 private:
  double base_uptime_ = 0;
  double base_count_ = 0;
  bool settled_ = false;
  std::optional<double> per_second_;
};

}  // namespace jobtop
