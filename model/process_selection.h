#pragma once

#include <cstddef>
#include <vector>

#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Fills `view` with the first processes or folds that match, and the count of processes that do. It
// stops at the query's limit, or when `byte_budget`, which it reduces, is spent.
void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     size_t& byte_budget, v1::PartView& view);

}  // namespace jobtop
