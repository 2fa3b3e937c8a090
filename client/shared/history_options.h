// The options that choose finished jobs: by when they ended, or from accounting files.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "accounting/files.h"
#include "client/cli/option_list.h"
#include "client/shared/cluster_options.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

// The period in which jobs ended. Times are seconds since the Unix epoch.
struct PeriodOptions {
  std::optional<double> since_time;
  std::optional<double> until_time;
  bool last_month = false;  // Parsing turns this into the two times.

  bool is_given() const { return since_time || until_time; }

  // A query for the period, with nothing else set.
  v1::UsageQuery Query() const;
};

// Adds --since, --until and --last-month.
void AddPeriodOptions(OptionList& list, PeriodOptions& options);

// Adds the options that say how to read files. The command itself takes the files' paths.
void AddAccountingFileOptions(OptionList& list, AccountingFiles& files);

// Adds those options, and --from for the paths.
void AddFromOptions(OptionList& list, AccountingFiles& files);

// The error for --cluster with accounting files, which are read whatever cluster they are from.
absl::Status CheckNoClusterForFiles(const ClusterOptions& cluster, const AccountingFiles& files);

}  // namespace jobtop
