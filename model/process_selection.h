// Chooses the processes that a node sends in answer to a query.
#pragma once

#include <cstddef>
#include <vector>

#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Fills `view` with the first processes or folds that match the query, and with the number of
// matching processes. It stops at the query's limit or when `byte_budget` is spent, and subtracts
// the size of what it adds from `byte_budget`.
void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     size_t& byte_budget, v1::PartView& view);

}  // namespace jobtop
