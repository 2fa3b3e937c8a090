#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "accounting/job_record.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

// Returns whether the record matches the query's times and user.
bool Selects(const v1::UsageQuery& query, const JobRecord& record);

// Adds up the records that a query selects.
class UsageTally {
 public:
  explicit UsageTally(v1::UsageQuery query) : query_(std::move(query)) {}

  void Add(const JobRecord& record);
  size_t listed_jobs() const { return report_.jobs_size(); }
  v1::UsageReport Finish() &&;

 private:
  struct Sums {
    v1::UsageRow row;
    double measured_cpu_seconds = 0;
    double measured_core_seconds = 0;
    double measured_gpu_seconds = 0;
    double wait_seconds = 0;
    double waits = 0;
    double weighed_wall_seconds = 0;  // The wall time of the runs whose nodes are known.
    absl::flat_hash_map<std::string, uint64_t> faults;
  };

  absl::string_view NameOfRow(const JobRecord& record);
  void AddTo(const JobRecord& record, bool counts, Sums& sums) const;
  void List(const JobRecord& record, size_t job);
  static v1::UsageRow RowOf(const Sums& sums);

  const v1::UsageQuery query_;
  v1::UsageReport report_;
  Sums total_;
  absl::flat_hash_map<std::string, Sums> rows_;
  absl::flat_hash_set<size_t> counted_;
  absl::flat_hash_map<size_t, int> index_of_job_;
  absl::flat_hash_map<int64_t, std::string> month_of_quarter_hour_;
};

// Returns whether a CPU efficiency is further above 1 than imprecise timing can explain.
inline bool IsImpossibleEfficiency(double efficiency) { return efficiency > 1.05; }

}  // namespace jobtop
