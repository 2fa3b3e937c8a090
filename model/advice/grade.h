// Scores a run and gives it a letter. docs/summary.md explains the grade with an example.
#pragma once

#include <optional>
#include <string>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"
#include "model/waste.h"

namespace jobtop {

// What the rules found that affects the grade. Each text is empty, or a clause to follow "because".
struct GradeRemarks {
  std::string bad_practice;         // This lowers the grade by one letter.
  std::string why_no_grade;         // This leaves the run without a grade.
  bool could_ask_for_less = false;  // Some advice is for a smaller request.
};

// The resource of which a job reserved the largest share, and on which its score therefore depends.
enum class Underused { kCpus, kMemory, kGpus };

// Sets the grade, the score, the verdict and the reason. If the job used too little for a B, the
// result names the resource that it left unused.
std::optional<Underused> GradeRun(const Evidence& evidence, const GradeRemarks& remarks,
                                  v1::Assessment& assessment);

}  // namespace jobtop
