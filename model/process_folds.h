// Adds up the figures of folds. A fold is one row that stands for several similar processes.
#pragma once

#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Each of these adds to the fold's figures, and leaves its members for the caller to choose.
void AddToFold(const v1::Process& process, v1::ProcessFold& fold);
void AddToFold(const v1::ProcessFold& other, v1::ProcessFold& fold);

// Orders a fold's members, the lowest CPU use first. A process whose CPU use is unknown comes last.
bool IsSlower(const v1::Process& a, const v1::Process& b);

}  // namespace jobtop
