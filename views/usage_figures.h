// What all the formats of a usage report share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

struct ShownUsage {
  v1::UsageQuery query;
  v1::UsageReport report;
  bool waste = false;     // Whether to rank the rows by idle core time.
  bool only_own = false;  // Whether the archive has counted only the caller's own jobs.
  std::vector<v1::Shortfall> shortfalls;  // Why the archive may have left out some jobs.
};

// Returns the word that --by takes for the report's rows.
std::string GroupingWord(const v1::UsageQuery& query);

std::vector<const v1::UsageRow*> RankedRows(const ShownUsage& usage);

// A row's sums. Each is empty if none of the row's runs has the figure.
struct KnownSums {
  explicit KnownSums(const v1::UsageRow& row);

  std::optional<double> cpu_seconds;
  std::optional<double> core_seconds;
  std::optional<double> node_seconds;
  std::optional<double> wall_seconds;
  std::optional<double> idle_core_seconds;
  std::optional<double> unused_memory_byte_seconds;
  std::optional<double> gpu_seconds;
};

inline std::optional<double> IfKnown(bool known, double value) {
  return known ? std::optional(value) : std::nullopt;
}

// Returns whether the job has more CPU time than its CPUs can have given.
bool IsImpossible(const v1::UsageJob& job);

}  // namespace jobtop
