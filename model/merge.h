// Adding up what was measured apart. A figure stays unknown only if no addend knows it.
#pragma once

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// For stays on one node, one after the other: counters add up, and the highest peak stands.
void AddOverTime(const v1::Usage& stay, v1::Usage& total);

// For different nodes: counters and peaks both add up.
void AddOverNodes(const v1::Usage& node, v1::Usage& total);

void AddActivity(const v1::Activity& activity, v1::Activity& total);
void AddMeters(const v1::Meters& meters, v1::Meters& total);
void AddSurvey(const v1::Survey& survey, v1::Survey& total);

// Keeps the weakest source of each figure, every gap, and the longest interval.
void AddProvenance(const v1::Provenance& provenance, v1::Provenance& total);

void AddGap(v1::Gap gap, v1::Provenance& provenance);
bool HasGap(const v1::Provenance& provenance, v1::Gap gap);

using Steps = google::protobuf::RepeatedPtrField<v1::Step>;

// Joins steps of the same name. A step has ended once it has on every node.
void AddSteps(const Steps& steps, Steps& total);

}  // namespace jobtop
