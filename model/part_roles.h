// What each v1::Role says about a part. Code asks these functions and never compares roles with <
// or >, because the API gives their numbers no meaning.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// True if a part with this role lasts as long as the job's attempt, and not only as long as a step.
bool SpansAttempt(v1::Role role);

// Returns the role that says more about a part: leader, then member, then visitor.
v1::Role StrongerRole(v1::Role a, v1::Role b);

}  // namespace jobtop
