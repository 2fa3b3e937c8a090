// Choosing and ordering processes. Nodes and clients must agree, or a row limit cuts wrong rows.
#pragma once

#include <vector>

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

bool MatchesQuery(const v1::ProcessQuery& query, const v1::Process& process);

// A strict weak order.
bool ComesBefore(const v1::ProcessQuery& query, const v1::Process& a, const v1::Process& b);

// Fills `view` with the first processes that match, and their count. It stops at the query's limit,
// or when `byte_budget`, which it reduces, is spent.
void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     size_t& byte_budget, v1::PartView& view);

}  // namespace jobtop
