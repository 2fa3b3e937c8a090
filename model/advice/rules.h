// The rules of advice. A rule is a function that returns a finding or nothing, and one row in a
// table. docs/summary.md says when each rule applies, and docs/recipes/rule.md how to add one.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"
#include "model/advice/request_plan.h"

namespace jobtop {

// What one rule found in one run.
struct Finding {
  // The advice for the user. If `shrinks` is set, the text starts in lower case, so that a
  // condition can come before it.
  std::string text;
  // What to ask for next time, if the rule can say.
  v1::Change change;
  // Orders the advice, the highest first. It is roughly the share of the job's cost that the advice
  // would save, and above 1 for what kills a job.
  double saving = 0;
  // True if the advice is to ask for less, which is provisional while the job runs.
  bool shrinks = false;
  // The symptoms of which this finding is the cause.
  Explained explains;
  // If not empty, a clause to follow "because", and the grade is one letter lower.
  std::string bad_practice;
  // If not empty, a clause to follow "because", and the run gets no grade.
  std::string why_no_grade;
};
using MaybeFinding = std::optional<Finding>;

// A rule about what a job did. These rules run before the new request is planned.
struct BehaviourRule {
  const char* id;
  MaybeFinding (*apply)(const Evidence&);
};

// These rules are applied only to runs that are long enough, and whose nodes were all measured.
std::span<const BehaviourRule> BehaviourRules();
std::span<const BehaviourRule> GpuRules();
std::span<const BehaviourRule> LustreRules();

// These rules are also applied to short and partial runs, so each checks that it has enough
// evidence.
std::span<const BehaviourRule> SymptomRules();

// A rule about what a job should ask for. It puts one part of the plan into words.
struct RequestRule {
  const char* id;
  MaybeFinding (*apply)(const Evidence&, const RequestPlan&);
};
std::span<const RequestRule> RequestRules();

}  // namespace jobtop
