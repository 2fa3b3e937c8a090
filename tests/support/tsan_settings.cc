// Linked into every program of the tsan preset, since tests start some with no environment.
#include <pthread.h>

#include <cstdint>
#include <ctime>

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,*-declaration-parameter-name,cert-dcl*)
extern "C" {

// TSan sees Debian's gRPC call libc, but not the atomics by which it orders those calls.
const char* __tsan_default_options() { return "ignore_interceptors_accesses=1"; }

// Clang 14's TSan does not know this call, by which a std::timed_mutex is locked.
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline) {
  constexpr int64_t kSecond = 1'000'000'000;
  const auto nanoseconds = [](const timespec& time) {
    return time.tv_sec * kSecond + time.tv_nsec;
  };
  timespec now{};
  timespec wall{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const int64_t end = nanoseconds(wall) + nanoseconds(*deadline) - nanoseconds(now);
  const timespec on_wall{.tv_sec = end / kSecond, .tv_nsec = end % kSecond};
  return pthread_mutex_timedlock(mutex, &on_wall);
}
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,*-declaration-parameter-name,cert-dcl*)
