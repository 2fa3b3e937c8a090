// Adds up a job's CPU time by command name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

using Commands = google::protobuf::RepeatedPtrField<v1::Command>;

// Whether this is jobtop's own hook, which prints the summary from inside the job. The hook gives
// up after three seconds, so a process that used more is another program with the same name.
bool IsOwnHook(absl::string_view name, double cpu_seconds_of_each);

// Adds up processes by name, in bounded space. When the table holds too many names, it forgets
// those with the least CPU time.
class CommandTable {
 public:
  static constexpr size_t kMaxNamedRows = 100;

  // Adds one process.
  void AddProcess(absl::string_view name, double cpu_seconds, uint64_t memory_peak_bytes);

  // Adds a row of another table. A row with a negative or non-finite CPU time is ignored.
  void Add(const v1::Command& row);

  // The CPU time of everything that was added, including names that have been forgotten.
  double cpu_seconds() const { return cpu_seconds_; }

  // Returns rows that add up to `total_cpu_seconds`: the names with the most CPU time, and then one
  // row without a name for the rest.
  Commands Rows(double total_cpu_seconds, size_t most_names = kMaxNamedRows) const;

  // Returns a row for every name that the table holds. Callers must not rely on the order.
  Commands AllNames() const;

 private:
  struct Sums {
    uint64_t count = 0;
    double cpu_seconds = 0;
    uint64_t memory_peak_bytes = 0;
  };

  void AddNamed(absl::string_view name, const Sums& sums);
  Commands LargestByCpuTime(size_t count) const;

  absl::flat_hash_map<std::string, Sums> names_;
  double cpu_seconds_ = 0;
};

}  // namespace jobtop
