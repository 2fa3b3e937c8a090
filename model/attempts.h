// Decides which parts belong to which attempt of a job.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The most by which the clocks of a node and of the scheduler are assumed to differ.
inline constexpr double kMaxClockSkewSeconds = 60;

// A part, and the name under which its node was asked. Both point into a NodeAnswer.
struct NodePart {
  const std::string* node = nullptr;
  const v1::PartView* view = nullptr;

  const v1::Part& part() const { return view->part(); }
};

using NodeParts = std::vector<NodePart>;

// The period that some parts cover together.
struct PartSpan {
  double start = INFINITY;
  double end = -INFINITY;
  bool open = false;           // One of the parts has not ended.
  bool spans_attempt = false;  // One of the parts is known to last as long as the attempt.

  void Add(const v1::Part& part);
};

PartSpan SpanOf(const NodeParts& parts);

// These three functions compare a job's facts with a part that has the same job id.
// HasSameOwner is also true if either owner is unknown.
bool HasSameOwner(const v1::Facts& facts, const v1::Part& part);
// True if the part was over before the attempt that `facts` describe began.
bool EndedBefore(const v1::Facts& facts, const v1::Part& part);
// True if the part has the attempt's owner and falls within the attempt's time.
bool BelongsTo(const v1::Facts& facts, const v1::Part& part);

// Slurm keeps no record of an attempt that it has requeued, other than in accounting. If one of
// `jobs` was requeued while `script` ran, returns the facts of the attempt that this ended.
std::optional<v1::Facts> FindRequeuedAttempt(const std::vector<v1::Facts>& jobs,
                                             const v1::Part& script);

// A scheduler can run a job again between two queries, and its facts then seem to cover both
// attempts. If `parts`, which belong to `facts`, show that the script ran a second time, this
// function changes the facts to describe the latest attempt and returns true.
bool AdvanceToLatestAttempt(const NodeParts& parts, v1::Facts& facts);

// Groups parts into attempts by their times, owners and roles, for when no scheduler can be asked.
// `parts` must have one job id and be in order of start.
std::vector<NodeParts> GroupIntoAttempts(const NodeParts& parts);

}  // namespace jobtop
