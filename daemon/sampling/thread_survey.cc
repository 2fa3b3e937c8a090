#include "daemon/sampling/thread_survey.h"

#include <algorithm>

#include "daemon/sampling/processes/census.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr double kFewestTicksBetweenCensuses = 1.5;
constexpr double kMostSecondsBetweenCensuses = 58;

}  // namespace

ThreadSurvey::ThreadSurvey(double start_uptime, double interval_seconds)
    : due_uptime_(start_uptime + kFewestTicksBetweenCensuses * interval_seconds) {}

void ThreadSurvey::Add(const TrackedProcesses& processes, double uptime, double start_uptime,
                       double interval_seconds) {
  last_census_ = std::make_shared<const v1::ProcessCensus>(MakeCensus(processes, uptime));
  const v1::ProcessCensus& census = *last_census_;
  v1::Survey one;
  one.set_looks(1);
  one.set_busy_threads(census.busy_threads());
  one.set_crowded_threads(census.crowded_threads());
  one.set_crowded_cpus(census.crowded_cpus());
  one.set_blocked(census.blocked());
  if (!sum_) sum_.emplace();
  AddSurvey(one, *sum_);
  due_uptime_ =
      uptime + std::max(std::min((uptime - start_uptime) / 2, kMostSecondsBetweenCensuses),
                        kFewestTicksBetweenCensuses * interval_seconds);
}

void ThreadSurvey::Describe(v1::Part& part) const {
  if (sum_) *part.mutable_survey() = *sum_;
}

void ThreadSurvey::Restore(const v1::Part& part) {
  if (part.has_survey()) sum_ = part.survey();
}

}  // namespace jobtop
