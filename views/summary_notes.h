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

// The words that name an earlier attempt, and the note on what it used, which is "" if that is
// unknown.
std::string EarlierAttemptName(const v1::Run& earlier);
std::string EarlierAttemptNote(const v1::Run& earlier);

}  // namespace jobtop
