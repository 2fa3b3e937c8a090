#pragma once

#include <string>
#include <vector>

#include "model/job_kinds.h"
#include "model/report/report.h"

namespace jobtop {

// What one kind of job has wasted, and what to do about it.
struct Saving {
  JobKind kind;
  size_t jobs = 0;
  double core_seconds = 0;  // The sum of WastedCoreSeconds.
  std::string worst_job_id;
  v1::Advice advice;
};

// One user's savings, the largest first.
struct UserSavings {
  std::string user;
  std::vector<Saving> savings;

  double core_seconds() const {
    double sum = 0;
    for (const Saving& saving : savings) sum += saving.core_seconds;
    return sum;
  }
};

}  // namespace jobtop
