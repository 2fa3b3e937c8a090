#include "model/advice/recommend.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/recommend_text.h"
#include "model/advice/run_standing.h"

namespace jobtop {
namespace {

constexpr const char* kRecommendationId = "fit-all";

void Cover(const Ask& other, Ask& ask) {
  ask.nodes = std::max(ask.nodes, other.nodes);
  ask.cpus_per_node = std::max(ask.cpus_per_node, other.cpus_per_node);
  ask.whole_nodes |= other.whole_nodes;
  ask.memory_bytes = std::max(ask.memory_bytes, other.memory_bytes);
  ask.java_heap_bytes = std::max(ask.java_heap_bytes, other.java_heap_bytes);
  ask.seconds = std::max(ask.seconds, other.seconds);
}

const char* OmissionName(Omission omission) {
  switch (omission) {
    case Omission::kOutgrown:
      return "killed_at_lower_limit";
    case Omission::kFailedEarly:
      return "failed_early";
    case Omission::kEndingUnknown:
      return "ending_unknown";
    case Omission::kEndUnseen:
      return "end_unseen";
    case Omission::kComponent:
      break;
  }
  return "heterogeneous";
}

std::vector<LeftOutRuns> ListLeftOut(const std::vector<RunStanding>& standings) {
  std::map<Omission, std::vector<std::string>> ids;
  for (const RunStanding& each : standings) {
    if (each.omission) ids[*each.omission].push_back(each.run->facts().display_id());
  }
  std::vector<LeftOutRuns> groups;
  groups.reserve(ids.size());
  for (auto& [omission, job_ids] : ids)
    groups.push_back({.reason = OmissionName(omission), .job_ids = std::move(job_ids)});
  return groups;
}

// The -Xmx that goes with `ask`, or 0 if no run's Java gets less memory than it had.
double JavaHeapForAll(const std::vector<RunStanding>& standings, const Ask& ask) {
  bool is_needed = false;
  double bytes = ask.java_heap_bytes;
  for (const RunStanding& each : standings) {
    const Needs& needs = each.needs;
    const double held = needs.held.memory_bytes;
    is_needed |= needs.ask.java_heap_bytes > 0 && ask.memory_bytes > 0 &&
                 (held <= 0 || ask.memory_bytes < held);
    // A run that keeps its limit also keeps the quarter of it that Java takes by itself.
    if (!each.omission && needs.least_memory_bytes >= held)
      bytes = std::max(bytes, needs.ask.memory_bytes / 4);
  }
  return is_needed ? bytes : 0;
}

// The needs of all the runs together, beside what `form` held.
Needs CoverAll(const std::vector<RunStanding>& standings, const RunStanding& form, bool some_wait) {
  Needs all = form.needs;
  for (const RunStanding& each : standings) {
    Cover(each.needs.ask, all.ask);
    if (!each.omission && (some_wait || each.doubt)) Cover(each.needs.held, all.ask);
    all.least_memory_bytes = std::max(all.least_memory_bytes, each.needs.least_memory_bytes);
  }
  all.idle_nodes = std::min<uint32_t>(all.idle_nodes, Excess(all.held.nodes, all.ask.nodes));
  all.ask.java_heap_bytes = JavaHeapForAll(standings, all.ask);
  return all;
}

// Empty if one request, in the queue of `form`, is known to fit all the runs.
std::string WhyNoRequest(const std::vector<RunStanding>& standings, const v1::Facts& form,
                         const Ask& ask) {
  const v1::QueueLimits& limits = form.limits();
  const auto exceeds = [](double value, double limit) { return limit > 0 && value > limit; };
  const bool is_too_large =
      exceeds(ask.seconds, limits.max_seconds()) ||
      exceeds(ask.memory_bytes, static_cast<double>(limits.max_memory_per_node_bytes()));
  for (const RunStanding& each : standings) {
    const v1::Facts& facts = each.run->facts();
    if (each.has_unknown_memory || each.has_unknown_time) {
      const char* what = each.has_unknown_memory ? "memory" : "time";
      return absl::StrCat("no ", what, " limit is known for job ", facts.display_id(),
                          ", and we cannot tell how much ", what, " it needs.");
    }
  }
  const auto is_elsewhere = [&form](const RunStanding& each) {
    return !each.omission && each.run->facts().queue() != form.queue();
  };
  if (!is_too_large || std::ranges::none_of(standings, is_elsewhere)) return "";
  return absl::StrCat(
      "the jobs ran in different queues, and a request that fits them all is too "
      "large for the queue of the longest, ",
      form.queue(), ".");
}

// What differs between the new request and that of any run, in the form that `evidence` has.
v1::Change ChangeFor(const std::vector<RunStanding>& standings, const Evidence& evidence,
                     const Needs& all) {
  const auto any_held = [&standings](auto holds) {
    return std::ranges::any_of(standings, [&holds](const RunStanding& each) {
      return each.omission != Omission::kComponent && holds(each.needs.held);
    });
  };
  const Ask& ask = all.ask;
  v1::Change change;
  const bool reshapes = any_held([&ask](const Ask& held) { return !held.HasShapeOf(ask); });
  if (reshapes) AddShape(evidence, all, change);
  if (!ask.whole_nodes && any_held([](const Ask& held) { return held.whole_nodes; }))
    change.mutable_shape()->set_share_nodes(true);
  if (ask.memory_bytes > 0 && (reshapes || any_held([&ask](const Ask& held) {
                                 return held.memory_bytes != ask.memory_bytes;
                               })))
    AddMemory(evidence, all, change);
  if (ask.seconds > 0 && any_held([&ask](const Ask& held) { return held.seconds != ask.seconds; }))
    change.set_time_limit_seconds(ask.seconds);
  if (ask.java_heap_bytes > 0) change.set_java_heap_bytes(WholeNumber(ask.java_heap_bytes));
  return change;
}

bool AsksByGuess(const RunStanding& standing) {
  const Needs& needs = standing.needs;
  return standing.worked != nullptr ||
         (standing.doubt == Doubt::kOutOfMemory &&
          needs.ask.memory_bytes > needs.held.memory_bytes) ||
         (standing.doubt == Doubt::kOutOfTime && needs.ask.seconds > needs.held.seconds);
}

}  // namespace

size_t Recommendation::CountLeftOut() const {
  size_t count = 0;
  for (const LeftOutRuns& group : left_out) count += group.job_ids.size();
  return count;
}

Recommendation Recommend(const std::vector<const v1::Run*>& runs, RecommendOptions options,
                         const Config& config, const SchedulerTraits& scheduler) {
  const v1::Run& longest = **std::ranges::max_element(runs, {}, &v1::Run::wall_seconds);
  // A task that had little to do must not keep the others from shrinking.
  AdviceSettings settings{config.AdviceFor(longest.facts().queue()), scheduler};
  if (longest.wall_seconds() >= settings.min_wall_seconds) settings.min_wall_seconds = 0;

  const std::vector<RunStanding> standings =
      FindStandings(runs, options.skip_early_failures, settings);
  const RunStanding& form = *std::ranges::max_element(standings, {}, [](const RunStanding& each) {
    return std::pair(!each.omission, each.run->wall_seconds());
  });
  if (form.omission)
    return NoRecommendation("the parts of a heterogeneous job are meant to differ.");
  const Needs all = CoverAll(standings, form, options.some_wait);
  if (const std::string why = WhyNoRequest(standings, form.run->facts(), all.ask); !why.empty())
    return NoRecommendation(why);

  Recommendation result{.ask = all.ask,
                        .is_guess = std::ranges::any_of(standings, AsksByGuess),
                        .left_out = ListLeftOut(standings),
                        .form = &form.run->facts()};
  result.advice.set_id(kRecommendationId);
  *result.advice.mutable_change() = ChangeFor(standings, Evidence(*form.run, settings), all);
  result.advice.set_text(DescribeRecommendation(result, standings, options.some_wait, settings));
  return result;
}

Recommendation NoRecommendation(const std::string& reason) {
  Recommendation result;
  result.advice.set_id(kRecommendationId);
  result.advice.set_text("No request is suggested, because " + reason);
  return result;
}

}  // namespace jobtop
