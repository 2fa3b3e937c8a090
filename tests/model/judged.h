#pragma once

#include <string>

#include "model/advice/assess.h"

namespace jobtop {

// The run's grade, and then the rules that speak.
inline std::string Judged(const v1::Run& run) {
  const v1::Assessment assessment = Assess(run, {});
  std::string text = assessment.grade();
  for (const v1::Advice& advice : assessment.advice()) text += " " + advice.id();
  return text;
}

}  // namespace jobtop
