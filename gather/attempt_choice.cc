#include "gather/attempt_choice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "model/job_ids.h"

namespace jobtop {

bool AttemptChoice::AddCurrent(const v1::Facts& facts) {
  current_.push_back(OutlineOf(facts));
  named_ids_.insert(facts.job_id());
  if (facts.has_start_time()) return false;
  // Without job history, PBS still lists a task that has ended, but no longer says where it ran.
  const bool is_forgotten = facts.state() == v1::JOB_STATE_ENDED && IsPartOfLargerJob(facts);
  (is_forgotten ? forgotten_ids_ : unstarted_ids_).insert(facts.job_id());
  return !is_forgotten;
}

bool AttemptChoice::IsOwners(const v1::Facts& facts) const {
  return !wanted_.owner || !facts.has_uid() || facts.uid() == *wanted_.owner;
}

bool AttemptChoice::IsWanted(const AttemptOutline& attempt) const {
  if (wanted_.owner && attempt.uid && attempt.uid != wanted_.owner) return false;
  if (named_ids_.contains(attempt.job_id)) return true;
  const std::string& id = wanted_.job.node_id;
  // An id such as 42.1-9 stands for only those tasks that the scheduler has named.
  if (!named_ids_.empty() && wanted_.job.id != id) return false;
  return attempt.job_id == id || attempt.display_id == id || WholeJobId(attempt.display_id) == id ||
         WholeJobId(attempt.job_id) == id;
}

bool AttemptChoice::IsTaskOfWantedArray(const AttemptOutline& attempt) const {
  const absl::string_view array = WholeJobId(attempt.display_id);
  return array != attempt.display_id && !absl::StrContains(attempt.display_id, '+') &&
         array == wanted_.job.node_id && !wanted_.job.id.empty();
}

bool AttemptChoice::WaitsToRunAgain() const {
  return current_.size() == 1 && !current_[0].start_time && current_[0].restarts > 0;
}

std::vector<size_t> AttemptChoice::Choose(
    const std::vector<const AttemptOutline*>& attempts) const {
  std::vector<size_t> matching;
  std::vector<const AttemptOutline*> all;
  for (size_t index = 0; index < attempts.size(); ++index) {
    if (!wanted_.every_submission && !IsWanted(*attempts[index])) continue;
    matching.push_back(index);
    all.push_back(attempts[index]);
  }
  if (wanted_.every_submission || matching.empty()) return matching;
  for (const AttemptOutline& job : current_) {
    if (!forgotten_ids_.contains(job.job_id)) all.push_back(&job);
  }
  // The id means the job that the controller holds, and otherwise the latest that had it.
  const std::vector<std::vector<size_t>> groups = GroupOutlines(all);
  const auto is_current = [&](const auto& group) { return group.back() >= matching.size(); };
  const auto current = std::ranges::find_if(groups, is_current);
  std::vector<size_t> kept;
  for (const size_t index : current == groups.end() ? groups.front() : *current) {
    // Among an array's tasks, the earlier attempts of one that waits do not stand for it.
    if (index < matching.size() &&
        (WaitsToRunAgain() || !unstarted_ids_.contains(all[index]->job_id)))
      kept.push_back(matching[index]);
  }
  return kept;
}

}  // namespace jobtop
