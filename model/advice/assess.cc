#include "model/advice/assess.h"

#include "absl/strings/ascii.h"
#include "model/advice/grade.h"
#include "model/advice/memory_words.h"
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
  bool explained_java = false;
  for (const auto& [id, finding] : findings) {
    v1::Advice& advice = *assessment.add_advice();
    advice.set_id(id);
    advice.set_text(finding.shrinks ? WithCondition(run.facts().state(), finding.text)
                                    : finding.text);
    // Several pieces of advice can need the line for Java, and the first explains it.
    if (!explained_java) advice.mutable_text()->append(JavaHeapSentence(finding.change));
    explained_java = explained_java || finding.change.has_java_heap_bytes();
    *advice.mutable_change() = finding.change;
    if (bad_practice.empty()) bad_practice = finding.bad_practice;
  }
  GradeRun(evidence, bad_practice, assessment);
  return assessment;
}

Excuses FindExcuses(const Evidence& evidence) { return ExcusesIn(FindBehaviour(evidence)); }

}  // namespace jobtop
