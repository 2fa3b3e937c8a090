// Adds up figures that were measured separately. A figure stays unknown only if no addend knows it.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Adds a part to the total of earlier parts on the same node. Counters add up, and each level, such
// as the memory peak, keeps its maximum. If only some addends have the upper bound of the peak or
// the need, the total has none.
void AddOverTime(const v1::Usage& part, v1::Usage& total);

// Adds a node to the total of other nodes. Counters and levels both add up. The upper bound and the
// need are treated as in AddOverTime.
void AddOverNodes(const v1::Usage& node, v1::Usage& total);

// Each of these adds every field.
void AddActivity(const v1::Activity& activity, v1::Activity& total);
void AddMeters(const v1::Meters& meters, v1::Meters& total);
void AddSurvey(const v1::Survey& survey, v1::Survey& total);

// Keeps the least reliable source of each figure, every gap, and the longest interval.
void AddProvenance(const v1::Provenance& provenance, v1::Provenance& total);

// Lists the gap, unless it is listed already.
void AddGap(v1::Gap gap, v1::Provenance& provenance);
bool HasGap(const v1::Provenance& provenance, v1::Gap gap);

using Steps = google::protobuf::RepeatedPtrField<v1::Step>;

// Joins steps that have the same name. A step has ended once it has ended on every node.
void AddSteps(const Steps& steps, Steps& total);

}  // namespace jobtop
