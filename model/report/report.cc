#include "model/report/report.h"

#include <algorithm>

#include "model/job_states.h"

namespace jobtop {

bool HasEnded(const JobReport& report) {
  return report.waiting == 0 && std::ranges::all_of(report.runs, [](const AssessedRun& shown) {
           return HasEnded(shown.run.facts().state());
         });
}

}  // namespace jobtop
