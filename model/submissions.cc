#include "model/submissions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/attempts.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

double LastTimeOf(const v1::Facts& facts) {
  if (facts.has_end_time()) return facts.end_time();
  return HasEnded(facts.state()) ? facts.submit_time() : INFINITY;
}

// The attempts of one submission. They must be added in order of their end, the latest first.
class Submission {
 public:
  explicit Submission(const v1::Facts& latest) : latest_(&latest) {}

  bool Admits(const v1::Facts& facts) const {
    if (facts.scheduler() != latest_->scheduler() ||
        (facts.has_uid() && latest_->has_uid() && facts.uid() != latest_->uid()))
      return false;
    if (!std::isfinite(submit_time_))
      return !std::isfinite(first_time_) || LastTimeOf(facts) >= first_time_ - kLongestWaitSeconds;
    // Another task's times can come from the clock of a node, which may be behind.
    const bool is_same_job = facts.job_id() == latest_->job_id();
    return LastTimeOf(facts) >= submit_time_ - (is_same_job ? 0 : kMaxClockSkewSeconds);
  }

  void Add(const v1::Facts& facts) {
    // Slurm resets the time of submission when it requeues a job.
    if (facts.has_submit_time() && facts.restarts() == 0)
      submit_time_ = std::min(submit_time_, facts.submit_time());
    if (facts.has_submit_time()) first_time_ = std::min(first_time_, facts.submit_time());
    if (facts.has_start_time()) first_time_ = std::min(first_time_, facts.start_time());
  }

 private:
  const v1::Facts* latest_;
  double submit_time_ = INFINITY;  // Infinite until an attempt has given it.
  double first_time_ = INFINITY;   // The earliest time of any kind.
};

}  // namespace

std::vector<std::vector<size_t>> GroupBySubmission(const std::vector<const v1::Facts*>& attempts) {
  std::vector<size_t> order(attempts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&attempts](size_t index) {
    return std::pair(LastTimeOf(*attempts[index]), attempts[index]->start_time());
  });
  std::vector<Submission> submissions;
  std::vector<std::vector<size_t>> groups;
  for (const size_t index : order) {
    const v1::Facts& facts = *attempts[index];
    const auto admits = [&facts](const Submission& each) { return each.Admits(facts); };
    const auto place =
        static_cast<size_t>(std::ranges::find_if(submissions, admits) - submissions.begin());
    if (place == submissions.size()) {
      submissions.emplace_back(facts);
      groups.emplace_back();
    }
    submissions[place].Add(facts);
    groups[place].push_back(index);
  }
  for (std::vector<size_t>& group : groups) std::ranges::sort(group);
  return groups;
}

}  // namespace jobtop
