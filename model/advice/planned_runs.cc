#include "model/advice/planned_runs.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/units.h"
#include "model/advice/assess.h"
#include "model/ending.h"
#include "model/job_states.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// These limits are higher than any job reaches. They stand in for a missing limit, so that the
// usual rules find a lower one.
constexpr uint64_t kUnlimitedBytes = kGiB * kGiB / kKiB;
constexpr double kUnlimitedSeconds = 1e9;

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

PlannedRun PlanRun(const v1::Run& run, size_t index, const AdviceSettings& settings) {
  const Evidence evidence(run, settings);
  PlannedRun planned{.run = {.index = index,
                             .display_id = run.facts().display_id(),
                             .queue = run.facts().queue(),
                             .wall_seconds = run.wall_seconds(),
                             .from_accounting = run.from_accounting()},
                     .plan = PlanRequest(evidence, FindWhatIsExplained(evidence)),
                     .doubt = DoubtAbout(evidence)};
  planned.peak_bytes = evidence.nodes.empty() ? static_cast<double>(run.usage().memory_peak_bytes())
                                              : evidence.Max(&NodeUse::peak_lower_bytes);
  planned.busy_cpus = evidence.Max(&NodeUse::busy_cpus);
  if (absl::StrContains(run.facts().display_id(), '+')) planned.omission = Omission::kComponent;
  return planned;
}

// The kinds of limit that at least one of the runs had.
struct LimitsInUse {
  bool memory = false;
  bool time = false;
};

// Plans the request of `planned` again from `judged`, which is its run or a changed copy. Each kind
// of limit that only other runs had gets a value.
void PlanWithLimits(v1::Run judged, LimitsInUse in_use, AdviceSettings settings,
                    PlannedRun& planned) {
  const ResourceRequest held = planned.plan.held;
  const bool lacks_memory = in_use.memory && held.memory_bytes <= 0;
  const bool lacks_time = in_use.time && held.seconds <= 0;
  v1::Facts& facts = *judged.mutable_facts();
  if (lacks_memory) {
    facts.mutable_allocation()->set_memory_bytes(kUnlimitedBytes * std::min(held.nodes, 8192U));
    for (v1::RunNode& node : *judged.mutable_nodes())
      node.mutable_allocation()->set_memory_bytes(kUnlimitedBytes);
    // Beside such a limit, any use of memory would look like none.
    settings.disabled_rules.emplace_back("idle-nodes");
  }
  if (lacks_time) facts.set_time_limit_seconds(kUnlimitedSeconds);
  planned.plan = PlanRequest(Evidence(judged, settings), planned.plan.explained);
  planned.plan.held = held;
  planned.has_unknown_memory = planned.plan.suggested.memory_bytes > kUnlimitedBytes / 1024.0;
  planned.has_unknown_time = planned.plan.suggested.seconds >= kUnlimitedSeconds;
}

// The highest figures among the completed runs, and the runs that used about the most memory.
struct Completed {
  std::vector<const PlannedRun*> runs;
  double seconds = 0;
  double peak_bytes = 0;
  double least_request_bytes = 0;
};

Completed CompletedAmong(const std::vector<PlannedRun>& planned_runs) {
  Completed completed;
  for (const PlannedRun& each : planned_runs) {
    if (!each.is_conclusive()) continue;
    completed.runs.push_back(&each);
    completed.seconds = std::max(completed.seconds, each.run.wall_seconds);
    completed.peak_bytes = std::max(completed.peak_bytes, each.peak_bytes);
    completed.least_request_bytes =
        std::max(completed.least_request_bytes, each.plan.least_memory_bytes);
  }
  // Only the runs that used about the most memory show which limit is enough. The caller picks the
  // one with the lowest limit.
  std::erase_if(completed.runs, [&completed](const PlannedRun* each) {
    return each->peak_bytes < 0.9 * completed.peak_bytes;
  });
  return completed;
}

// Raises the request of a run that failed with a lower limit than `reference` had, which completed
// and used about the most memory. The failure may be due to that limit, although the figures say
// that it was enough. Earlier advice that was too low looks like this, and must not be given again.
void SuspectMemoryLimit(const Completed& completed, const PlannedRun& reference,
                        PlannedRun& failed) {
  const double limit = failed.plan.held.memory_bytes;
  const double reference_limit = reference.plan.held.memory_bytes;
  const double highest_suspect = std::max({kSuspectLimitFactor * completed.peak_bytes,
                                           2 * completed.least_request_bytes, 100.0 * kMiB});
  if (limit <= 0 || limit < completed.peak_bytes || limit > highest_suspect ||
      (reference_limit > 0 && reference_limit <= limit))
    return;
  failed.completed_with_more = reference.run.display_id;
  failed.plan.suggested.memory_bytes = std::max(failed.plan.suggested.memory_bytes,
                                                reference_limit > 0 ? reference_limit : 2 * limit);
}

