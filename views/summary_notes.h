#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// What a reader must know to trust the figures. `verbose` adds how the node's setup limits the
// measurements, which a user can do nothing about.
std::vector<std::string> Caveats(const v1::Run& run, bool verbose);

// For a component of a heterogeneous job that is shown without the others. "" for any other job.
std::string ComponentNote(const v1::Facts& facts);

}  // namespace jobtop
