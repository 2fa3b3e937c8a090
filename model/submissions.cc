#include "model/submissions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/attempts.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

double LastTimeOf(const AttemptOutline& attempt) {
  if (attempt.end_time) return *attempt.end_time;
  return HasEnded(attempt.state) ? attempt.submit_time.value_or(0) : INFINITY;
}

// The attempts of one submission. They must be added in order of their end, the latest first.
class Submission {
 public:
  explicit Submission(const AttemptOutline& latest) : latest_(&latest) {}

  bool Admits(const AttemptOutline& attempt) const {
    if (attempt.scheduler != latest_->scheduler ||
        (attempt.uid && latest_->uid && attempt.uid != latest_->uid))
      return false;
    if (!std::isfinite(submit_time_))
      return !std::isfinite(first_time_) ||
             LastTimeOf(attempt) >= first_time_ - kLongestWaitSeconds;
    // Another task's times can come from the clock of a node, which may be behind.
    const bool is_same_job = attempt.job_id == latest_->job_id;
    return LastTimeOf(attempt) >= submit_time_ - (is_same_job ? 0 : kMaxClockSkewSeconds);
  }

  void Add(const AttemptOutline& attempt) {
    const double submit_time = attempt.submit_time.value_or(INFINITY);
    // Slurm resets the time of submission when it requeues a job.
    if (attempt.restarts == 0) submit_time_ = std::min(submit_time_, submit_time);
    first_time_ = std::min({first_time_, submit_time, attempt.start_time.value_or(INFINITY)});
  }

 private:
  const AttemptOutline* latest_;
  double submit_time_ = INFINITY;  // Infinite until an attempt has given it.
  double first_time_ = INFINITY;   // The earliest time of any kind.
};

}  // namespace

AttemptOutline OutlineOf(const v1::Facts& facts) {
  AttemptOutline outline{.scheduler = facts.scheduler(),
                         .job_id = facts.job_id(),
                         .display_id = facts.display_id(),
                         .state = facts.state(),
                         .restarts = facts.restarts()};
  if (facts.has_uid()) outline.uid = facts.uid();
  if (facts.has_submit_time()) outline.submit_time = facts.submit_time();
  if (facts.has_start_time()) outline.start_time = facts.start_time();
  if (facts.has_end_time()) outline.end_time = facts.end_time();
  return outline;
}

std::vector<std::vector<size_t>> GroupBySubmission(const std::vector<const v1::Facts*>& attempts) {
  std::vector<AttemptOutline> outlines;
  std::vector<const AttemptOutline*> pointers;
  outlines.reserve(attempts.size());
  pointers.reserve(attempts.size());
  for (const v1::Facts* facts : attempts)
    pointers.push_back(&outlines.emplace_back(OutlineOf(*facts)));
  return GroupOutlines(pointers);
}

std::vector<std::vector<size_t>> GroupOutlines(const std::vector<const AttemptOutline*>& attempts) {
  std::vector<size_t> order(attempts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&attempts](size_t index) {
    return std::pair(LastTimeOf(*attempts[index]), attempts[index]->start_time.value_or(0));
  });
  std::vector<Submission> submissions;
  std::vector<std::vector<size_t>> groups;
  for (const size_t index : order) {
    const AttemptOutline& attempt = *attempts[index];
    const auto admits = [&attempt](const Submission& each) { return each.Admits(attempt); };
    const auto place =
        static_cast<size_t>(std::ranges::find_if(submissions, admits) - submissions.begin());
    if (place == submissions.size()) {
      submissions.emplace_back(attempt);
      groups.emplace_back();
    }
    submissions[place].Add(attempt);
    groups[place].push_back(index);
  }
  for (std::vector<size_t>& group : groups) std::ranges::sort(group);
  return groups;
}

}  // namespace jobtop
