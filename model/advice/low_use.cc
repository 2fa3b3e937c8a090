#include "model/advice/low_use.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "model/advice/waiting_rules.h"
#include "model/gpu_use.h"
#include "model/timeline_digest.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr const char* kRuleIsDisabled =
    "This cluster does not suggest smaller requests of this kind, so there is nothing to change.";

std::string ExplainUnusedCpus(const Evidence& evidence) {
  const double busy = evidence.Sum(&NodeUse::busy_cpus);
  const double cores = evidence.Sum(&NodeUse::cores);
  const double excess_waiting = evidence.mutual_waiting() - kAllowedWaiting;
  if (excess_waiting > 0 &&
      excess_waiting * evidence.core_efficiency() > 1 - evidence.core_efficiency())
    return absl::StrFormat(
        "The job spent about %.0f%% of its CPU time waiting in %s. Check that its work is spread "
        "evenly, and compare its run time with that of a run on fewer CPUs.",
        100 * evidence.mutual_waiting(), WhereItWaited(evidence.profile));
  if (evidence.facts.limits().whole_nodes())
    return "This queue gives only whole nodes, so asking for fewer CPUs would save nothing. Run "
           "several such tasks side by side in one job, or use a queue that shares nodes.";
  if (evidence.Max(&NodeUse::cores) <= 1 && !evidence.has_whole_nodes())
    return absl::StrFormat(
        "The job already asks for only one core%s, so there are no CPUs to cut. For %.0f%% of the "
        "time it was waiting, for example for files, the network or a sleep. It would finish "
        "sooner if it waited less.",
        evidence.nodes.size() > 1 ? " on each node" : "",
        100 * std::max(0.0, 1 - evidence.core_efficiency()));
  if (!evidence.IsEnabled("fewer-cpus")) return kRuleIsDisabled;
  if (!evidence.shares_known)
    return "The scheduler did not say how the job's CPUs were spread over its nodes, so no exact "
           "request can be suggested. Try a run with fewer CPUs, and compare the run times.";
  if (const double most = MostCpusBusyAtOnce(CpuLoadsOf(evidence.run.timeline()));
      most > 1.25 * busy && most > 0.6 * cores)
    return absl::StrFormat(
        "The job kept %.1f CPUs busy at times, but only %.1f on average, and fewer CPUs would slow "
        "down its busy parts. If its quiet parts are separate steps, run those as a smaller job.",
        most, busy);
  if (evidence.core_efficiency() >= evidence.settings.cpu_efficiency)
    return "Asking for fewer CPUs would save too little to be worth a slower run, so there is "
           "nothing to change.";
  return "No request with clearly fewer CPUs would fit the job's tasks, memory and time limit. To "
         "use the CPUs better, let the program run more threads or processes, if it can.";
}

std::string ExplainUnusedMemory(const Evidence& evidence) {
  const double held = evidence.Max(&NodeUse::memory_bytes);
  if (!evidence.IsEnabled("less-memory")) return kRuleIsDisabled;
  if (evidence.is_running())
    return "The job may still need the memory that it has not used so far. Once it has ended, its "
           "summary will say how much to ask for.";
  if (evidence.Max(&NodeUse::need_bytes) >= evidence.settings.memory_efficiency * held)
    return "The job needs most of its memory at its peak, so do not ask for less. If only one step "
           "needs that much, run that step as a job of its own.";
  return "No memory request is both safe for this job and small enough to be worth the change, so "
         "keep it as it is.";
}

}  // namespace

double MostCpusBusyAtOnce(const std::vector<CpuLoad>& loads) {
  double most = 0;
  for (const CpuLoad& load : loads) most = std::max(most, load.cpus);
  return most;
}

std::string ExplainLowUse(const Evidence& evidence, Underused what) {
  if (what == Underused::kGpus && GpuEfficiency(evidence.run) < kIdleGpuShare)
    return "The job ran next to nothing on its GPUs. If the program should use one, check that it "
           "was built with GPU support and told to use it.";
  if (what == Underused::kGpus)
    return "The job's GPUs were idle for part of the time, or only partly filled. Larger batches "
           "often help, and so does moving the steps that need no GPU to a job of their own.";
  if (HasUntrackedWork(evidence.run))
    return "Some of your work ran outside the job, so no smaller request is known to be safe.";
  return what == Underused::kMemory ? ExplainUnusedMemory(evidence) : ExplainUnusedCpus(evidence);
}

}  // namespace jobtop
