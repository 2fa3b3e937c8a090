#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

using Commands = google::protobuf::RepeatedPtrField<v1::Command>;

// Adds up processes by name, in bounded space: when names abound, it forgets the cheapest.
class CommandTable {
 public:
  static constexpr size_t kMaxNamedRows = 100;

  void AddProcess(absl::string_view name, double cpu_seconds, uint64_t memory_peak_bytes);
  void Add(const v1::Command& row);

  // Of all that was added, forgotten or not.
  double cpu_seconds() const { return cpu_seconds_; }

  // Rows that add up to `total_cpu_seconds`: the costliest names, and then one for the rest.
  Commands Rows(double total_cpu_seconds) const;

  // Every name that it holds, in no order.
  Commands AllNames() const;

 private:
  struct Sums {
    uint64_t count = 0;
    double cpu_seconds = 0;
    uint64_t memory_peak_bytes = 0;
  };

  void AddNamed(absl::string_view name, const Sums& sums);
  Commands Costliest(size_t count) const;

  absl::flat_hash_map<std::string, Sums> names_;
  double cpu_seconds_ = 0;
};

}  // namespace jobtop
