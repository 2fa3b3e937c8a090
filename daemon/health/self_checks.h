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
v1::Diagnosis CheckExitRecords(const absl::Status& listening);

// Adds what keeps the archive from looking up how jobs ended. `last_query` is the outcome of its
// last attempt.
void CheckArchivesScheduler(const Config::Scheduler& config, const absl::Status& last_query,
                            std::vector<v1::Diagnosis>& found);

// Adds each support group that does not exist. It can block on a directory server.
void CheckSupportGroups(const Config::Auth& config, std::vector<v1::Diagnosis>& found);

// Adds what is wrong with the token or the certificate.
void CheckSecrets(const Settings& settings, std::vector<v1::Diagnosis>& found);

// `folder` is empty for none. It can block on a file server.
v1::Diagnosis CheckStateFolder(const std::string& folder);

}  // namespace jobtop
