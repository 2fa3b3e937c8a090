#include "model/advice/assess.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "model/advice/grade.h"
#include "model/advice/low_use.h"
#include "model/advice/memory_words.h"
#include "model/advice/rules.h"
#include "model/advice/waiting_rules.h"
#include "model/job_states.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using Findings = std::vector<std::pair<const char*, Finding>>;

void Drop(std::initializer_list<absl::string_view> ids, Findings& findings) {
  std::erase_if(findings,
                [ids](const auto& each) { return std::ranges::count(ids, each.first) > 0; });
}

bool HasAny(const Findings& findings, std::initializer_list<absl::string_view> ids) {
  return std::ranges::any_of(
      findings, [ids](const auto& each) { return std::ranges::count(ids, each.first) > 0; });
}

Findings FindBehaviour(const Evidence& evidence) {
  Findings findings;
  std::vector<BehaviourRule> rules(SymptomRules().begin(), SymptomRules().end());
  if (!evidence.nodes.empty() && evidence.is_long_enough()) {
    std::ranges::copy(BehaviourRules(), std::back_inserter(rules));
    std::ranges::copy(GpuRules(), std::back_inserter(rules));
    std::ranges::copy(LustreRules(), std::back_inserter(rules));
  }
  for (const BehaviourRule& rule : rules) {
    // If much work ran outside the job, or there is only an accounting record, the other rules
    // would judge the job by a fraction of its work, or by its totals alone.
    if ((HasMuchUntrackedWork(evidence.run) || evidence.run.from_accounting()) &&
        absl::string_view(rule.id) != "untracked-ranks")
      continue;
    MaybeFinding finding = evidence.IsEnabled(rule.id) ? rule.apply(evidence) : std::nullopt;
    if (finding) findings.emplace_back(rule.id, *std::move(finding));
  }
  // These rules would blame the job for what is only an effect of the cause that was found.
  if (HasAny(findings, {"stalled", "cpus-taken"}))
    Drop({"imbalance", "idle-tail", "empty-gpu", "low-gpu", "starved-gpu"}, findings);
  return findings;
}

// True if a finding already says what to do about the resource that the job left unused.
bool Addresses(const Findings& findings, Underused what) {
  if (what == Underused::kMemory)
    return HasAny(findings,
                  {"less-memory", "java-heap", "idle-nodes", "idle-session", "untracked-ranks"});
  if (what == Underused::kGpus)
    return HasAny(findings,
                  {"idle-gpu", "fewer-gpus", "starved-gpu", "empty-gpu", "low-gpu", "stalled"});
  return HasAny(findings, {"fewer-cpus", "idle-nodes", "imbalance", "idle-tail", "idle-session",
                           kRankImbalanceRuleId, kPoorScalingRuleId, kOpenMpWaitRuleId}) ||
         std::ranges::any_of(findings,
                             [](const auto& each) { return each.second.explains.idle_cpus; });
}

Explained ExplainedBy(const Findings& findings) {
  Explained explained;
  for (const auto& [id, finding] : findings) {
    explained.idle_cpus |= finding.explains.idle_cpus;
    explained.long_run |= finding.explains.long_run;
  }
  return explained;
}

// Makes a sentence of `text`, which starts in lower case. For a job that has not ended, the
// sentence starts with a condition.
std::string WithCondition(v1::JobState state, std::string text) {
  if (!HasEnded(state)) return "If it goes on like this, " + text;
  text[0] = absl::ascii_toupper(text[0]);
  return text;
}

}  // namespace

std::string PageUrlOf(const v1::Run& run, const Config& config) {
  if (config.web.url.empty() || run.from_accounting() || run.facts().scheduler() == "run")
    return "";
  return config.web.url + "?job=" +
         absl::StrReplaceAll(run.facts().display_id(), {{"+", "%2B"}, {"[", "%5B"}, {"]", "%5D"}});
}

v1::Assessment Assess(const v1::Run& run, const Config& config, const SchedulerTraits& scheduler) {
  const AdviceSettings settings{config.AdviceFor(run.facts().queue()), scheduler};
  const Evidence evidence(run, settings);
  Findings findings = FindBehaviour(evidence);
  const RequestPlan plan = PlanRequest(evidence, ExplainedBy(findings));
  for (const RequestRule& rule : RequestRules()) {
    MaybeFinding finding = evidence.IsEnabled(rule.id) ? rule.apply(evidence, plan) : std::nullopt;
    if (finding) findings.emplace_back(rule.id, *std::move(finding));
  }
  std::ranges::stable_sort(findings, std::greater(),
                           [](const auto& each) { return each.second.saving; });

  v1::Assessment assessment;
  assessment.set_help_url(evidence.settings.help_url);
  assessment.set_page_url(PageUrlOf(run, config));
  bool explained_java = false;
  GradeRemarks remarks;
  for (const auto& [id, finding] : findings) {
    v1::Advice& advice = *assessment.add_advice();
    advice.set_id(id);
    advice.set_text(finding.shrinks ? WithCondition(run.facts().state(), finding.text)
                                    : finding.text);
    // Several pieces of advice can need the line for Java, and the first explains it.
    if (!explained_java) advice.mutable_text()->append(JavaHeapSentence(finding.change));
    explained_java = explained_java || finding.change.has_java_heap_bytes();
    *advice.mutable_change() = finding.change;
    if (remarks.bad_practice.empty()) remarks.bad_practice = finding.bad_practice;
    if (remarks.why_no_grade.empty()) remarks.why_no_grade = finding.why_no_grade;
    remarks.could_ask_for_less |= finding.shrinks;
  }
  const std::optional<Underused> unused = GradeRun(evidence, remarks, assessment);
  if (unused && !Addresses(findings, *unused) && evidence.IsEnabled(kLowUseRuleId)) {
    v1::Advice& advice = *assessment.add_advice();
    advice.set_id(kLowUseRuleId);
    advice.set_text(ExplainLowUse(evidence, *unused));
  }
  return assessment;
}

Explained FindWhatIsExplained(const Evidence& evidence) {
  return ExplainedBy(FindBehaviour(evidence));
}

}  // namespace jobtop
