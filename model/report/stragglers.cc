#include "model/report/stragglers.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "model/process_folds.h"
#include "model/process_query.h"
#include "model/rank_work.h"

namespace jobtop {
namespace {

// A rank's waiting_percent does not say whether it waits for another rank, or for its own threads
// or GPU. The job's figures do.
bool NowWaitsInMpi(const v1::Activity& now) {
  return now.mpi_percent() >= 0.05 * now.cpu_percent() &&
         now.mpi_percent() > now.gpu_wait_percent();
}

// Returns the balance of the run's ranks, if they have so far waited for one of them.
std::optional<RankBalance> LastingImbalance(const v1::Run& run) {
  std::optional<RankBalance> balance = RankBalanceOf(run);
  if (!balance || (balance->cause != RankBalance::Cause::kUnevenWork &&
                   balance->cause != RankBalance::Cause::kSleepingRank))
    return std::nullopt;
  return balance;
}

// Returns the share of their CPU time that the fold's other members now spend waiting.
double WaitingOfOthers(const v1::Process& member, const v1::ProcessFold& fold) {
  const double waiting = fold.waiting_percent().total() - member.waiting_percent();
  const double busy =
      fold.waiting_percent().total() + fold.working_percent().total() - member.cpu_percent();
  const double others = fold.waiting_percent().count() - 1.0;
  // Ranks that hardly run are not spinning.
  return others >= 1 && busy >= 10 * others ? std::min(waiting / busy, 1.0) : 0;
}

LiveWarning StragglerWarning(const v1::Run& run, uint32_t rank, const std::string& node,
                             double others_waiting) {
  const std::string name = absl::StrCat("rank ", rank, run.nodes_size() > 1 ? " on " + node : "");
  return {.id = "straggler",
          .text = "ranks wait for " + name,
          .explanation = absl::StrFormat(
              "The other ranks spend about %.0f%% of their CPU time waiting, and %s does not. A "
              "rank that waits in MPI keeps its CPU busy, but gets nothing done. If this goes on, "
              "that rank has more work than the others, runs a step alone, or is held up by files "
              "or a slow node.",
              100 * others_waiting, name)};
}

// Folds the rows of ranks, for a view that has asked the nodes for rows and not for folds.
std::map<std::string, MergedFold> FoldRowsOfRanks(const std::vector<JobProcess>& rows) {
  std::map<std::string, MergedFold> folds;
  for (const JobProcess& row : rows) {
    if (!row.process.has_rank()) continue;
    MergedFold& fold = folds[FoldKey(row.process)];
    AddToFold(row.process, fold.totals);
    if (fold.members.empty() || IsSlower(row.process, fold.members[0].process))
      fold.members = {row};
  }
  return folds;
}

std::optional<LiveWarning> StragglerOfFold(const MergedFold& fold, const v1::Run& run) {
  for (const JobProcess& member : fold.members) {
    if (HoldsUpOthers(member.process, fold.totals, run))
      return StragglerWarning(run, member.process.rank().number(), member.node,
                              WaitingOfOthers(member.process, fold.totals));
  }
  return std::nullopt;
}

// The rows of a screen can leave out the straggler, which the job's totals then have to name.
std::optional<LiveWarning> StragglerBeyondRows(const JobReport& report, const v1::Run& run) {
  const std::optional<RankBalance> balance = LastingImbalance(run);
  const v1::Activity& now = run.activity();
  if (!balance || !(now.mpi_percent() > 0.25 * now.cpu_percent())) return std::nullopt;
  const bool is_shown = std::ranges::any_of(report.processes, [&balance](const JobProcess& row) {
    return row.process.has_rank() && row.process.rank().group() == balance->group->group() &&
           row.process.rank().number() == balance->culprit->number();
  });
  if (is_shown) return std::nullopt;
  return StragglerWarning(run, balance->culprit->number(), balance->culprit->node(),
                          balance->others_in_mpi);
}

}  // namespace

bool HoldsUpOthers(const v1::Process& member, const v1::ProcessFold& fold, const v1::Run& run) {
  if (!member.has_rank() || !member.has_waiting_percent() || !NowWaitsInMpi(run.activity()))
    return false;
  const double others = WaitingOfOthers(member, fold);
  const double mean_cpu_percent = fold.cpu_percent().total() / fold.cpu_percent().count();
  if (others < 0.4 || member.waiting_percent() > others / 4 * mean_cpu_percent) return false;
  // A rank's figure rests on few samples. Unless the others wait nearly all the time, one rank
  // among many seems not to wait by chance, so the job's totals have to agree.
  return others >= 0.9 || LastingImbalance(run).has_value();
}

std::optional<LiveWarning> FindStraggler(const LiveSnapshot& snapshot) {
  const v1::Run& run = snapshot.report.runs.front().run;
  if (!NowWaitsInMpi(run.activity())) return std::nullopt;
  for (const MergedFold& fold : snapshot.folds) {
    if (std::optional<LiveWarning> warning = StragglerOfFold(fold, run)) return warning;
  }
  const auto is_of_ranks = [](const MergedFold& fold) {
    return fold.members[0].process.has_rank();
  };
  if (std::ranges::any_of(snapshot.folds, is_of_ranks)) return std::nullopt;
  for (const auto& [key, fold] : FoldRowsOfRanks(snapshot.report.processes)) {
    if (std::optional<LiveWarning> warning = StragglerOfFold(fold, run)) return warning;
  }
  return StragglerBeyondRows(snapshot.report, run);
}

}  // namespace jobtop
