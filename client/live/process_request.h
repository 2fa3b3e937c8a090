#pragma once

#include <cstdint>
#include <string>

#include "jobtop/v1/process.pb.h"

namespace jobtop {

// A fold is the processes of one program, shown as one row. A fold with no more than this many
// processes also lists each of them.
inline constexpr uint32_t kListedMembers = 8;

// The processes that a live view wants from the nodes.
struct ProcessRequest {
  v1::ProcessQuery query;
  std::string node;            // If this is not empty, only that node needs to answer the query.
  bool for_lists_too = false;  // Without this, nodes send no processes for a list of jobs.
};

}  // namespace jobtop
