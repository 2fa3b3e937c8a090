// The counters and timers by which a daemon measures itself. Like the log, they are global to the
// process. Thread-safe.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <string_view>

namespace jobtop {

// The things that can go wrong and are counted for the metrics.
enum class Incident {
  kStoreError,
  kSchedulerError,
  kPushError,
  kReloadError,
  kDroppedPart,
  kDroppedExits,
  kStalledRead,
  kRefusedCall,
  kRefusedConnection,  // This stays last, because it sizes the array of counters.
};

void CountIncident(Incident incident, uint64_t count = 1);
uint64_t IncidentCount(Incident incident);

// Names a timed operation. Both strings must last as long as the program. model/perflog.cc has each
// category's threshold.
struct OperationName {
  std::string_view category;
  std::string_view function;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that the compiler compares with.
  auto operator<=>(const OperationName&) const = default;
};

inline constexpr OperationName kIdleTime = {"idle", "poll"};

// How often an operation ran, and how long it took.
struct OperationTally {
  struct Measure {
    double min = 0;
    double max = 0;
    double total = 0;
  };
  using Seconds = std::array<double, 3>;  // Elapsed, user and system time.

  void Add(const Seconds& seconds);

  uint64_t count = 0;
  std::array<Measure, 3> measures;
};
using OperationTallies = std::map<OperationName, OperationTally>;

// Times an operation, from construction to destruction. Both must happen on the same thread.
class Timed {
 public:
  explicit Timed(OperationName name);
  ~Timed();
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

  // The tallies of the current period, including calls that have run for over a second and have not
  // returned. With `start_next`, a new period begins.
  static OperationTallies Period(bool start_next);
  static OperationTallies SinceStart();

 private:
  struct Registry;
  static Registry& registry();

  const OperationName name_;
  const OperationTally::Seconds start_;
  std::list<const Timed*>::iterator place_;  // In the registry's list of running calls.
};

}  // namespace jobtop
