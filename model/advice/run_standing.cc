#include "model/advice/run_standing.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/units.h"
#include "model/advice/assess.h"
#include "model/ending.h"
#include "model/job_states.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// Limits that no job reaches. They stand in for none, so that the usual rules find lower ones.
constexpr uint64_t kEndlessBytes = kGiB * kGiB / kKiB;
constexpr double kEndlessSeconds = 1e9;

// Runs whose end was not seen are left out only while they are at most this share of all.
constexpr double kMostUnseenShare = 0.25;

// Java takes a quarter of the limit for its heap, so a limit of up to four times a job's use can
// still make it fail.
constexpr double kSuspectLimitFactor = 4;

std::optional<Doubt> DoubtAbout(const Evidence& evidence) {
  const v1::Run& run = evidence.run;
  const v1::JobState state = evidence.facts.state();
  if (HadOomKill(run)) return Doubt::kOutOfMemory;
  if (!HasEnded(state)) return Doubt::kRunning;
  if (state == v1::JOB_STATE_TIMEOUT) return Doubt::kOutOfTime;
  if (WasStopped(state)) return Doubt::kStopped;
  if (state == v1::JOB_STATE_ENDED && run.script_exit().wait_status() == 0)
    return Doubt::kEndingUnknown;
  if (!evidence.ended_well()) return Doubt::kFailed;
  if (!run.unanswered().empty()) return Doubt::kUnanswered;
  if (!evidence.nodes.empty()) return std::nullopt;
  return HasGap(run.provenance(), v1::GAP_END_UNSEEN) ? Doubt::kEndUnseen : Doubt::kUnmeasured;
}

RunStanding StandingOf(const v1::Run& run, const AdviceSettings& settings) {
  const Evidence evidence(run, settings);
  RunStanding standing{
      .run = &run, .excuses = FindExcuses(evidence), .doubt = DoubtAbout(evidence)};
  standing.needs = FindNeeds(evidence, standing.excuses);
  standing.peak_bytes = evidence.nodes.empty()
                            ? static_cast<double>(run.usage().memory_peak_bytes())
                            : evidence.Max(&NodeUse::sure_peak_bytes);
  standing.busy_cpus = evidence.Max(&NodeUse::busy_cpus);
  if (absl::StrContains(run.facts().display_id(), '+')) standing.omission = Omission::kComponent;
  return standing;
}

// Which limits any of the runs had.
struct LimitsInUse {
  bool memory = false;
  bool time = false;
};

// Works out `standing`'s request again from `judged`, which is its run or a changed copy, with a
// value for each limit that only other runs had.
void PlanWithLimits(v1::Run judged, LimitsInUse in_use, AdviceSettings settings,
                    RunStanding& standing) {
  const Ask held = standing.needs.held;
  const bool lacks_memory = in_use.memory && held.memory_bytes <= 0;
  const bool lacks_time = in_use.time && held.seconds <= 0;
  v1::Facts& facts = *judged.mutable_facts();
  if (lacks_memory) {
    facts.mutable_allocation()->set_memory_bytes(kEndlessBytes * std::min(held.nodes, 8192U));
    for (v1::RunNode& node : *judged.mutable_nodes())
      node.mutable_allocation()->set_memory_bytes(kEndlessBytes);
    // Beside such a limit, any use of memory would look like none.
    settings.disabled_rules.emplace_back("idle-nodes");
  }
  if (lacks_time) facts.set_time_limit_seconds(kEndlessSeconds);
  standing.needs = FindNeeds(Evidence(judged, settings), standing.excuses);
  standing.needs.held = held;
  standing.has_unknown_memory = standing.needs.ask.memory_bytes > kEndlessBytes / 1024.0;
  standing.has_unknown_time = standing.needs.ask.seconds >= kEndlessSeconds;
}

// The most that any completed run took.
struct Completed {
  std::vector<const RunStanding*> runs;
  double seconds = 0;
  double peak_bytes = 0;
  double ask_bytes = 0;
};

Completed CompletedAmong(const std::vector<RunStanding>& standings) {
  Completed completed;
  for (const RunStanding& each : standings) {
    if (!each.shows_need()) continue;
    completed.runs.push_back(&each);
    completed.seconds = std::max(completed.seconds, each.run->wall_seconds());
    completed.peak_bytes = std::max(completed.peak_bytes, each.peak_bytes);
    completed.ask_bytes = std::max(completed.ask_bytes, each.needs.least_memory_bytes);
  }
  // Of the runs that used about the most memory, the one with the lowest limit proves the most.
  std::erase_if(completed.runs, [&completed](const RunStanding* each) {
    return each->peak_bytes < 0.9 * completed.peak_bytes;
  });
  return completed;
}

