// Which parts belong to which attempt of a job.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

inline constexpr double kMaxClockSkewSeconds = 60;

// A part, and the name under which its node was asked.
struct NodePart {
  const std::string* node = nullptr;
  const v1::PartView* view = nullptr;

  const v1::Part& part() const { return view->part(); }
};

using Parts = std::vector<NodePart>;

struct PartSpan {
  double start = INFINITY;
  double end = -INFINITY;
  bool open = false;
  bool whole = false;  // It is known to last as long as the attempt.

  void Add(const v1::Part& part);
};

PartSpan SpanOf(const Parts& parts);

// Each takes a part that has the job's id.
bool IsOwnedAsIn(const v1::Facts& facts, const v1::Part& part);
bool EndedBefore(const v1::Facts& facts, const v1::Part& part);
bool BelongsTo(const v1::Facts& facts, const v1::Part& part);

// A scheduler can run a job again between two queries, and its facts then seem to cover both
// attempts. If `parts`, which belong to `facts`, show a second run of the script, this makes the
// facts those of the latest attempt and returns true.
bool AdvanceToLatestAttempt(const Parts& parts, v1::Facts& facts);

// `parts` have one job id, and are in order of start.
std::vector<Parts> GroupIntoAttempts(const Parts& parts);

}  // namespace jobtop
