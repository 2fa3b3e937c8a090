#include "daemon/runtime/cpu_meter.h"

#include <atomic>

#include "common/clock.h"

namespace jobtop {
namespace {

std::atomic<double>& WorkerCpuSeconds() {
  static std::atomic<double> seconds = 0;
  return seconds;
}

}  // namespace

void AddWorkerCpuSeconds(double seconds) { WorkerCpuSeconds() += seconds; }

double SamplingCpuSeconds() { return ThreadCpuSeconds() + WorkerCpuSeconds(); }

}  // namespace jobtop