// A run that failed on less memory than it took to complete the hungriest runs may have failed
// because of that, although their figures say that it had enough. Earlier advice that was too low
// looks like this, and must not be given again.
void SuspectMemoryLimit(const Completed& completed, const RunStanding& proof, RunStanding& failed) {
  const double limit = failed.needs.held.memory_bytes;
  const double proven = proof.needs.held.memory_bytes;
  const double highest_suspect =
      std::max({kSuspectLimitFactor * completed.peak_bytes, 2 * completed.ask_bytes, 100.0 * kMiB});
  if (limit <= 0 || limit < completed.peak_bytes || limit > highest_suspect ||
      (proven > 0 && proven <= limit))
    return;
  failed.worked = proof.run;
  failed.needs.ask.memory_bytes =
      std::max(failed.needs.ask.memory_bytes, proven > 0 ? proven : 2 * limit);
}

std::optional<Omission> OmissionOfFailure(const Completed& completed, const RunStanding& failed,
                                          bool skip_early_failures) {
  const Ask& held = failed.needs.held;
  const bool is_within =
      failed.run->wall_seconds() <= completed.seconds && failed.peak_bytes <= completed.peak_bytes;
  if (!is_within || failed.worked != nullptr) return std::nullopt;
  if ((failed.doubt == Doubt::kOutOfMemory && held.memory_bytes > 0 &&
       held.memory_bytes < completed.peak_bytes) ||
      (failed.doubt == Doubt::kOutOfTime && held.seconds > 0 && held.seconds < completed.seconds))
    return Omission::kOutgrown;
  if (skip_early_failures && (failed.doubt == Doubt::kFailed || failed.doubt == Doubt::kStopped))
    return Omission::kFailedEarly;
  return std::nullopt;
}

bool HasUnseenEnd(const RunStanding& standing) {
  return !standing.omission &&
         (standing.doubt == Doubt::kEndingUnknown || standing.doubt == Doubt::kEndUnseen);
}

// The request still has to cover what the run was seen to use.
void LeaveOutUnseenEnd(const Completed& completed, LimitsInUse in_use,
                       const AdviceSettings& settings, RunStanding& standing) {
  const Omission omission =
      standing.doubt == Doubt::kEndUnseen ? Omission::kEndUnseen : Omission::kEndingUnknown;
  v1::Run seen = *standing.run;
  seen.mutable_facts()->set_state(v1::JOB_STATE_COMPLETED);
  auto& gaps = *seen.mutable_provenance()->mutable_gaps();
  gaps.erase(std::remove(gaps.begin(), gaps.end(), v1::GAP_END_UNSEEN), gaps.end());
  if (!Evidence(seen, settings).nodes.empty()) {
    PlanWithLimits(std::move(seen), in_use, settings, standing);
    standing.omission = omission;
  } else if (HasGap(standing.run->provenance(), v1::GAP_END_UNSEEN) &&
             !seen.usage().has_cpu_seconds() && seen.wall_seconds() <= completed.seconds) {
    // It was over before its first sample.
    standing.needs = {.held = standing.needs.held};
    standing.has_unknown_memory = standing.has_unknown_time = false;
    standing.omission = omission;
  }
}

// Plans again the runs that lacked a kind of limit which others had, and returns those kinds.
LimitsInUse PlanRunsWithoutLimits(const AdviceSettings& settings,
                                  std::vector<RunStanding>& standings) {
  LimitsInUse in_use;
  for (const RunStanding& standing : standings) {
    if (standing.omission) continue;
    in_use.memory |= standing.needs.held.memory_bytes > 0;
    in_use.time |= standing.needs.held.seconds > 0;
  }
  for (RunStanding& each : standings) {
    const Ask& held = each.needs.held;
    if ((in_use.memory && held.memory_bytes <= 0) || (in_use.time && held.seconds <= 0))
      PlanWithLimits(*each.run, in_use, settings, each);
  }
  return in_use;
}

}  // namespace

std::vector<RunStanding> FindStandings(const std::vector<const v1::Run*>& runs,
                                       bool skip_early_failures, const AdviceSettings& settings) {
  std::vector<RunStanding> standings;
  standings.reserve(runs.size());
  for (const v1::Run* run : runs) standings.push_back(StandingOf(*run, settings));
  const LimitsInUse in_use = PlanRunsWithoutLimits(settings, standings);

  const Completed completed = CompletedAmong(standings);
  const auto proof = std::ranges::min_element(completed.runs, {}, [](const RunStanding* each) {
    const double limit = each->needs.held.memory_bytes;
    return limit > 0 ? limit : static_cast<double>(kEndlessBytes);
  });
  const bool few_are_unseen = static_cast<double>(std::ranges::count_if(standings, HasUnseenEnd)) <=
                              kMostUnseenShare * static_cast<double>(standings.size());
  for (RunStanding& each : standings) {
    if (HasUnseenEnd(each)) {
      if (few_are_unseen && !completed.runs.empty())
        LeaveOutUnseenEnd(completed, in_use, settings, each);
      continue;
    }
    if (each.doubt && !each.omission && !completed.runs.empty()) {
      if (each.doubt == Doubt::kFailed || each.doubt == Doubt::kOutOfMemory)
        SuspectMemoryLimit(completed, **proof, each);
      each.omission = OmissionOfFailure(completed, each, skip_early_failures);
    }
    if (each.omission)
      each = {.run = each.run, .needs = {.held = each.needs.held}, .omission = each.omission};
  }
  return standings;
}

}  // namespace jobtop
