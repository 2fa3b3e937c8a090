#include "model/advice/recommend.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/planned_runs.h"
#include "model/advice/recommend_text.h"
#include "model/advice/request_change.h"
#include "model/advice/waiting_rules.h"

namespace jobtop {
namespace {

constexpr const char* kRecommendationId = "fit-all";

// Raises `suggested` until it is at least as large as `other` in every respect.
void Cover(const ResourceRequest& other, ResourceRequest& suggested) {
  suggested.nodes = std::max(suggested.nodes, other.nodes);
  suggested.cpus_per_node = std::max(suggested.cpus_per_node, other.cpus_per_node);
  suggested.whole_nodes |= other.whole_nodes;
  suggested.memory_bytes = std::max(suggested.memory_bytes, other.memory_bytes);
  suggested.java_heap_bytes = std::max(suggested.java_heap_bytes, other.java_heap_bytes);
  suggested.seconds = std::max(suggested.seconds, other.seconds);
}

const char* OmissionName(Omission omission) {
  switch (omission) {
    case Omission::kKilledAtLowerLimit:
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

std::vector<LeftOutRuns> ListLeftOut(const std::vector<PlannedRun>& planned_runs) {
  std::map<Omission, std::vector<std::string>> ids;
  for (const PlannedRun& each : planned_runs) {
    if (each.omission) ids[*each.omission].push_back(each.run.display_id);
  }
  std::vector<LeftOutRuns> groups;
  groups.reserve(ids.size());
  for (auto& [omission, job_ids] : ids)
    groups.push_back({.reason = OmissionName(omission), .job_ids = std::move(job_ids)});
  return groups;
}

// Returns the -Xmx that goes with `suggested`, or 0 if no run with Java gets less memory than it
// had.
double JavaHeapForAll(const std::vector<PlannedRun>& planned_runs,
                      const ResourceRequest& suggested) {
  bool is_needed = false;
  double bytes = suggested.java_heap_bytes;
  for (const PlannedRun& each : planned_runs) {
    const RequestPlan& plan = each.plan;
    const double held = plan.held.memory_bytes;
    is_needed |= plan.suggested.java_heap_bytes > 0 && suggested.memory_bytes > 0 &&
                 (held <= 0 || suggested.memory_bytes < held);
    // A run that keeps its limit also keeps the quarter of it that Java takes by default.
    if (!each.omission && plan.least_memory_bytes >= held)
      bytes = std::max(bytes, plan.suggested.memory_bytes / 4);
  }
  return is_needed ? bytes : 0;
}

// Returns a plan whose request fits all the runs, and whose `held` is that of `example`.
RequestPlan CoverAll(const std::vector<PlannedRun>& planned_runs, const PlannedRun& example,
                     bool some_wait) {
  RequestPlan all = example.plan;
  for (const PlannedRun& each : planned_runs) {
    Cover(each.plan.suggested, all.suggested);
    if (!each.omission && (some_wait || each.doubt)) Cover(each.plan.held, all.suggested);
    all.least_memory_bytes = std::max(all.least_memory_bytes, each.plan.least_memory_bytes);
  }
  all.idle_nodes = std::min<uint32_t>(all.idle_nodes, Excess(all.held.nodes, all.suggested.nodes));
  all.suggested.java_heap_bytes = JavaHeapForAll(planned_runs, all.suggested);
  return all;
}

// Returns why no request can be suggested, or "" if `suggested` is known to fit all the runs in the
// queue of `example`.
std::string WhyNoRequest(const std::vector<PlannedRun>& planned_runs, const v1::Facts& example,
                         const ResourceRequest& suggested) {
  const v1::QueueLimits& limits = example.limits();
  const auto exceeds = [](double value, double limit) { return limit > 0 && value > limit; };
  const bool is_too_large =
      exceeds(suggested.seconds, limits.max_seconds()) ||
      exceeds(suggested.memory_bytes, static_cast<double>(limits.max_memory_per_node_bytes()));
  for (const PlannedRun& each : planned_runs) {
    if (each.has_unknown_memory || each.has_unknown_time) {
      const char* what = each.has_unknown_memory ? "memory" : "time";
      return absl::StrCat("no ", what, " limit is known for job ", each.run.display_id,
                          ", and we cannot tell how much ", what, " it needs.");
    }
  }
  const auto is_elsewhere = [&example](const PlannedRun& each) {
    return !each.omission && each.run.queue != example.queue();
  };
  if (!is_too_large || std::ranges::none_of(planned_runs, is_elsewhere)) return "";
  return absl::StrCat(
      "the jobs ran in different queues, and a request that fits them all is too "
      "large for the queue of the longest, ",
      example.queue(), ".");
}

// Returns what differs between the new request and that of any run, in the form of the request in
// `evidence`.
v1::Change ChangeFor(const std::vector<PlannedRun>& planned_runs, const Evidence& evidence,
                     const RequestPlan& all) {
  const auto any_held = [&planned_runs](auto holds) {
    return std::ranges::any_of(planned_runs, [&holds](const PlannedRun& each) {
      return each.omission != Omission::kComponent && holds(each.plan.held);
    });
  };
  const ResourceRequest& suggested = all.suggested;
  v1::Change change;
  const bool reshapes =
      any_held([&suggested](const ResourceRequest& held) { return !held.HasShapeOf(suggested); });
  if (reshapes) AddShape(evidence, all, change);
  if (!suggested.whole_nodes &&
      any_held([](const ResourceRequest& held) { return held.whole_nodes; }))
    change.mutable_shape()->set_share_nodes(true);
  if (suggested.memory_bytes > 0 &&
      (reshapes || any_held([&suggested](const ResourceRequest& held) {
         return held.memory_bytes != suggested.memory_bytes;
       })))
    AddMemory(evidence, all, change);
  if (suggested.seconds > 0 && any_held([&suggested](const ResourceRequest& held) {
        return held.seconds != suggested.seconds;
      }))
    change.set_time_limit_seconds(suggested.seconds);
  if (suggested.java_heap_bytes > 0)
    change.set_java_heap_bytes(WholeNumber(suggested.java_heap_bytes));
  return change;
}

bool IsGuessed(const PlannedRun& planned) {
  const RequestPlan& plan = planned.plan;
  return planned.completed_with_more ||
         (planned.doubt == Doubt::kOutOfMemory &&
          plan.suggested.memory_bytes > plan.held.memory_bytes) ||
         (planned.doubt == Doubt::kOutOfTime && plan.suggested.seconds > plan.held.seconds);
}

}  // namespace

size_t Recommendation::CountLeftOut() const {
  size_t count = 0;
  for (const LeftOutRuns& group : left_out) count += group.job_ids.size();
  return count;
}

Recommendation Recommend(const RunReader& runs, RecommendOptions options, const Config& config,
                         const SchedulerTraits& scheduler) {
  std::shared_ptr<const v1::Run> longest = runs.at(0);
  for (size_t index = 1; index < runs.size; ++index) {
    std::shared_ptr<const v1::Run> run = runs.at(index);
    if (run->wall_seconds() > longest->wall_seconds()) longest = std::move(run);
  }
  // A task that was too short to judge must not keep the request for the others from shrinking.
  AdviceSettings settings{config.AdviceFor(longest->facts().queue()), scheduler};
  if (longest->wall_seconds() >= settings.min_wall_seconds) settings.min_wall_seconds = 0;
  // The request is for the jobs as they are, so it needs no room for a trial with fewer CPUs.
  for (const char* rule : {kPoorScalingRuleId, kOpenMpWaitRuleId})
    settings.disabled_rules.emplace_back(rule);

  const std::vector<PlannedRun> planned_runs =
      PlanRuns(runs, options.skip_early_failures, settings);
  const PlannedRun& example = *std::ranges::max_element(
      planned_runs, {},
      [](const PlannedRun& each) { return std::pair(!each.omission, each.run.wall_seconds); });
  if (example.omission)
    return NoRecommendation("the parts of a heterogeneous job are meant to differ.");
  const std::shared_ptr<const v1::Run> example_run = runs.at(example.run.index);
  const RequestPlan all = CoverAll(planned_runs, example, options.some_wait);
  if (const std::string why = WhyNoRequest(planned_runs, example_run->facts(), all.suggested);
      !why.empty())
    return NoRecommendation(why);

  Recommendation result{.suggested = all.suggested,
                        .is_guess = std::ranges::any_of(planned_runs, IsGuessed),
                        .left_out = ListLeftOut(planned_runs),
                        .example = example.run.index};
  result.advice.set_id(kRecommendationId);
  *result.advice.mutable_change() = ChangeFor(planned_runs, Evidence(*example_run, settings), all);
  result.advice.set_text(DescribeRecommendation(result, planned_runs, options.some_wait, settings));
  return result;
}

Recommendation NoRecommendation(const std::string& reason) {
  Recommendation result;
  result.advice.set_id(kRecommendationId);
  result.advice.set_text("No request is suggested, because " + reason);
  return result;
}

}  // namespace jobtop
