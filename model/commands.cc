#include "model/commands.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <vector>

namespace jobtop {
namespace {

constexpr size_t kMaxNamesHeld = 1024;

}  // namespace

bool IsOwnHook(absl::string_view name, double cpu_seconds_of_each) {
  constexpr auto kOwnNames = std::to_array<absl::string_view>(
      {"jobtop", "slurm-task-epil", "pbs-epilogue", "sge-epilog", "lsf-post-exec"});
  return cpu_seconds_of_each <= 3 && std::ranges::count(kOwnNames, name) > 0;
}

void CommandTable::AddProcess(absl::string_view name, double cpu_seconds,
                              uint64_t memory_peak_bytes) {
  cpu_seconds_ += cpu_seconds;
  AddNamed(name, {.count = 1, .cpu_seconds = cpu_seconds, .memory_peak_bytes = memory_peak_bytes});
}

void CommandTable::Add(const v1::Command& row) {
  if (!std::isfinite(row.cpu_seconds()) || row.cpu_seconds() < 0) return;
  cpu_seconds_ += row.cpu_seconds();
  if (!row.has_name()) return;
  AddNamed(row.name(), {.count = row.count(),
                        .cpu_seconds = row.cpu_seconds(),
                        .memory_peak_bytes = row.memory_peak_bytes()});
}

void CommandTable::AddNamed(absl::string_view name, const Sums& sums) {
  Sums& held = names_[name];
  held.count += sums.count;
  held.cpu_seconds += sums.cpu_seconds;
  held.memory_peak_bytes = std::max(held.memory_peak_bytes, sums.memory_peak_bytes);
  if (names_.size() <= kMaxNamesHeld) return;
  CommandTable kept;
  for (const v1::Command& row : LargestByCpuTime(kMaxNamesHeld / 2)) kept.Add(row);
  names_ = std::move(kept.names_);
}

Commands CommandTable::LargestByCpuTime(size_t count) const {
  std::vector<const decltype(names_)::value_type*> order;
  order.reserve(names_.size());
  for (const auto& entry : names_) order.push_back(&entry);
  std::ranges::sort(order, [](const auto* a, const auto* b) {
    return std::tie(b->second.cpu_seconds, a->first) < std::tie(a->second.cpu_seconds, b->first);
  });
  order.resize(std::min(order.size(), count));
  Commands rows;
  for (const auto* entry : order) {
    v1::Command& row = *rows.Add();
    row.set_name(entry->first);
    row.set_count(entry->second.count);
    row.set_cpu_seconds(entry->second.cpu_seconds);
    if (const uint64_t peak = entry->second.memory_peak_bytes) row.set_memory_peak_bytes(peak);
  }
  return rows;
}

Commands CommandTable::AllNames() const { return LargestByCpuTime(names_.size()); }

Commands CommandTable::Rows(double total_cpu_seconds, size_t most_names) const {
  constexpr double kRoundingSeconds = 1e-7;
  Commands rows = LargestByCpuTime(most_names);
  double named = 0;
  for (const v1::Command& row : rows) named += row.cpu_seconds();
  if (total_cpu_seconds > named + kRoundingSeconds) {
    rows.Add()->set_cpu_seconds(total_cpu_seconds - named);
  } else if (named > total_cpu_seconds + kRoundingSeconds) {
    // The names can exceed the total, because a process is read a moment after its cgroup, and may
    // have run before it was put into that cgroup.
    for (v1::Command& row : rows) {
      row.set_cpu_seconds(row.cpu_seconds() * total_cpu_seconds / named);
    }
  }
  return rows;
}

}  // namespace jobtop
