// What a node's daemon can tell `jobtop doctor` of its store.
#pragma once

#include <vector>

#include "daemon/records/store_status.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Adds a diagnosis that says how long the store keeps jobs, and one for each of its problems.
void CheckStore(const StoreStatus& store, std::vector<v1::Diagnosis>& found);

}  // namespace jobtop
