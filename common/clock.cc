#include "common/clock.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

namespace jobtop {
namespace {

double ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

// Ends timed waits. Abseil's own timeouts follow the wall clock, so a waiter waits with none, and
// this thread, which sleeps on the standard library's steady clock, sets a flag at its deadline.
class AlarmThread {
 public:
  struct Alarm {
    absl::Mutex* mutex = nullptr;
    double uptime = 0;
    bool has_rung = false;  // Guarded by `mutex`.
  };

  AlarmThread() {
    // The thread must not take the signals that a program reads from a descriptor.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread(&AlarmThread::Run, this).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void Add(Alarm& alarm) {
    const std::lock_guard lock(mutex_);
    alarms_.push_back(&alarm);
    if (alarm.uptime >= wake_uptime_) return;
    wake_uptime_ = alarm.uptime;
    wakes_sooner_.notify_one();
  }

  void Remove(Alarm& alarm) {
    const std::lock_guard lock(mutex_);
    std::erase(alarms_, &alarm);
  }

 private:
  // A mutex that is held must not delay the other alarms, so it is tried again later.
  static bool TryRing(Alarm& alarm) {
    if (!alarm.mutex->TryLock()) return false;
    alarm.has_rung = true;
    alarm.mutex->Unlock();
    return true;
  }

  [[noreturn]] void Run() {
    constexpr double kRetrySeconds = 0.002;
    std::unique_lock lock(mutex_);
    while (true) {
      const double now = Uptime();
      std::erase_if(alarms_,
                    [now](Alarm* alarm) { return alarm->uptime <= now && TryRing(*alarm); });
      wake_uptime_ = now + 3600;
      for (const Alarm* alarm : alarms_)
        wake_uptime_ =
            std::min(wake_uptime_, alarm->uptime > now ? alarm->uptime : now + kRetrySeconds);
      wakes_sooner_.wait_for(lock, std::chrono::duration<double>(wake_uptime_ - now));
    }
  }

  // The mutex guards the fields below. It is the standard library's, because only that library's
  // condition variable waits by the steady clock.
  std::mutex mutex_;
  std::condition_variable wakes_sooner_;
  std::vector<Alarm*> alarms_;
  double wake_uptime_ = 0;
};

class RealClock final : public Clock {
 public:
  Instant Now() const override { return Instant::Now(); }
  double Uptime() const override { return jobtop::Uptime(); }

  bool Await(absl::Mutex& mutex, const absl::Condition& condition, double deadline_uptime) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (condition.Eval()) return true;
    if (!(Uptime() < deadline_uptime)) return false;
    static auto* const kAlarms = new AlarmThread;
    AlarmThread::Alarm alarm{.mutex = &mutex, .uptime = deadline_uptime};
    const auto is_over = [&] { return alarm.has_rung || condition.Eval(); };
    kAlarms->Add(alarm);
    mutex.Await(absl::Condition(&is_over));
    kAlarms->Remove(alarm);
    return condition.Eval();
  }
};

}  // namespace

Instant Instant::Now() { return {.wall = ReadClock(CLOCK_REALTIME), .uptime = Uptime()}; }

double Uptime() { return ReadClock(CLOCK_BOOTTIME); }

double OwnCpuSeconds() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }

double ThreadCpuSeconds() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

Clock& Clock::Real() {
  static auto* const kClock = new RealClock;  // Threads that have stalled outlive static objects.
  return *kClock;
}

}  // namespace jobtop
