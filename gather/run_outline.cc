#include "gather/run_outline.h"

#include "absl/container/flat_hash_map.h"
#include "model/efficiency.h"
#include "model/untracked.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

bool HasUnknownEnding(const v1::Run& run) {
  return run.facts_inferred() || run.facts().state() == v1::JOB_STATE_ENDED;
}

PlacedAttempt PlacedAttemptOf(const v1::Facts& facts) {
  return {.outline = OutlineOf(facts),
          .hosts = {facts.hosts().begin(), facts.hosts().end()},
          .hosts_incomplete = facts.hosts_incomplete()};
}

v1::Facts FactsToAskWith(const AttemptOutline& attempt) {
  v1::Facts facts;
  facts.set_job_id(attempt.job_id);
  facts.set_display_id(attempt.display_id);
  if (attempt.uid) facts.set_uid(*attempt.uid);
  if (attempt.start_time) facts.set_start_time(*attempt.start_time);
  if (attempt.end_time) facts.set_end_time(*attempt.end_time);
  return facts;
}

RunOutline RunOutlineOf(const v1::Run& run, size_t position) {
  const v1::Facts& facts = run.facts();
  RunOutline outline{PlacedAttemptOf(facts)};
  outline.position = position;
  outline.is_inferred = run.facts_inferred();
  outline.is_complete = IsComplete(run);
  outline.has_unknown_ending = HasUnknownEnding(run);
  outline.lacks_canceller = TraitsOf(facts).only_accounting_names_canceller &&
                            facts.cancelled_by().empty() &&
                            facts.state() == v1::JOB_STATE_CANCELLED;
  outline.may_share_hosts = run.nodes_size() > 1 && facts.has_uid() && HasUntrackedWork(run);
  return outline;
}

void DropInheritedIds(std::vector<RunOutline>& oldest_first) {
  absl::flat_hash_map<std::string, const AttemptOutline*> first_of_id;
  for (RunOutline& run : oldest_first) {
    AttemptOutline& attempt = run.outline;
    const AttemptOutline* first = first_of_id.emplace(attempt.display_id, &attempt).first->second;
    if (run.is_inferred && first->job_id != attempt.job_id &&
        GroupOutlines({first, &attempt}).size() == 1)
      attempt.display_id = attempt.job_id;
  }
}

}  // namespace jobtop
