// The name, commands and nodes of a run, in the brief form that searches and reports need.
#pragma once

#include "absl/status/status.h"
#include "accounting/job_record.h"
#include "jobtop/store/records.pb.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

store::RunDetails DetailsOfRun(const v1::Run& run, const SchedulerTraits& scheduler);
store::RunDetails DetailsOfRecord(const JobRecord& record, const v1::Facts& facts,
                                  const SchedulerTraits& scheduler);

// Returns whether a report with these rows needs each run's details.
bool NeedsDetails(v1::UsageGrouping grouping);

// Fails with InvalidArgument if a filter is so large that a search with it would be slow.
absl::Status CheckFilter(const v1::RunFilter& filter);

// These two each check a part of a filter. A time is 0 if it is unknown, and the end is infinite
// for a job that is still running. A caller that does not yet know whether the run ran out of
// memory passes true, and checks the whole run later.
bool MatchesStateAndTime(const v1::RunFilter& filter, v1::JobState state, bool ran_out_of_memory,
                         double start_time, double end_time);
bool MatchesDetails(const v1::RunFilter& filter, const store::RunDetails& details);

bool Matches(const v1::RunFilter& filter, const v1::Run& run, const SchedulerTraits& scheduler);

}  // namespace jobtop
