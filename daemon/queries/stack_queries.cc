#include "daemon/queries/stack_queries.h"

#include <algorithm>
#include <vector>

#include "common/status.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kSecondsToSettle = 1.5;
constexpr double kSecondsBetweenSamples = 0.05;
// A taking counts as at least this long, so that quick failures are limited too.
constexpr double kShortestTakingSeconds = 0.1;

// The second that is left over is for the rest of the answer.
static_assert(StackQueries::kLatestStartSeconds + kSecondsToSettle + kMaxStackSeconds + 1 <
              kMaxStackAnswerSeconds);

absl::Status TooManyJobsForStacks() {
  return absl::ResourceExhaustedError(
      "there are too many jobs on the node to take all their stacks at once; name one of them");
}

}  // namespace

void StackQueries::AddStacksTo(v1::NodeReport& report, uid_t caller, const std::string& step) {
  const double latest_uptime = clock_.Uptime() + kLatestStartSeconds;
  size_t count = 0;
  for (v1::PartView& view : *report.mutable_parts()) {
    if (view.part().closed()) continue;
    absl::StatusOr<v1::Stacks> stacks = TooManyJobsForStacks();
    if (++count <= kMaxPartsOfCall && clock_.Uptime() <= latest_uptime)
      stacks = StacksOf({view.part().sequence(), step}, caller, latest_uptime);
    if (stacks.ok()) {
      *view.mutable_stacks() = *std::move(stacks);
    } else {
      view.set_stacks_problem(std::string(stacks.status().message()));
    }
  }
}

absl::StatusOr<v1::Stacks> StackQueries::StacksOf(const Subject& subject, uid_t caller,
                                                  double latest_uptime) {
  std::shared_ptr<Taking> taking;
  {
    const absl::MutexLock lock(&mutex_);
    RETURN_IF_ERROR(AwaitTurn(subject, caller, latest_uptime));
    if (const auto shared = takings_.find(subject); shared != takings_.end()) {
      taking = shared->second;
      const auto has_ended = [&taking] { return taking->end_uptime.has_value(); };
      if (clock_.Await(mutex_, absl::Condition(&has_ended),
                       clock_.Uptime() + kSecondsToSettle + kMaxStackSeconds))
        return taking->stacks;
      return absl::DeadlineExceededError("taking the stacks took too long; try again");
    }
    taking = takings_[subject] = std::make_shared<Taking>();
    busy_users_.insert(caller);
  }
  const double start_uptime = clock_.Uptime();
  absl::StatusOr<v1::Stacks> stacks = Take(subject);
  const absl::MutexLock lock(&mutex_);
  const double end_uptime = clock_.Uptime();
  *taking = {.end_uptime = end_uptime, .stacks = stacks};
  busy_users_.erase(caller);
  seconds_of_user_.try_emplace(caller, kBurstSecondsOfUser, kShareOfUser)
      .first->second.Spend(std::max(end_uptime - start_uptime, kShortestTakingSeconds), end_uptime);
  return stacks;
}

// Succeeds once there is a taking to share, or else the caller may start one.
absl::Status StackQueries::AwaitTurn(const Subject& subject, uid_t caller, double latest_uptime) {
  ForgetOld();
  const auto has_turn = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return takings_.contains(subject) ||
           (busy_users_.size() < kMaxTakings && !busy_users_.contains(caller));
  };
  if (!clock_.Await(mutex_, absl::Condition(&has_turn), latest_uptime))
    return absl::ResourceExhaustedError("the node is busy taking other stacks; try again");
  const auto seconds = seconds_of_user_.find(caller);
  if (takings_.contains(subject) || seconds == seconds_of_user_.end() ||
      seconds->second.UptimeWith(0) <= clock_.Uptime())
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "one user may have a node take stacks for at most a quarter of the time; wait half a minute");
}

void StackQueries::ForgetOld() {
  const double uptime = clock_.Uptime();
  std::erase_if(takings_, [uptime](const auto& entry) {
    return entry.second->end_uptime.value_or(uptime) < uptime - kFreshSeconds;
  });
  std::erase_if(seconds_of_user_,
                [uptime](const auto& each) { return each.second.IsFull(uptime); });
}

absl::StatusOr<v1::Stacks> StackQueries::Take(const Subject& subject) const {
  const SharedPart record = SettledRecord(subject.first);
  if (record == nullptr) return absl::NotFoundError("the job has just left the node");
  PartRecord chosen = *record;
  if (!chosen.processes)
    return absl::UnavailableError("the job's processes could not be read in time; try again");
  std::erase_if(*chosen.processes, [&step = subject.second](const v1::Process& process) {
    return !step.empty() && process.step() != step;
  });
  if (chosen.processes->empty()) return v1::Stacks();
  ASSIGN_OR_RETURN(TakenStacks taken, take_(chosen));
  return std::move(taken.stacks);
}

SharedPart StackQueries::SettledRecord(uint64_t sequence) const {
  const auto is_wanted = [sequence](const v1::Part& part) { return part.sequence() == sequence; };
  const double deadline_uptime = Uptime() + kSecondsToSettle;
  while (true) {
    live_parts_.Refresh({{sequence, {.processes = true}}}, deadline_uptime - Uptime());
    const std::vector<SharedPart> found = live_parts_.Find(is_wanted);
    if (found.empty()) return nullptr;
    if ((found[0]->processes && !found[0]->awaits_ranks) || live_parts_.closed() ||
        Uptime() + kSecondsBetweenSamples >= deadline_uptime)
      return found[0];
    live_parts_.AwaitProgress(live_parts_.progress(), kSecondsBetweenSamples);
  }
}

}  // namespace jobtop
