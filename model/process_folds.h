// Adding up the figures of folds. Their members are the caller's to choose.
#pragma once

#include "jobtop/v1/process.pb.h"

namespace jobtop {

void AddToFold(const v1::Process& process, v1::ProcessFold& fold);
void AddToFold(const v1::ProcessFold& other, v1::ProcessFold& fold);

// The order of a fold's members. One whose CPU use is unknown comes last.
bool IsSlower(const v1::Process& a, const v1::Process& b);

}  // namespace jobtop
