// What a daemon can tell `jobtop doctor` of its own surroundings.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/health/settings.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

v1::Diagnosis CheckAccount();
v1::Diagnosis CheckCgroups(const std::string& cgroup_root);
v1::Diagnosis CheckExitRecords(const absl::Status& listening, bool is_paused);
// `clocks` is the outcome of getting the clocks for profiles, and Cancelled if they are turned off.
v1::Diagnosis CheckProfile(const absl::Status& clocks);

// Adds a diagnosis if the daemon cannot open pidfds.
void CheckPidfds(bool has_pidfds, std::vector<v1::Diagnosis>& found);

// Adds a diagnosis for each of these ways in which the daemon is keeping within its CPU budget.
void CheckCpuBudget(bool cuts_polls, bool holds_back_callers, std::vector<v1::Diagnosis>& found);

// Adds a diagnosis if the archive cannot look up how jobs ended. `last_query` is the outcome of its
// last lookup.
void CheckArchivesScheduler(const Config::Scheduler& config, const absl::Status& last_query,
                            std::vector<v1::Diagnosis>& found);

// Adds a diagnosis for each support group that does not exist. This can block on a directory
// server.
void CheckSupportGroups(const Config::Auth& config, std::vector<v1::Diagnosis>& found);

// Adds a diagnosis if the metrics token is public, or the certificate expires within two weeks.
void CheckSecrets(const Settings& settings, std::vector<v1::Diagnosis>& found);

// Checks that a folder that StateFolder has accepted is on a disk, and not in memory. `folder` is
// empty if there is no store.
v1::Diagnosis CheckStateFolder(const std::string& folder);

}  // namespace jobtop
