#include "model/advice/recommend_text.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/alternatives.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/memory_words.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

using PlannedRuns = std::vector<PlannedRun>;
using RunGroup = std::vector<const PlannedRun*>;

// The end of a sentence about one job, and of the same sentence about several.
struct Predicate {
  const char* one = "";
  const char* many = one;

  const char* For(const RunGroup& group) const { return group.size() == 1 ? one : many; }
};

Predicate PredicateOf(Doubt doubt) {
  switch (doubt) {
    case Doubt::kOutOfMemory:
      return {"ran out of memory"};
    case Doubt::kOutOfTime:
      return {"ran out of time"};
    case Doubt::kFailed:
      return {"failed"};
    case Doubt::kStopped:
      return {"was stopped before it finished", "were stopped before they finished"};
    case Doubt::kRunning:
      return {"is still running", "are still running"};
    case Doubt::kEndingUnknown:
      return {"ended with no record of its exit status",
              "ended with no record of their exit status"};
    case Doubt::kEndUnseen:
      return {"was not measured to the end", "were not measured to the end"};
    case Doubt::kUnmeasured:
      return {"has incomplete figures", "have incomplete figures"};
    case Doubt::kUnanswered:
      break;
  }
  return {"could not be looked up in the scheduler"};
}

Predicate PredicateOf(Omission omission) {
  switch (omission) {
    case Omission::kKilledAtLowerLimit:
      return {"was killed at a lower limit than the one suggested here",
              "were killed at lower limits than the ones suggested here"};
    case Omission::kFailedEarly:
      return {"failed or was stopped early, having used less than jobs that completed",
              "failed or were stopped early, having used less than jobs that completed"};
    case Omission::kEndingUnknown:
      return PredicateOf(Doubt::kEndingUnknown);
    case Omission::kEndUnseen:
      return PredicateOf(Doubt::kEndUnseen);
    case Omission::kComponent:
      break;
  }
  return {"is part of a heterogeneous job", "are parts of a heterogeneous job"};
}

const std::string& DisplayIdOf(const PlannedRun* planned) { return planned->run.display_id; }

// Returns "job 7", "2 of the 8 jobs" or "all 8 jobs".
std::string NameGroup(const RunGroup& group, size_t total) {
  if (group.size() == 1) return "job " + DisplayIdOf(group[0]);
  if (group.size() == total) return total == 2 ? "both jobs" : absl::StrCat("all ", total, " jobs");
  return absl::StrCat(group.size(), " of the ", total, " jobs");
}

std::string AsSentence(std::string clause) {
  clause[0] = absl::ascii_toupper(clause[0]);
  return clause + ".";
}

std::string DescribeRequest(const ResourceRequest& suggested) {
  std::string text = suggested.whole_nodes ? FormatCount(suggested.nodes, "whole node")
                                           : FormatCount(suggested.cpus_per_node, "CPU");
  if (suggested.memory_bytes > 0) {
    absl::StrAppend(&text, suggested.whole_nodes ? " with " : " and ",
                    DirectiveSize(WholeNumber(suggested.memory_bytes)), " of memory",
                    suggested.whole_nodes && suggested.nodes > 1 ? " each" : "");
  }
  if (suggested.nodes > 1 && !suggested.whole_nodes)
    absl::StrAppend(&text, " on each of ", suggested.nodes, " nodes");
  return suggested.seconds > 0 ? absl::StrCat(text, ", for ", FormatClockTime(suggested.seconds))
                               : text;
}

// Says why runs that all completed get no new request.
std::string ExplainNoChange(const RunGroup& used, const ResourceRequest& suggested,
                            const Config::Advice& settings) {
  double cpus = 0;
  double bytes = 0;
  double seconds = 0;
  for (const PlannedRun* each : used) {
    cpus = std::max(cpus, each->busy_cpus);
    bytes = std::max(bytes, each->peak_bytes);
    seconds = std::max(seconds, each->run.wall_seconds);
  }
  if (seconds < settings.min_wall_seconds) {
    return absl::StrCat(used.size() == 1 ? "the job" : "every job", " ran for under ",
                        settings.min_wall_seconds, " s, which is too short to judge");
  }
  std::vector<std::string> figures = {
      absl::StrFormat("%.1f of %s", cpus, FormatCount(suggested.cpus_per_node, "CPU"))};
  if (suggested.memory_bytes > 0 && bytes > 0)
    figures.push_back(
        absl::StrCat(FormatSize(bytes), " of ", FormatSize(suggested.memory_bytes), " of memory"));
  if (suggested.seconds > 0)
    figures.push_back(
        absl::StrCat(FormatDuration(seconds), " of ", FormatClockTime(suggested.seconds)));
  return absl::StrCat(used.size() == 1 ? "the job used " : "the jobs used up to ",
                      JoinWithAnd(figures), suggested.nodes > 1 ? " on a node" : "",
                      ", and no smaller request would be both safe and worth making");
}

