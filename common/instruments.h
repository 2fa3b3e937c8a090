// What a daemon counts and times of itself. Like the log, it belongs to the process. Thread-safe.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <string_view>

namespace jobtop {

enum class Mishap {
  kStoreError,
  kSchedulerError,
  kPushError,
  kReloadError,
  kDroppedPart,
  kDroppedExits,
  kStalledRead,
  kRefusedCall,
  kRefusedConnection,  // The last.
};

void CountMishap(Mishap mishap, uint64_t count = 1);
uint64_t CountOfMishap(Mishap mishap);

// Both must last as long as the program. model/perflog.cc has each category's threshold.
struct OperationName {
  std::string_view category;
  std::string_view function;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that the compiler compares with.
  auto operator<=>(const OperationName&) const = default;
};

inline constexpr OperationName kIdleTime = {"idle", "poll"};

struct OperationTally {
  struct Measure {
    double min = 0;
    double max = 0;
    double total = 0;
  };
  using Seconds = std::array<double, 3>;  // On the clock, in user mode, and in the kernel.

  void Add(const Seconds& seconds);

  uint64_t count = 0;
  std::array<Measure, 3> measures;
};
using OperationTallies = std::map<OperationName, OperationTally>;

// Times its own life, which must be on one thread.
class Timed {
 public:
  explicit Timed(OperationName name);
  ~Timed();
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

  // The current period's, with the calls that have run for over a second without returning.
  static OperationTallies Period(bool start_next);
  static OperationTallies SinceStart();

 private:
  struct Books;
  static Books& books();

  const OperationName name_;
  const OperationTally::Seconds start_;
  std::list<const Timed*>::iterator place_;
};

}  // namespace jobtop
