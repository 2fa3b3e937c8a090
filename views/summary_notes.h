#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The accuracy that is promised: less memory than this is not worth a reader's time.
uint64_t MemoryTolerance(const v1::Usage& usage);
bool PeakIsInDoubt(const v1::Usage& usage);

// What a reader must know to trust the figures.
std::vector<std::string> Caveats(const v1::Run& run);

// For a component of a heterogeneous job that is shown without the others. "" for any other job.
std::string ComponentNote(const v1::Facts& facts);

}  // namespace jobtop