std::string DescribeOmissions(const PlannedRuns& planned_runs) {
  std::map<Omission, RunGroup> groups;
  size_t count = 0;
  for (const PlannedRun& each : planned_runs) {
    if (!each.omission) continue;
    groups[*each.omission].push_back(&each);
    ++count;
  }
  std::vector<std::string> clauses;
  for (const auto& [omission, group] : groups) {
    const std::string who =
        group.size() > 3 ? absl::StrCat(group.size(), " jobs")
        : group.size() == 1
            ? "job " + DisplayIdOf(group[0])
            : "jobs " + absl::StrJoin(group, ", ", [](std::string* out, auto* each) {
                *out += DisplayIdOf(each);
              });
    clauses.push_back(absl::StrCat(who, " ", PredicateOf(omission).For(group)));
  }
  return absl::StrCat("This leaves out ", count, " of the ", planned_runs.size(),
                      " jobs: ", absl::StrJoin(clauses, "; "), ".");
}

// Each remark is made once, about the first run to which it applies.
void AddRemarks(const RunGroup& used, const ResourceRequest& suggested,
                std::vector<std::string>& sentences) {
  const auto first = [&used](auto applies) {
    const auto found = std::ranges::find_if(used, applies);
    return found == used.end() ? nullptr : *found;
  };
  // An accounting record does not say which programs ran.
  if (first([&suggested](auto* each) {
        const double held = each->plan.held.memory_bytes;
        return each->run.from_accounting && suggested.memory_bytes > 0 &&
               (held <= 0 || suggested.memory_bytes < held);
      }) != nullptr) {
    sentences.emplace_back(
        "If Java is used, set -Xmx too, since Java sizes its heap from the limit.");
  }
  if (const PlannedRun* run =
          first([](auto* each) { return each->completed_with_more.has_value(); })) {
    sentences.push_back(absl::StrCat(
        "Job ", DisplayIdOf(run), " had only ", FormatSize(run->plan.held.memory_bytes),
        " of memory, less than job ", run->completed_with_more.value_or(""),
        " had when it completed. That may be why it failed, so this request has more."));
  }
  if (const PlannedRun* run = first([](auto* each) {
        const RequestPlan& plan = each->plan;
        return (each->doubt == Doubt::kOutOfTime && plan.suggested.seconds <= plan.held.seconds) ||
               (each->doubt == Doubt::kOutOfMemory &&
                plan.suggested.memory_bytes <= plan.held.memory_bytes);
      })) {
    sentences.push_back(absl::StrCat("No higher limit is suggested for job ", DisplayIdOf(run),
                                     ": 'jobtop summary ", DisplayIdOf(run), "' says why."));
  }
  if (const PlannedRun* run = first([](auto* each) {
        return each->plan.explained.idle_cpus && each->plan.held.cpus_per_node > 1;
      })) {
    sentences.push_back(absl::StrCat("Before you ask for fewer CPUs, read 'jobtop summary ",
                                     DisplayIdOf(run),
                                     "', which says why that job left some idle."));
  }
}

}  // namespace

std::string DescribeRecommendation(const Recommendation& recommendation,
                                   const PlannedRuns& planned_runs, bool some_wait,
                                   const Config::Advice& settings) {
  RunGroup used;
  std::map<Doubt, RunGroup> doubted;
  for (const PlannedRun& each : planned_runs) {
    if (each.omission) continue;
    used.push_back(&each);
    if (each.doubt) doubted[*each.doubt].push_back(&each);
  }
  std::vector<std::string> doubts;
  doubts.reserve(doubted.size() + 1);
  for (const auto& [doubt, group] : doubted)
    doubts.push_back(
        absl::StrCat(NameGroup(group, planned_runs.size()), " ", PredicateOf(doubt).For(group)));
  if (some_wait) doubts.emplace_back("some tasks have not started");

  const ResourceRequest suggested = recommendation.suggested.value_or(ResourceRequest());
  std::vector<std::string> sentences;
  if (recommendation.advice.change().ByteSizeLong() == 0) {
    sentences.push_back(absl::StrCat(
        "Keep the request as it is: ",
        doubts.empty() ? ExplainNoChange(used, suggested, settings)
                       : JoinWithAnd(doubts) + ", so no smaller request is known to be enough",
        "."));
  } else if (doubts.empty()) {
    sentences.push_back(absl::StrCat(used.size() == 1 ? "This request fits " : "One request fits ",
                                     NameGroup(used, planned_runs.size()), ": ",
                                     DescribeRequest(suggested), "."));
  } else {
    sentences.push_back(
        AsSentence(JoinWithAnd(doubts) + ", so we cannot tell what request would be enough"));
    sentences.push_back(
        recommendation.is_guess
            ? absl::StrCat("As a guess, try ", DescribeRequest(suggested), ".")
            : absl::StrCat("To be safe, ask for ", DescribeRequest(suggested), "."));
  }
  sentences.back() += JavaHeapSentence(recommendation.advice.change());
  AddRemarks(used, suggested, sentences);
  if (planned_runs.size() > 1 && !recommendation.left_out.empty())
    sentences.push_back(DescribeOmissions(planned_runs));
  return absl::StrJoin(sentences, " ");
}

}  // namespace jobtop
