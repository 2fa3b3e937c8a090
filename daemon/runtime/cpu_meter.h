// Tells the CPU time of sampling from that of the daemon's other work, which runs at the same time.
#pragma once

namespace jobtop {

// Adds CPU time that a worker has spent for the sampling thread. Thread-safe.
void AddWorkerCpuSeconds(double seconds);

// The CPU time of the sampling thread, which must be the caller, and of its workers.
double SamplingCpuSeconds();

}  // namespace jobtop
