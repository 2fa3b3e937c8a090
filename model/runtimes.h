// Merges lists of language runtimes. A list has up to two entries for each name: one for the
// processes with a heap limit, and one for those without.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

using Runtimes = google::protobuf::RepeatedPtrField<v1::Runtime>;

// Adds processes that run at the same time as those in `total`, so the counts add up.
void AddRuntimeAtOnce(const v1::Runtime& runtime, Runtimes& total);

// Adds processes that ran at another time, so the higher count stands.
void AddRuntimesOverTime(const Runtimes& runtimes, Runtimes& total);

}  // namespace jobtop
