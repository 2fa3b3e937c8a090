#pragma once

#include <string>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

// Sets the grade, the score, the verdict and the reason. `bad_practice` is empty, or a phrase for
// what costs a letter.
void GradeRun(const Evidence& evidence, const std::string& bad_practice,
              v1::Assessment& assessment);

}  // namespace jobtop
