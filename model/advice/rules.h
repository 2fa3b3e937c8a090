// The rules of advice. docs/summary.md says when each speaks.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"
#include "model/advice/needs.h"

namespace jobtop {

struct Finding {
  std::string text;  // In lower case if it shrinks, so that a condition can lead it.
  v1::Change change;
  double saving = 0;  // Roughly, the share of the job's cost. Above 1 for what kills a job.
  bool shrinks = false;
  Excuses excuses;
  std::string bad_practice;  // A clause to follow "because", if it costs a letter.
  std::string why_no_grade;  // The same, if a grade would be unfair.
};
using MaybeFinding = std::optional<Finding>;

// What a job does. These see only complete runs that are long enough.
struct BehaviourRule {
  const char* id;
  MaybeFinding (*apply)(const Evidence&);
};
std::span<const BehaviourRule> BehaviourRules();
std::span<const BehaviourRule> EquipmentRules();
// These also see short and partial runs, and each checks that it has enough to go by.
std::span<const BehaviourRule> SymptomRules();

// What it should ask for. These put needs into words.
struct RequestRule {
  const char* id;
  MaybeFinding (*apply)(const Evidence&, const Needs&);
};
std::span<const RequestRule> RequestRules();

}  // namespace jobtop