std::optional<Omission> OmissionOfFailure(const Completed& completed, const PlannedRun& failed,
                                          bool skip_early_failures) {
  const ResourceRequest& held = failed.plan.held;
  const bool is_within =
      failed.run.wall_seconds <= completed.seconds && failed.peak_bytes <= completed.peak_bytes;
  if (!is_within || failed.completed_with_more) return std::nullopt;
  if ((failed.doubt == Doubt::kOutOfMemory && held.memory_bytes > 0 &&
       held.memory_bytes < completed.peak_bytes) ||
      (failed.doubt == Doubt::kOutOfTime && held.seconds > 0 && held.seconds < completed.seconds))
    return Omission::kKilledAtLowerLimit;
  if (skip_early_failures && (failed.doubt == Doubt::kFailed || failed.doubt == Doubt::kStopped))
    return Omission::kFailedEarly;
  return std::nullopt;
}

bool HasUnseenEnd(const PlannedRun& planned) {
  return !planned.omission &&
         (planned.doubt == Doubt::kEndingUnknown || planned.doubt == Doubt::kEndUnseen);
}

// Leaves out a run whose end was not seen, if that is safe. The request still has to cover what the
// run was seen to use.
void LeaveOutUnseenEnd(const v1::Run& run, const Completed& completed, LimitsInUse in_use,
                       const AdviceSettings& settings, PlannedRun& planned) {
  const Omission omission =
      planned.doubt == Doubt::kEndUnseen ? Omission::kEndUnseen : Omission::kEndingUnknown;
  v1::Run seen = run;
  seen.mutable_facts()->set_state(v1::JOB_STATE_COMPLETED);
  auto& gaps = *seen.mutable_provenance()->mutable_gaps();
  gaps.erase(std::remove(gaps.begin(), gaps.end(), v1::GAP_END_UNSEEN), gaps.end());
  if (!Evidence(seen, settings).nodes.empty()) {
    PlanWithLimits(std::move(seen), in_use, settings, planned);
    planned.omission = omission;
  } else if (HasGap(run.provenance(), v1::GAP_END_UNSEEN) && !seen.usage().has_cpu_seconds() &&
             seen.wall_seconds() <= completed.seconds) {
    // The run was over before its first sample.
    planned.plan = {.held = planned.plan.held};
    planned.has_unknown_memory = planned.has_unknown_time = false;
    planned.omission = omission;
  }
}

// Plans again the runs that lacked a kind of limit which others had, and returns those kinds.
LimitsInUse PlanRunsWithoutLimits(const RunReader& runs, const AdviceSettings& settings,
                                  std::vector<PlannedRun>& planned_runs) {
  LimitsInUse in_use;
  for (const PlannedRun& planned : planned_runs) {
    if (planned.omission) continue;
    in_use.memory |= planned.plan.held.memory_bytes > 0;
    in_use.time |= planned.plan.held.seconds > 0;
  }
  for (PlannedRun& each : planned_runs) {
    const ResourceRequest& held = each.plan.held;
    if ((in_use.memory && held.memory_bytes <= 0) || (in_use.time && held.seconds <= 0))
      PlanWithLimits(*runs.at(each.run.index), in_use, settings, each);
  }
  return in_use;
}

}  // namespace

std::vector<PlannedRun> PlanRuns(const RunReader& runs, bool skip_early_failures,
                                 const AdviceSettings& settings) {
  std::vector<PlannedRun> planned_runs;
  planned_runs.reserve(runs.size);
  for (size_t index = 0; index < runs.size; ++index)
    planned_runs.push_back(PlanRun(*runs.at(index), index, settings));
  const LimitsInUse in_use = PlanRunsWithoutLimits(runs, settings, planned_runs);

  const Completed completed = CompletedAmong(planned_runs);
  const auto reference = std::ranges::min_element(completed.runs, {}, [](const PlannedRun* each) {
    const double limit = each->plan.held.memory_bytes;
    return limit > 0 ? limit : static_cast<double>(kUnlimitedBytes);
  });
  const bool few_are_unseen =
      static_cast<double>(std::ranges::count_if(planned_runs, HasUnseenEnd)) <=
      kMostUnseenShare * static_cast<double>(planned_runs.size());
  for (PlannedRun& each : planned_runs) {
    if (HasUnseenEnd(each)) {
      if (few_are_unseen && !completed.runs.empty())
        LeaveOutUnseenEnd(*runs.at(each.run.index), completed, in_use, settings, each);
      continue;
    }
    if (each.doubt && !each.omission && !completed.runs.empty()) {
      if (each.doubt == Doubt::kFailed || each.doubt == Doubt::kOutOfMemory)
        SuspectMemoryLimit(completed, **reference, each);
      each.omission = OmissionOfFailure(completed, each, skip_early_failures);
    }
    if (each.omission)
      each = {.run = each.run, .plan = {.held = each.plan.held}, .omission = each.omission};
  }
  return planned_runs;
}

}  // namespace jobtop
