#include "model/runtimes.h"

#include <algorithm>

namespace jobtop {
namespace {

// Merges all but the count into the entry of the same kind, and returns that entry.
v1::Runtime& MergeSizes(const v1::Runtime& runtime, Runtimes& total) {
  const auto same = std::find_if(total.begin(), total.end(), [&runtime](const v1::Runtime& each) {
    return each.name() == runtime.name() &&
           each.has_heap_limit_bytes() == runtime.has_heap_limit_bytes();
  });
  v1::Runtime& entry = same == total.end() ? *total.Add() : *same;
  entry.set_name(runtime.name());
  entry.set_memory_peak_bytes(std::max(entry.memory_peak_bytes(), runtime.memory_peak_bytes()));
  if (runtime.has_heap_limit_bytes())
    entry.set_heap_limit_bytes(std::max(entry.heap_limit_bytes(), runtime.heap_limit_bytes()));
  if (runtime.initial_heap_bytes() > entry.initial_heap_bytes())
    entry.set_initial_heap_bytes(runtime.initial_heap_bytes());
  return entry;
}

}  // namespace

void AddRuntimeAtOnce(const v1::Runtime& runtime, Runtimes& total) {
  v1::Runtime& entry = MergeSizes(runtime, total);
  entry.set_count(entry.count() + runtime.count());
}

void AddRuntimesOverTime(const Runtimes& runtimes, Runtimes& total) {
  for (const v1::Runtime& runtime : runtimes) {
    v1::Runtime& entry = MergeSizes(runtime, total);
    entry.set_count(std::max(entry.count(), runtime.count()));
  }
}

}  // namespace jobtop
