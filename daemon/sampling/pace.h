#pragma once

#include "common/config.h"

namespace jobtop {

// Sets the time between ticks. That is the configured interval, doubled for as long as ticks cost
// more than the CPU budget. Doubling keeps the ticks in step with those of other nodes.
class Pace {
 public:
  explicit Pace(const Config::Daemon& config)
      : interval_seconds_(config.interval_seconds), budget_(config.cpu_budget_percent / 100) {}

  double interval_seconds() const { return interval_seconds_ * factor_; }
  bool is_stretched() const { return factor_ > 1; }

  // Records what a tick cost. Returns true if that has changed the interval.
  bool AddTick(double cpu_seconds);

 private:
  double interval_seconds_;
  double budget_;
  int factor_ = 1;
  int ticks_ = 0;
  double cpu_seconds_ = 0;
};

}  // namespace jobtop
