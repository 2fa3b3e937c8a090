#include "model/advice/waiting_rules.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"

namespace jobtop {
namespace {

// Returns "Rank 17", with its node and its step if the job has several.
std::string NameCulprit(const v1::Run& run, const RankBalance& ranks) {
  const bool names_step = run.rank_work_size() > 1 && ParseUnsigned(ranks.group->group());
  return absl::StrCat("Rank ", ranks.culprit->number(),
                      names_step ? " of step " + ranks.group->group() : "",
                      run.nodes_size() > 1 ? " on " + ranks.culprit->node() : "");
}

std::string OthersWaited(const RankBalance& ranks) {
  const uint32_t others = ranks.group->ranks() - 1;
  return absl::StrFormat("the other %s spent %.0f%% of %s time waiting in MPI",
                         others == 1 ? "rank" : FormatCount(others, "rank"),
                         100 * ranks.others_in_mpi, others == 1 ? "its" : "their");
}

// Among many ranks, even one with several times the mean load has a tiny share of the work.
std::string HowMuchWork(const RankBalance& ranks) {
  const double share = std::min(ranks.culprit->work_seconds() / ranks.group->work_seconds(), 1.0);
  return share >= 0.3 ? absl::StrFormat("%.0f%% of the work", 100 * share)
                      : absl::StrFormat("%.1f times the work of the average rank",
                                        share * ranks.group->ranks());
}

std::string DescribeUnevenRanks(const v1::Run& run, const RankBalance& ranks) {
  const std::string culprit = NameCulprit(run, ranks);
  if (ranks.cause == RankBalance::Cause::kOneIdleRank) {
    return absl::StrFormat(
        "%s did almost no work, while the other %s kept busy. If it only hands out the work, that "
        "is normal, and costs less in a run with more ranks. If not, give it a share of the work.",
        culprit, ranks.group->ranks() == 2 ? "rank" : "ranks");
  }
  if (ranks.cause == RankBalance::Cause::kSleepingRank) {
    return absl::StrFormat(
        "%s used no CPU for %.0f%% of the time, and %s. Find out what held it up, such as files "
        "that only this rank reads or writes.",
        culprit, 100 * ranks.culprit_asleep, OthersWaited(ranks));
  }
  return absl::StrCat(culprit, " did ", HowMuchWork(ranks), ", and ", OthersWaited(ranks),
                      ". Spread the work evenly over the ranks, and look for steps that only one "
                      "rank carries out.");
}

std::string NameTrial(const SmallerTrial& trial) {
  using Unit = SmallerTrial::Unit;
  const char* lead = trial.from == 2 * trial.to ? "half the " : "fewer ";
  const std::string numbers = absl::StrCat(trial.to, " instead of ", trial.from);
  if (trial.unit == Unit::kNodes)
    return absl::StrCat(lead, "nodes (", numbers, "), if the program can run on fewer ranks");
  if (trial.unit == Unit::kRanks)
    return absl::StrCat(lead, "ranks (", numbers, ") and their CPUs, if the program allows that");
  return absl::StrCat(lead, "threads, and as few CPUs for each task (", numbers, ")");
}

// Says what the trial would cost, and what else the job must then ask for.
std::string DescribeTrial(const Evidence& evidence, const SmallerTrial& trial) {
  std::string text = absl::StrFormat(
      "We estimate that the run would take %.0f%% longer, and use %.0f%% less CPU time.",
      100 * trial.slowdown, 100 * (1 - (1 + trial.slowdown) * trial.to / trial.from));
  if (trial.needs_more_memory || (evidence.is_running() && trial.memory_factor > 1))
    text += " Ask for the same memory in total as before.";
  if (trial.seconds > 0)
    absl::StrAppend(&text, " Give it a time limit of ", FormatClockTime(trial.seconds), ".");
  if (evidence.is_running()) text += " Allow for that in its time limit.";
  return text;
}

// `found` is the evidence, as a sentence. `remedy` is the advice if there is no trial.
Finding SuggestFewerCpus(const Evidence& evidence, const RequestPlan& plan,
                         const std::string& found, const char* remedy) {
  const double saving = evidence.mutual_waiting();
  if (!plan.trial) return {.text = absl::StrCat(found, " ", remedy), .saving = saving};
  return {.text = absl::StrCat("try ", NameTrial(*plan.trial), ". ", found, " ",
                               DescribeTrial(evidence, *plan.trial)),
          .saving = saving,
          .shrinks = true};
}

}  // namespace

const char* RuleIdOf(WaitingCause::Kind kind) {
  if (kind == WaitingCause::Kind::kUnevenRanks) return kRankImbalanceRuleId;
  return kind == WaitingCause::Kind::kPoorScaling ? kPoorScalingRuleId : kOpenMpWaitRuleId;
}

MaybeFinding RankImbalance(const Evidence& evidence, const RequestPlan& plan) {
  if (!plan.waiting || plan.waiting->kind != WaitingCause::Kind::kUnevenRanks) return std::nullopt;
  return Finding{.text = DescribeUnevenRanks(evidence.run, plan.waiting->ranks),
                 .saving = evidence.mutual_waiting()};
}

MaybeFinding PoorScaling(const Evidence& evidence, const RequestPlan& plan) {
  if (!plan.waiting || plan.waiting->kind != WaitingCause::Kind::kPoorScaling) return std::nullopt;
  const RankBalance& ranks = plan.waiting->ranks;
  return SuggestFewerCpus(
      evidence, plan,
      absl::StrFormat("The ranks spent %.0f%% of their time in MPI, and even the busiest spent "
                      "%.0f%%, so the job scales poorly.",
                      100 * ranks.mean_in_mpi, 100 * ranks.culprit_in_mpi),
      "More ranks would gain little. Let the ranks do more work between messages, for example on "
      "a larger problem.");
}

MaybeFinding OpenMpWait(const Evidence& evidence, const RequestPlan& plan) {
  if (!plan.waiting || plan.waiting->kind != WaitingCause::Kind::kOpenMp) return std::nullopt;
  return SuggestFewerCpus(
      evidence, plan,
      absl::StrFormat("The job's OpenMP threads spent %.0f%% of the CPU time waiting for work or "
                      "for each other.",
                      100 * evidence.profile.openmp_wait),
      "More threads would gain little. Look for serial steps, and for parallel loops that are "
      "short or uneven.");
}

const char* WhereItWaited(const CpuProfile& profile) {
  if (profile.openmp_wait < profile.mpi / 10) return "MPI";
  return profile.mpi < profile.openmp_wait / 10 ? "OpenMP" : "MPI and OpenMP";
}

}  // namespace jobtop
