#pragma once

#include <string>

#include "jobtop/v1/process.pb.h"

namespace jobtop {

// A fold of no more than this many processes shows them all.
inline constexpr uint32_t kListedMembers = 8;

// The processes that a live view wants from the nodes.
struct ProcessRequest {
  v1::ProcessQuery query;
  std::string node;            // If it is not empty, only this one need answer the query.
  bool for_lists_too = false;  // Otherwise nodes send no processes for a list of jobs.
};

}  // namespace jobtop
