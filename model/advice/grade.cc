#include "model/advice/grade.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "model/advice/waiting_rules.h"
#include "model/efficiency.h"
#include "model/ending.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/job_states.h"
#include "model/timeline_digest.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// The lowest score for each letter, from A to G. kVerdicts is in the same order.
constexpr std::array kLowestScores = {90, 80, 65, 50, 35, 20, 0};
constexpr size_t kLetterF = 5;
constexpr size_t kLetterB = 1;
constexpr std::array kVerdicts = {"The job made full use of what it asked for.",
                                  "The job used nearly all that it asked for.",
                                  "The job used most of what it asked for.",
                                  "The job left much of what it asked for unused.",
                                  "The job used under half of what it asked for.",
                                  "The job used little of what it asked for.",
                                  "The job used almost none of what it asked for."};

// The score of one node and the shares of that node behind it, or their means over the job's nodes.
struct NodeScore {
  double score = 0;
  double busy_cores = 0;
  double used_cores = 0;   // The busy cores, less the waiting that counts as idle.
  double used_memory = 0;  // kMargin is not included.
  double held_cores = 0;
  double held_memory = 0;  // 0 if the job held no more than the queue's default.

  bool used_memory_most() const { return kMargin * used_memory > used_cores; }
  bool held_memory_most() const { return held_memory > held_cores; }
};

struct Score {
  double points = 0;
  std::string reason;
  Underused basis = Underused::kCpus;
  bool is_estimate = false;
};

// Returns the share of the CPU time that counts as idle.
double ExcessWaiting(const Evidence& evidence) {
  return std::max(evidence.mutual_waiting() - kAllowedWaiting, 0.0);
}

NodeScore ScoreOf(const Evidence& evidence, const NodeUse& use) {
  const auto of_memory = [&use](double bytes) {
    return use.node_memory_bytes > 0 ? bytes / use.node_memory_bytes : 0;
  };
  const double busy_cores = use.busy_cores() / use.node_cores;
  const double used_cores = busy_cores * (1 - ExcessWaiting(evidence));
  // Where an accounting record leaves the peak in doubt, the job gets the benefit.
  const double peak = evidence.run.from_accounting() && use.peak_lower_bytes > 0
                          ? use.peak_upper_bytes
                          : use.peak_lower_bytes;
  const double used_memory =
      of_memory(SustainedMemoryOf(*use.node, evidence.wall_seconds).value_or(peak) +
                std::max(use.need_bytes - use.peak_upper_bytes, 0.0));
  const double held_cores = evidence.has_whole_nodes() ? 1 : use.cores / use.node_cores;
  // An accounting record may not say how much memory was used.
  const bool is_judged = !evidence.run.from_accounting() || use.peak_lower_bytes > 0;
  const double held_memory = is_judged && use.memory_bytes > evidence.DefaultMemory(use.cpus)
                                 ? of_memory(use.memory_bytes)
                                 : 0;
  return {.score = std::min(
              100 * std::max(used_cores, kMargin * used_memory) / std::max(held_cores, held_memory),
              100.0),
          .busy_cores = busy_cores,
          .used_cores = used_cores,
          .used_memory = used_memory,
          .held_cores = held_cores,
          .held_memory = held_memory};
}

std::string RoughPercent(double share) {
  return share < 0.005 ? "under 1%" : absl::StrFormat("%.0f%%", 100 * std::min(share, 1.0));
}

