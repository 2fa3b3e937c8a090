#pragma once

#include <optional>
#include <string>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

// What the rules found that bears on the grade. Each is empty, or a clause to follow "because".
struct GradeRemarks {
  std::string bad_practice;  // It lowers the grade by one letter.
  std::string why_no_grade;
};

// What a job reserved the most of, and so what its score depends on.
enum class Underused { kCpus, kMemory, kGpus };

// Sets the grade, the score, the verdict and the reason. If the job used too little for a B, this
// returns what it left unused.
std::optional<Underused> GradeRun(const Evidence& evidence, const GradeRemarks& remarks,
                                  v1::Assessment& assessment);

}  // namespace jobtop
