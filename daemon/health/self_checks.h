// What a daemon can tell `jobtop doctor` of its own surroundings.
#pragma once

#include <string>

#include <vector>

#include "absl/status/status.h"
#include "daemon/settings.h"
#include "jobtop/v1/diagnosis.pb.h"
#include "schedulers/scheduler.h"

namespace jobtop {

v1::Diagnosis CheckAccount();
v1::Diagnosis CheckCgroups(const std::string& cgroup_root);
v1::Diagnosis CheckExitRecords(const absl::Status& listening);
v1::Diagnosis CheckDaemonsScheduler(const Scheduler* scheduler, const std::string& configured);

// Adds what is wrong with the token or the certificate.
void CheckSecrets(const Settings& settings, std::vector<v1::Diagnosis>& found);

// `folder` is empty for none. It can block on a file server.
v1::Diagnosis CheckStateFolder(const std::string& folder);

}  // namespace jobtop