std::string Explain(const Evidence& evidence, const NodeScore& mean) {
  const char* node = evidence.nodes.size() > 1 ? "each node" : "the node";
  const std::string busy = RoughPercent(mean.busy_cores / mean.held_cores);
  if (evidence.has_whole_nodes()) {
    return absl::StrCat(
        evidence.facts.limits().whole_nodes() ? "This queue gives" : "It reserved",
        " whole nodes, and ", evidence.facts.limits().whole_nodes() ? "the job " : "",
        mean.used_memory_most() ? "used " + RoughPercent(mean.used_memory) + " of their memory."
                                : "kept " + busy + " of their cores busy.");
  }
  const std::string cores = "It kept " + busy + " of its cores busy.";
  if (!mean.held_memory_most())
    return kMargin * mean.used_memory > mean.used_cores + 0.1 * mean.held_cores
               ? absl::StrCat(cores, " It also used ", RoughPercent(mean.used_memory), " of ", node,
                              "'s memory, which counts in its favour.")
               : cores;
  const std::string used = RoughPercent(mean.used_memory / mean.held_memory);
  // An accounting record does not give the size of the nodes.
  return absl::StrCat(
      evidence.run.from_accounting()
          ? absl::StrCat(
                "It used ",
                PeakIsInDoubt(evidence.run.usage()) && !used.starts_with("under") ? "at most " : "",
                used, " of the memory that it reserved. ")
          : absl::StrCat("It reserved ", RoughPercent(mean.held_memory), " of ", node,
                         "'s memory, and for most of the run used ",
                         used.starts_with("under") ? "" : "at most ", used, " of that. "),
      cores);
}

// Returns sentences to follow those of Explain, or "" if waiting did not lower the score.
std::string ExplainWaiting(const Evidence& evidence, const NodeScore& mean) {
  if (std::max(mean.busy_cores - std::max(mean.used_cores, kMargin * mean.used_memory), 0.0) <
      0.005 * mean.held_cores)
    return "";
  return absl::StrCat(" But about ", RoughPercent(evidence.mutual_waiting()),
                      " of its CPU time went into waiting in ", WhereItWaited(evidence.profile),
                      ". Waiting beyond ", RoughPercent(kAllowedWaiting),
                      " counts as idle, so its cores count as ",
                      RoughPercent(mean.used_cores / mean.held_cores), " busy.");
}

Score ScoreNodes(const Evidence& evidence) {
  NodeScore mean;
  for (const NodeUse& use : evidence.nodes) {
    const NodeScore node = ScoreOf(evidence, use);
    for (const auto figure :
         {&NodeScore::score, &NodeScore::busy_cores, &NodeScore::used_cores,
          &NodeScore::used_memory, &NodeScore::held_cores, &NodeScore::held_memory})
      mean.*figure += node.*figure / static_cast<double>(evidence.nodes.size());
  }
  return {.points = std::round(mean.score),
          .reason = Explain(evidence, mean) + ExplainWaiting(evidence, mean),
          .basis = mean.held_memory_most() ? Underused::kMemory : Underused::kCpus};
}

Score ScoreGpus(const std::vector<GpuUse>& uses) {
  const GpuUse mean = MeanGpuUse(uses);
  const double points = std::round(100 * mean.used);
  const std::string gpus = absl::StrCat(mean.is_shared() ? "its share of " : "",
                                        uses.size() == 1 ? "its GPU" : "its GPUs");
  std::string reason = absl::StrCat("It used ", RoughPercent(mean.used), " of ", gpus);
  if (std::ranges::all_of(uses, &GpuUse::is_idle)) {
    reason = absl::StrCat("It left ", gpus, " idle.");
  } else if (mean.basis == GpuBasis::kSmActivity) {
    absl::StrAppend(&reason, ". A GPU is in full use while at least ",
                    RoughPercent(kFullSmActivity), " of its processors (SMs) have work.");
  } else if (mean.basis == GpuBasis::kPower) {
    reason += ", going by the power drawn, since SM activity could not be read.";
  } else {
    reason = absl::StrFormat(
        "It kept %s busy %.0f%% of the time. Whether its kernels filled a GPU is not known.", gpus,
        points);
  }
  return {.points = points,
          .reason = reason,
          .basis = Underused::kGpus,
          .is_estimate = mean.basis != GpuBasis::kSmActivity};
}

