// Lists of language runtimes, which have one entry for each name with and without a heap limit.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

using Runtimes = google::protobuf::RepeatedPtrField<v1::Runtime>;

// Adds processes that run at the same time as those in `total`.
void AddRuntimeAtOnce(const v1::Runtime& runtime, Runtimes& total);

// Adds processes that ran at another time.
void AddRuntimesOverTime(const Runtimes& runtimes, Runtimes& total);

}  // namespace jobtop
