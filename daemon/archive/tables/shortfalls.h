// What the archive knows to be missing from it.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// The jobs that an answer is about, by the time at which they ended.
struct AnswerScope {
  std::optional<ClusterId> cluster;  // Empty for all clusters.
  double since_time = -INFINITY;
  double until_time = INFINITY;
};

inline constexpr const char* kDamagedId = "damaged";
inline constexpr const char* kNotIndexedId = "not-indexed";

// The reasons that the tables record.
absl::StatusOr<std::vector<v1::Shortfall>> ReadShortfalls(Database& database,
                                                          const AnswerScope& scope, double now);

// The reason for an answer that has met damage in this many jobs.
v1::Shortfall DamageShortfall(uint64_t jobs);

// The reason while nodes hold records that the archive has refused.
v1::Shortfall NotStoringShortfall();

// The reason while the jobs of an earlier SQLite archive have not been copied.
v1::Shortfall NotCopiedShortfall();

}  // namespace jobtop
