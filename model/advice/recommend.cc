#include "model/advice/recommend.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/advice/assess.h"

namespace jobtop {
namespace {

void Cover(const Ask& other, Ask& ask) {
  ask.nodes = std::max(ask.nodes, other.nodes);
  ask.cpus_per_node = std::max(ask.cpus_per_node, other.cpus_per_node);
  ask.whole_nodes |= other.whole_nodes;
  ask.memory_bytes = std::max(ask.memory_bytes, other.memory_bytes);
  ask.java_heap_bytes = std::max(ask.java_heap_bytes, other.java_heap_bytes);
  ask.seconds = std::max(ask.seconds, other.seconds);
}

std::string DescribeAsk(const Ask& ask) {
  std::vector<std::string> parts = {ask.whole_nodes ? FormatCount(ask.nodes, "whole node")
                                                    : FormatCount(ask.cpus_per_node, "CPU")};
  if (ask.memory_bytes > 0) parts.push_back(FormatSize(ask.memory_bytes));
  std::string text = absl::StrJoin(parts, " and ");
  if (ask.nodes > 1)
    text += ask.whole_nodes ? " on each" : absl::StrCat(" on each of ", ask.nodes, " nodes");
  return ask.seconds > 0 ? absl::StrCat(text, ", for ", FormatClockTime(ask.seconds)) : text;
}

}  // namespace

Recommendation Recommend(const std::vector<const v1::Run*>& runs, bool some_wait,
                         const Config& config) {
  const v1::Run& longest = **std::ranges::max_element(runs, {}, &v1::Run::wall_seconds);
  // A task that had little to do must not keep the others from shrinking.
  Config::Advice settings = config.AdviceFor(longest.facts().queue());
  if (longest.wall_seconds() >= settings.min_wall_seconds) settings.min_wall_seconds = 0;

  Needs all;
  std::vector<Ask> held;
  size_t unsure = 0;
  const v1::Run* excused = nullptr;
  for (const v1::Run* run : runs) {
    const Evidence evidence(*run, settings);
    const Excuses excuses = FindExcuses(evidence);
    const Needs needs = FindNeeds(evidence, excuses);
    if (excuses.for_cpus) excused = run;
    const bool is_sure = evidence.ended_well() && !evidence.nodes.empty();
    Cover(needs.ask, all.ask);
    if (some_wait || !is_sure) Cover(needs.held, all.ask);
    all.least_memory_bytes = std::max(all.least_memory_bytes, needs.least_memory_bytes);
    held.push_back(needs.held);
    if (run == &longest) {
      all.held = needs.held;
      all.idle_nodes = needs.idle_nodes;
    }
    unsure += is_sure ? 0 : 1;
  }
  all.idle_nodes = std::min<uint32_t>(all.idle_nodes, Excess(all.held.nodes, all.ask.nodes));

  Recommendation result{.ask = all.ask, .form = &longest.facts()};
  const auto differs = [&held](auto is_same) { return !std::ranges::all_of(held, is_same); };
  const Evidence evidence(longest, settings);
  v1::Change& change = *result.advice.mutable_change();
  const bool reshapes = differs([&all](const Ask& each) { return each.HasShapeOf(all.ask); });
  if (reshapes) AddShape(evidence, all, change);
  if (!all.ask.whole_nodes && std::ranges::any_of(held, &Ask::whole_nodes))
    change.mutable_shape()->set_share_nodes(true);
  if (all.ask.memory_bytes > 0 && (reshapes || differs([&all](const Ask& each) {
                                     return each.memory_bytes == all.ask.memory_bytes;
                                   })))
    AddMemory(evidence, all, change);
  if (differs([&all](const Ask& each) { return each.seconds == all.ask.seconds; }))
    change.set_time_limit_seconds(all.ask.seconds);

  std::string text = change.ByteSizeLong() == 0
                         ? "Keep the request as it is."
                         : absl::StrCat("One request fits them all: ", DescribeAsk(all.ask), ".");
  if (unsure > 0 || some_wait) text += " Nothing shrinks until all have ended well.";
  if (excused != nullptr)
    absl::StrAppend(&text, " On CPUs, first see the summary of ", excused->facts().display_id(),
                    ".");
  result.advice.set_id("fit-all");
  result.advice.set_text(text);
  return result;
}

}  // namespace jobtop
