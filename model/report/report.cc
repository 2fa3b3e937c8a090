#include "model/report/report.h"

#include <algorithm>

#include "model/job_states.h"

namespace jobtop {

RunReader PlainRuns(const AssessedRunReader& runs) {
  return {runs.size, [runs](size_t index) {
            const std::shared_ptr<const AssessedRun> shown = runs.at(index);
            return std::shared_ptr<const v1::Run>(shown, &shown->run);
          }};
}

std::string DescribeShortfall(const v1::Shortfall& shortfall) {
  return "this report may lack jobs: " + shortfall.text();
}

bool HasEnded(const JobReport& report) {
  return report.waiting == 0 && std::ranges::all_of(report.runs, [](const AssessedRun& shown) {
           return HasEnded(shown.run.facts().state());
         });
}

}  // namespace jobtop
