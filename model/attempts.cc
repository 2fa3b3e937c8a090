#include "model/attempts.h"

#include <sys/wait.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "model/facts_merge.h"
#include "model/part_roles.h"

namespace jobtop {
namespace {

// A group of parts that appear to belong to one attempt.
class Attempt {
 public:
  // True if `next` can belong to this attempt. `next` must not start before any part that was
  // added.
  bool Admits(const NodePart& next) const {
    const v1::Part& part = next.part();
    if (part.role() == v1::ROLE_LEADER && has_leader_) return false;
    if (SpansAttempt(part.role()) && spanned_nodes_.contains(*next.node)) return false;
    const bool overlaps = span_.open || part.start_time() <= span_.end;
    return overlaps || (!span_.spans_attempt && !SpansAttempt(part.role()));
  }

  void Add(const NodePart& next) {
    parts_.push_back(next);
    span_.Add(next.part());
    has_leader_ = has_leader_ || next.part().role() == v1::ROLE_LEADER;
    if (SpansAttempt(next.part().role())) spanned_nodes_.insert(*next.node);
  }

  const NodeParts& parts() const { return parts_; }

 private:
  NodeParts parts_;
  PartSpan span_;
  bool has_leader_ = false;
  std::set<std::string> spanned_nodes_;
};

}  // namespace

void PartSpan::Add(const v1::Part& part) {
  start = std::min(start, part.start_time());
  end = std::max(end, part.end_time());
  open = open || !part.closed();
  spans_attempt = spans_attempt || SpansAttempt(part.role());
}

PartSpan SpanOf(const NodeParts& parts) {
  PartSpan span;
  for (const NodePart& each : parts) span.Add(each.part());
  return span;
}

bool HasSameOwner(const v1::Facts& facts, const v1::Part& part) {
  return !part.has_uid() || !facts.has_uid() || part.uid() == facts.uid();
}

bool EndedBefore(const v1::Facts& facts, const v1::Part& part) {
  if (!part.closed() || part.start_time() >= facts.start_time()) return false;
  // Schedulers round times down, so an earlier attempt can end within the second of the start.
  return part.end_time() < facts.start_time() + (facts.restarts() > 0 ? 1 : -kMaxClockSkewSeconds);
}

bool BelongsTo(const v1::Facts& facts, const v1::Part& part) {
  return facts.has_start_time() && HasSameOwner(facts, part) && !EndedBefore(facts, part) &&
         (!facts.has_end_time() || part.start_time() <= facts.end_time() + kMaxClockSkewSeconds);
}

std::optional<v1::Facts> FindRequeuedAttempt(const std::vector<v1::Facts>& jobs,
                                             const v1::Part& script) {
  if (!script.closed() || script.role() != v1::ROLE_LEADER) return std::nullopt;
  // A job can also be requeued after its script has ended by itself.
  const uint32_t status = script.script_exit().wait_status();
  if (script.has_script_exit() && WIFEXITED(status) && WEXITSTATUS(status) < 128)
    return std::nullopt;
  // Slurm resets the time of submission once the nodes have let go of the job, and rounds it down.
  const auto next = std::ranges::find_if(jobs, [&script](const v1::Facts& facts) {
    return facts.job_id() == script.job_id() && HasSameOwner(facts, script) &&
           facts.restarts() > 0 && facts.submit_time() + 1 > script.start_time() &&
           facts.submit_time() <= script.end_time() + kMaxClockSkewSeconds;
  });
  if (next == jobs.end()) return std::nullopt;
  v1::Facts facts;
  facts.set_scheduler(next->scheduler());
  facts.set_job_id(next->job_id());
  facts.set_display_id(next->display_id());
  if (next->has_uid()) facts.set_uid(next->uid());
  facts.set_state(v1::JOB_STATE_REQUEUED);
  facts.set_start_time(script.start_time());
  facts.set_end_time(script.end_time());
  facts.set_hosts_incomplete(true);
  FillNames(*next, facts);
  facts.set_restarts(next->restarts() - 1);
  *facts.mutable_request() = next->request();
  *facts.mutable_allocation() = next->allocation();
  if (next->has_time_limit_seconds()) facts.set_time_limit_seconds(next->time_limit_seconds());
  return facts;
}

bool AdvanceToLatestAttempt(const NodeParts& parts, v1::Facts& facts) {
  if (facts.has_end_time()) return false;
  const uint32_t restarts = facts.restarts();
  const v1::Part* script = nullptr;
  for (const NodePart& each : parts) {
    const v1::Part& part = each.part();
    if (part.role() != v1::ROLE_LEADER) continue;
    if (script != nullptr && script->closed() && script->end_time() <= part.start_time()) {
      facts.set_restarts(facts.restarts() + 1);
      facts.set_state(v1::JOB_STATE_RUNNING);
      facts.clear_coming_state();
      facts.set_start_time(part.start_time());
      facts.set_wall_seconds(part.end_time() - part.start_time());
    }
    script = &part;
  }
  return facts.restarts() > restarts;
}

std::vector<NodeParts> GroupIntoAttempts(const NodeParts& parts) {
  std::vector<Attempt> attempts;
  std::map<std::optional<uint32_t>, size_t> latest_of_owner;
  for (const NodePart& next : parts) {
    const auto owner = next.part().has_uid() ? std::optional(next.part().uid()) : std::nullopt;
    // A node on which the job ran nothing may not know the owner. Its part can join any attempt.
    auto latest = latest_of_owner.find(owner);
    if (latest == latest_of_owner.end()) latest = latest_of_owner.find(std::nullopt);
    std::optional<size_t> index;
    if (latest != latest_of_owner.end()) index = latest->second;
    if (!owner && !attempts.empty()) index = attempts.size() - 1;

    if (!index || !attempts[*index].Admits(next)) {
      index = attempts.size();
      attempts.emplace_back();
      latest_of_owner[owner] = *index;
    } else if (owner) {
      if (!latest->first) latest_of_owner.erase(latest);
      latest_of_owner[owner] = *index;
    }
    attempts[*index].Add(next);
  }
  std::vector<NodeParts> groups;
  std::ranges::transform(attempts, std::back_inserter(groups), &Attempt::parts);
  return groups;
}

}  // namespace jobtop
