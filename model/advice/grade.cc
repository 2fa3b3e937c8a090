#include "model/advice/grade.h"

#include <array>
#include <cmath>

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "model/efficiency.h"
#include "model/equipment.h"
#include "model/timeline.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr std::array kLowestScores = {90, 80, 65, 50, 35, 20, 0};
constexpr size_t kLetterF = 5;
constexpr std::array kVerdicts = {"The job made full use of what it asked for.",
                                  "The job used nearly all that it asked for.",
                                  "The job used most of what it asked for.",
                                  "The job could make do with a good deal less.",
                                  "The job left over half of what it held unused.",
                                  "The job left most of what it held unused.",
                                  "The job used next to nothing of what it held."};

// The level that memory was at or above for a tenth of the run.
double SustainedMemory(const NodeUse& use, double wall_seconds) {
  std::vector<TimelinePoint> points = PointsOf(use.node->timeline(), v1::QUANTITY_MEMORY);
  if (points.empty()) return use.sure_peak_bytes;
  std::ranges::sort(points, std::greater(), &TimelinePoint::mean);
  double seconds = 0;
  for (const TimelinePoint& point : points) {
    seconds += point.seconds;
    if (seconds >= wall_seconds / 10) return point.mean;
  }
  return 0;
}

struct NodeScore {
  double score = 0;
  bool used_memory_most = false;
  bool held_memory_most = false;
};

NodeScore ScoreOf(const Evidence& evidence, const NodeUse& use) {
  const auto of_memory = [&use](double bytes) {
    return use.node_memory_bytes > 0 ? bytes / use.node_memory_bytes : 0;
  };
  const double used_cores = use.busy_cores() / use.node_cores;
  const double used_memory = of_memory(kMargin * (SustainedMemory(use, evidence.wall_seconds) +
                                                  std::max(use.need_bytes - use.peak_bytes, 0.0)));
  const double held_cores = evidence.has_whole_nodes() ? 1 : use.cores / use.node_cores;
  // A record may not say what memory was used.
  const bool is_judged = !evidence.run.from_accounting() || use.sure_peak_bytes > 0;
  const double held_memory = is_judged && use.memory_bytes > evidence.DefaultMemory(use.cpus)
                                 ? of_memory(use.memory_bytes)
                                 : 0;
  return {.score = std::min(
              100 * std::max(used_cores, used_memory) / std::max(held_cores, held_memory), 100.0),
          .used_memory_most = used_memory > used_cores,
          .held_memory_most = held_memory > held_cores};
}

std::string Explain(double score, bool used_memory, bool held_memory, bool whole_nodes) {
  const char* held = held_memory ? "memory" : "cores";
  if (whole_nodes)
    return absl::StrFormat("It used %.0f%% of the %s of its whole nodes", score,
                           used_memory ? "memory" : "cores");
  if (used_memory == held_memory)
    return absl::StrFormat("It used %.0f%% of the %s that it held", score, held);

  return absl::StrFormat(
      "As shares of the node, the %s that it used came to %.0f%% of the %s that it held",
      used_memory ? "memory" : "cores", score, held);
}

// Each gives the score and its reason.
std::pair<double, std::string> ScoreNodes(const Evidence& evidence) {
  double sum = 0;
  size_t used_memory_most = 0;
  size_t held_memory_most = 0;
  for (const NodeUse& use : evidence.nodes) {
    const NodeScore node = ScoreOf(evidence, use);
    sum += node.score;
    used_memory_most += node.used_memory_most ? 1 : 0;
    held_memory_most += node.held_memory_most ? 1 : 0;
  }
  const size_t count = evidence.nodes.size();
  const double score = std::round(sum / static_cast<double>(count));
  std::string reason = Explain(score, 2 * used_memory_most > count, 2 * held_memory_most > count,
                               evidence.has_whole_nodes());
  if (evidence.facts.limits().whole_nodes()) reason += ", which this queue always gives";
  return {score, reason};
}

std::pair<double, std::string> ScoreGpus(const std::vector<double>& shares) {
  const double score = std::round(100 * std::accumulate(shares.begin(), shares.end(), 0.0) /
                                  static_cast<double>(shares.size()));
  return {score, absl::StrFormat("It kept its %s %.0f%% busy", shares.size() == 1 ? "GPU" : "GPUs",
                                 score)};
}

// Empty if it can have a grade.
std::string WhyNoGrade(const Evidence& evidence) {
  const v1::JobState state = evidence.facts.state();
  if (!IsComplete(evidence.run)) return "its figures are partial";
  if (evidence.run.usage().oom_kills() > 0 || state == v1::JOB_STATE_OUT_OF_MEMORY)
    return "it ran out of memory";
  if (state == v1::JOB_STATE_COMPLETING) return "it is ending";
  if (state == v1::JOB_STATE_TIMEOUT) return "it ran out of time";
  if (state == v1::JOB_STATE_ENDED) return "it is not known whether it succeeded";
  if (!evidence.ended_well() && !evidence.is_running())
    return state <= v1::JOB_STATE_FAILED ? "it failed" : "it was stopped before its end";
  if (!evidence.run.unanswered().empty()) return "some of its facts could not be looked up";
  if (HasMuchUntrackedWork(evidence.run)) return "much of its work may have run outside it";
  if (!evidence.is_long_enough())
    return absl::StrCat("it ran for under ", evidence.settings.min_wall_seconds, " s");
  return evidence.nodes.empty() ? "what it held or used is not known" : "";
}

}  // namespace

void GradeRun(const Evidence& evidence, const std::string& bad_practice,
              v1::Assessment& assessment) {
  if (!evidence.settings.grades) return;
  if (const std::string why = WhyNoGrade(evidence); !why.empty()) {
    return assessment.set_reason(absl::StrCat("There is no grade, since ", why, "."));
  }
  const std::vector<double> gpus = GpuUtilizations(evidence.run);
  auto [score, reason] = gpus.empty() ? ScoreNodes(evidence) : ScoreGpus(gpus);
  size_t letter =
      std::ranges::find_if(kLowestScores, std::bind_front(std::greater_equal(), score)) -
      kLowestScores.begin();
  letter = std::min(letter, kLowestScores.size() - 1);
  assessment.set_verdict(kVerdicts[letter]);
  if (gpus.empty() && evidence.Sum(&NodeUse::busy_cpus) < 0.5 && letter < kLetterF) {
    letter = kLetterF;
    assessment.set_verdict("The job left its CPUs nearly idle.");
    reason = "It kept under half a core busy, which is F at best";
  }
  if (!bad_practice.empty() && letter + 1 < kLowestScores.size()) {
    ++letter;
    absl::StrAppend(&reason, "; ", bad_practice, " costs a letter");
  }
  assessment.set_grade(std::string(1, static_cast<char>('A' + letter)));
  assessment.set_score(score);
  assessment.set_reason(reason +
                        (evidence.run.from_accounting() ? ". This grade is an estimate." : "."));
}

}  // namespace jobtop
