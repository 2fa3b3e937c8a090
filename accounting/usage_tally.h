#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "accounting/job_record.h"
#include "jobtop/store/records.pb.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

// Returns whether the record matches the query's times and user. A record without dates is in no
// period.
bool Selects(const v1::UsageQuery& query, const JobRecord& record);

// Adds up the records that a query selects.
class UsageTally {
 public:
  explicit UsageTally(v1::UsageQuery query) : query_(std::move(query)) {}

  // `details` matter only if NeedsDetails is true for the query.
  void Add(const JobRecord& record,
           const store::RunDetails& details = store::RunDetails::default_instance());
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
    // These two are over the runs whose nodes are known, and give the mean number of nodes.
    double weighed_wall_seconds = 0;
    double weighed_nodes = 0;
    std::vector<std::pair<std::string, uint64_t>> faults;
  };

  // The shares of a run that belong to one row, from 0 to 1.
  struct Slice {
    double wall = 1;
    double cpus = 1;  // The run's memory, GPUs and energy are split as its CPUs are.
    double cpu_time = 1;
    double nodes = 1;
    bool counts = true;  // The job has not been counted in the row before.
  };

  absl::string_view NameOfRow(const JobRecord& record, const store::RunDetails& details);
  bool IsFirstRun(const JobRecord& record);
  double CpuSecondsOf(const JobRecord& record) const;
  static void CountGaps(const JobRecord& record, v1::UsageRow& row);
  static void AddEquipment(const JobRecord& record, const Slice& slice, Sums& sums);
  void AddTo(const JobRecord& record, const Slice& slice, Sums& sums) const;
  void AddSlices(const JobRecord& record, bool is_first, const store::RunDetails& details);
  void List(const JobRecord& record, bool is_first);
  static v1::UsageRow RowOf(const Sums& sums);

  const v1::UsageQuery query_;
  v1::UsageReport report_;
  Sums total_;
  absl::flat_hash_map<std::string, Sums> rows_;
  std::vector<bool> counted_;                   // By JobRecord::job_number.
  absl::flat_hash_set<size_t> counted_in_row_;  // Hashes of a job and the name of a row.
  absl::flat_hash_map<size_t, int> index_of_job_;
  absl::flat_hash_map<int64_t, std::string> month_of_quarter_hour_;
};

// Returns whether a CPU efficiency is further above 1 than imprecise timing can explain.
inline bool IsImpossibleEfficiency(double efficiency) { return efficiency > 1.05; }

}  // namespace jobtop
