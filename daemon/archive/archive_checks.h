// The words in which the archive tells `jobtop doctor` of its state.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/config.h"
#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Fails if several daemons would each keep a part of the cluster's jobs in a file of its own.
absl::Status CheckArchiveAddresses(const Config::Archive& config);

// The message of `health` is a clause about the archive, such as "cannot store records".
v1::Diagnosis DiagnoseHealth(const absl::Status& health, const std::string& database_name);

v1::Diagnosis DiagnoseAge(const MaxAge& max_age, double lag_seconds);

v1::Diagnosis DiagnoseDesertedCluster(const std::string& cluster);

void DiagnoseShortfalls(const std::vector<v1::Shortfall>& shortfalls,
                        std::vector<v1::Diagnosis>& found);

}  // namespace jobtop
