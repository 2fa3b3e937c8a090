#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The notes that a reader needs in order to trust the figures. `verbose` adds notes on how the
// node's setup limits the measurements, which a user can do nothing about.
std::vector<std::string> Caveats(const v1::Run& run, bool verbose);

// The note for a component of a heterogeneous job that is shown without the other components. The
// result is "" for any other job.
std::string ComponentNote(const v1::Facts& facts);

}  // namespace jobtop
