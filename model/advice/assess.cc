#include "model/advice/assess.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/advice/grade.h"
#include "model/advice/rules.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using Findings = std::vector<std::pair<const char*, Finding>>;

Findings FindBehaviour(const Evidence& evidence) {
  Findings findings;
  if (evidence.nodes.empty() || !evidence.is_long_enough()) return findings;
  std::vector<BehaviourRule> rules(BehaviourRules().begin(), BehaviourRules().end());
  std::ranges::copy(EquipmentRules(), std::back_inserter(rules));
  for (const BehaviourRule& rule : rules) {
    // The others would judge a job by a fraction of its work, or by its totals alone.
    if ((HasMuchUntrackedWork(evidence.run) || evidence.run.from_accounting()) &&
        absl::string_view(rule.id) != "untracked-ranks")
      continue;
    MaybeFinding finding = evidence.Allows(rule.id) ? rule.apply(evidence) : std::nullopt;
    if (finding) findings.emplace_back(rule.id, *std::move(finding));
  }
  return findings;
}

Excuses ExcusesIn(const Findings& findings) {
  Excuses excuses;
  for (const auto& [id, finding] : findings) {
    excuses.for_cpus |= finding.excuses.for_cpus;
    excuses.for_time |= finding.excuses.for_time;
  }
  return excuses;
}

// `text` starts in lower case.
std::string WithCondition(v1::JobState state, std::string text) {
  if (state < v1::JOB_STATE_ENDED) return "If it goes on like this, " + text;
  text[0] = absl::ascii_toupper(text[0]);
  return text;
}

void Cover(const Ask& other, Ask& ask) {
  ask.nodes = std::max(ask.nodes, other.nodes);
  ask.cpus_per_node = std::max(ask.cpus_per_node, other.cpus_per_node);
  ask.whole_nodes |= other.whole_nodes;
  ask.memory_bytes = std::max(ask.memory_bytes, other.memory_bytes);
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

v1::Assessment Assess(const v1::Run& run, const Config& config) {
  const Evidence evidence(run, config.AdviceFor(run.facts().queue()));
  Findings findings = FindBehaviour(evidence);
  const Needs needs = FindNeeds(evidence, ExcusesIn(findings));
  for (const RequestRule& rule : RequestRules()) {
    MaybeFinding finding = evidence.Allows(rule.id) ? rule.apply(evidence, needs) : std::nullopt;
    if (finding) findings.emplace_back(rule.id, *std::move(finding));
  }
  std::ranges::stable_sort(findings, std::greater(),
                           [](const auto& each) { return each.second.saving; });

  v1::Assessment assessment;
  assessment.set_help_url(evidence.settings.help_url);
  std::string bad_practice;
  for (const auto& [id, finding] : findings) {
    v1::Advice& advice = *assessment.add_advice();
    advice.set_id(id);
    advice.set_text(finding.shrinks ? WithCondition(run.facts().state(), finding.text)
                                    : finding.text);
    *advice.mutable_change() = finding.change;
    if (bad_practice.empty()) bad_practice = finding.bad_practice;
  }
  GradeRun(evidence, bad_practice, assessment);
  return assessment;
}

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
    const Excuses excuses = ExcusesIn(FindBehaviour(evidence));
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
