#pragma once

#include <optional>

namespace jobtop {

// How fast a counter rose between the last two ticks. Until it has seen two, it gives the mean
// since the counter's start, so that a viewer need not wait.
class Rate {
 public:
  Rate() = default;
  // For a counter that was zero at `start_uptime`.
  explicit Rate(double start_uptime) : base_uptime_(start_uptime) {}

  void Observe(double uptime, double count, bool is_tick);

  std::optional<double> per_second() const { return per_second_; }

 private:
  double base_uptime_ = 0;
  double base_count_ = 0;
  bool settled_ = false;
  std::optional<double> per_second_;
};

}  // namespace jobtop
