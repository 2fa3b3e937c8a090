#include "model/advice/memory_amount.h"

#include <algorithm>
#include <cmath>

#include "collectors/procfs/runtime.h"
#include "common/units.h"
#include "model/advice/runtime_kinds.h"
#include "model/runtimes.h"

namespace jobtop {
namespace {

// By default, runtimes let their heap grow to a share of the memory limit that is never under a
// quarter.
constexpr double kLimitPerHeapByte = 4;

// With under 1792 MiB, or one CPU, a JVM takes its serial collector in place of G1, and can be much
// slower (os::is_server_class_machine in HotSpot).
constexpr double kServerClassBytes = 1792 * kMiB;

// A JVM's code, class data, thread stacks and the collector's own tables are outside its heap.
double JvmBytesWith(double heap_bytes) { return 1.05 * heap_bytes + 64 * kMiB; }

// Returns the node's runtimes. A JVM that ended between two samples, or that an older daemon
// measured, is known only as a command named java, and is added here.
Runtimes RuntimesOn(const v1::Run& run, const v1::RunNode& node) {
  Runtimes runtimes = node.runtimes();
  if (std::any_of(runtimes.begin(), runtimes.end(), IsJava)) return runtimes;
  for (const v1::Command& command : run.commands()) {
    if (command.name() != "java") continue;
    v1::Runtime& java = *runtimes.Add();
    java.set_name(kJava);
    java.set_count(1);
    java.set_memory_peak_bytes(command.has_memory_peak_bytes() ? command.memory_peak_bytes()
                                                               : node.usage().memory_peak_bytes());
  }
  return runtimes;
}

}  // namespace

// The serial and parallel collectors keep long-lived objects in two thirds of the heap.
double JavaHeapFor(const v1::Runtime& runtime) {
  constexpr double kStepBytes = 50 * kMiB;
  const double bytes = std::max(1.5 * static_cast<double>(runtime.memory_peak_bytes()), 1.0);
  return std::ceil(bytes / kStepBytes) * kStepBytes;
}

MemoryAmount AmountFor(const v1::Run& run, const NodeUse& use) {
  MemoryAmount amount{.bytes = kMargin * use.need_bytes};
  double with_full_heaps = use.need_bytes;
  for (const v1::Runtime& runtime : RuntimesOn(run, *use.node)) {
    const auto peak = static_cast<double>(runtime.memory_peak_bytes());
    if (!IsJava(runtime)) {
      amount.bytes = std::max(amount.bytes, kLimitPerHeapByte * peak);
      continue;
    }
    if (use.cpus > 1 && use.memory_bytes >= kServerClassBytes) {
      amount.bytes = std::max(amount.bytes, kServerClassBytes);
      amount.fewest_cores = 2;
    }
    if (KindOfRuntime(runtime) == RuntimeKind::kOptionsFileJava) {
      amount.bytes = std::max(amount.bytes, use.memory_bytes);
      continue;
    }
    if (KindOfRuntime(runtime) == RuntimeKind::kCleanEnvironmentJava) {
      amount.bytes = std::max(amount.bytes, kLimitPerHeapByte * JavaHeapFor(runtime));
      continue;
    }
    auto heap = static_cast<double>(runtime.heap_limit_bytes());
    if (!runtime.has_heap_limit_bytes()) {
      // A JVM refuses to start with a ceiling below its -Xms.
      const double initial = std::ceil(static_cast<double>(runtime.initial_heap_bytes()) / kMiB);
      heap = amount.java_heap_bytes = std::max(JavaHeapFor(runtime), initial * kMiB);
    }
    with_full_heaps += runtime.count() * std::max(JvmBytesWith(heap) - peak, 0.0);
  }
  amount.bytes = std::max(amount.bytes, with_full_heaps);
  return amount;
}

}  // namespace jobtop
