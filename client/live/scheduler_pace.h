#pragma once

namespace jobtop {

// When a live view may next ask the scheduler. However its jobs behave, a view asks no more than
// kBurst times, and once more for each minute that it has been open.
class SchedulerPace {
 public:
  static constexpr double kBurst = 10;

  enum class Situation {
    kRunning,   // The nodes will tell when something changes.
    kChanging,  // A list, to which jobs may be added.
    kPending,
    kInDoubt,  // It has probably ended, paused or resumed, which only the scheduler can confirm.
  };

  // `uptime` is when the scheduler was first asked.
  explicit SchedulerPace(double uptime) : asked_uptime_(uptime) {}

  void Observe(Situation situation, double uptime);
  void NoteAsking(double uptime);
  double due_uptime() const;

 private:
  Situation situation_ = Situation::kRunning;
  double asked_uptime_;
  double changed_uptime_ = 0;
  int asks_in_situation_ = 0;
  double credit_ = kBurst - 1;  // As of asked_uptime_.
};

}  // namespace jobtop