// Returns a clause to follow "because", or "" if the run can have a grade.
std::string WhyNoGrade(const Evidence& evidence) {
  const v1::JobState state = evidence.facts.state();
  if (!IsComplete(evidence.run)) return "only part of the job was measured";
  if (state == v1::JOB_STATE_TIMEOUT) return "the job ran out of time";
  if (HadOomKill(evidence.run)) return "the job ran out of memory";
  if (state == v1::JOB_STATE_COMPLETING) return "the job is still ending";
  if (state == v1::JOB_STATE_ENDED) return "it is not known whether the job succeeded";
  if (!evidence.ended_well() && !evidence.is_running())
    return WasStopped(state) ? "the job was stopped before its end" : "the job failed";
  if (!evidence.run.unanswered().empty()) return "some facts about the job could not be looked up";
  if (HasMuchUntrackedWork(evidence.run)) return "much of the work may have run outside the job";
  if (!evidence.run.has_wall_seconds()) return "it is not known how long the job ran";
  if (!evidence.is_long_enough())
    return absl::StrCat("the job ran for under ", evidence.settings.min_wall_seconds, " s");
  const std::vector<GpuUse> gpus = GpuUses(evidence.run);
  if (gpus.empty() && HasGpus(evidence.run))
    return "it is not known how much the job used its GPUs";
  if (!gpus.empty() && ScoreGpus(gpus).points < kLowestScores[kLetterB] &&
      HasGpuHardwareFault(evidence.run))
    return "a fault of its GPUs may have held the job back";
  return evidence.nodes.empty() ? "it is not known what the job reserved or used" : "";
}

const char* VerdictFor(size_t letter, const Evidence& evidence, const GradeRemarks& remarks) {
  if (letter > kLetterB) return kVerdicts[letter];
  if (std::ranges::any_of(evidence.nodes, &NodeUse::is_over_memory_limit))
    return "The job used more memory than it asked for.";
  // Only its memory can earn a job that waits this much a good score.
  if (!HasGpus(evidence.run) && ExcessWaiting(evidence) > 0.25)
    return "The job used its memory well, but its CPUs waited a lot.";
  // The score counts only the largest share of a node, so a high one can leave room for advice.
  return remarks.could_ask_for_less ? "The job used its resources well, but could ask for less."
                                    : kVerdicts[letter];
}

}  // namespace

std::optional<Underused> GradeRun(const Evidence& evidence, const GradeRemarks& remarks,
                                  v1::Assessment& assessment) {
  if (!evidence.settings.grades) return std::nullopt;
  std::string why = WhyNoGrade(evidence);
  if (why.empty()) why = remarks.why_no_grade;
  if (!why.empty()) {
    assessment.set_reason(absl::StrCat("There is no grade, because ", why, "."));
    return std::nullopt;
  }
  const std::vector<GpuUse> gpus = GpuUses(evidence.run);
  Score score = gpus.empty() ? ScoreNodes(evidence) : ScoreGpus(gpus);
  size_t letter =
      std::ranges::find_if(kLowestScores, std::bind_front(std::greater_equal(), score.points)) -
      kLowestScores.begin();
  letter = std::min(letter, kLowestScores.size() - 1);
  assessment.set_verdict(VerdictFor(letter, evidence, remarks));
  if (gpus.empty() && evidence.Sum(&NodeUse::busy_cpus) < 0.5 && letter < kLetterF) {
    letter = kLetterF;
    assessment.set_verdict("The job left its CPUs idle most of the time.");
    score.reason = "A job that keeps less than half a core busy gets F at best.";
    score.basis = Underused::kCpus;
  }
  const bool used_little = letter > kLetterB;
  if (!remarks.bad_practice.empty() && letter + 1 < kLowestScores.size()) {
    ++letter;
    absl::StrAppend(&score.reason, " The grade is one lower, because ", remarks.bad_practice, ".");
  }
  assessment.set_grade(std::string(1, static_cast<char>('A' + letter)));
  assessment.set_score(score.points);
  const bool has_only_schedulers_gpus = !gpus.empty() && evidence.run.equipment().gpus().empty();
  assessment.set_is_estimate(score.is_estimate || has_only_schedulers_gpus ||
                             evidence.run.from_accounting());
  assessment.set_reason(score.reason +
                        (assessment.is_estimate() ? " This grade is an estimate." : ""));
  return used_little ? std::optional(score.basis) : std::nullopt;
}

}  // namespace jobtop
