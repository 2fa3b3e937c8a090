#include "daemon/runtime/cpu_meter.h"

#include <atomic>
#include <ctime>

namespace jobtop {
namespace {

std::atomic<double>& WorkerCpuSeconds() {
  static std::atomic<double> seconds = 0;
  return seconds;
}

}  // namespace

double ThreadCpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void AddWorkerCpuSeconds(double seconds) { WorkerCpuSeconds() += seconds; }

double SamplingCpuSeconds() { return ThreadCpuSeconds() + WorkerCpuSeconds(); }

}  // namespace jobtop
