#pragma once

#include "common/config.h"

namespace jobtop {

// Keeps sampling within the CPU budget, by cutting whichever of its two costs is the larger. For
// ticks, it doubles the interval, which keeps them in step with those of other nodes. For the work
// between ticks, it doubles the thrift, by which each job's budgets for that work are divided.
//
// What callers cause is left to CallBudget, so that no caller can slow the sampling of others.
class Pace {
 public:
  explicit Pace(const Config::Daemon& config);

  double interval_seconds() const { return interval_seconds_ * factor_; }
  bool is_stretched() const { return factor_ > 1; }
  int thrift() const { return thrift_; }
  double budget() const { return budget_; }  // A share of one CPU, or 0 if there is no budget.

  // Records the CPU time of a tick, and of the work since the last one. Returns true if that has
  // changed the interval or the thrift.
  bool AddTick(double tick_cpu_seconds, double between_cpu_seconds = 0);

 private:
  // The arguments are shares of one CPU.
  void Adjust(double ticks, double between);

  double interval_seconds_;
  double budget_;
  int factor_ = 1;
  int thrift_ = 1;
  double reserve_seconds_;  // The CPU time that sampling may take beyond the budget.
  // The sums since the last adjustment.
  int ticks_ = 0;
  double tick_cpu_seconds_ = 0;
  double between_cpu_seconds_ = 0;
};

}  // namespace jobtop
