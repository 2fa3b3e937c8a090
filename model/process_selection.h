// Chooses the processes that a node sends in answer to a query.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Fills `view` with the first processes or folds that match the query, and with the number of
// matching processes. It stops at the query's limit or when `byte_budget` is spent, and subtracts
// the size of what it adds from `byte_budget`.
//
// A job can hold other users' processes, such as root's prologue. If `only_user` is set, those lose
// their command line, threads, wait channel and I/O rates before the query sees them, so that a
// filter cannot reveal them either.
void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     std::optional<uint32_t> only_user, size_t& byte_budget, v1::PartView& view);

// Returns the census of `processes`, without a wait channel that `only_user` may not see.
v1::ProcessCensus CensusFor(std::optional<uint32_t> only_user, v1::ProcessCensus census,
                            const std::vector<v1::Process>& processes);

}  // namespace jobtop
