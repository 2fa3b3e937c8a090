// Joins the events that nodes have noticed into those of a whole run.
#pragma once

#include <string>

#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// The kind's name in the configuration and in JSON, such as "idle-gpus".
std::string EventName(v1::EventKind kind);

// Whether events of this kind are states that begin and end, and not things that happen once.
bool IsCondition(v1::EventKind kind);

// Sets the run's events. All its other figures must be complete. `parts` must be in order of start.
void AddEvents(const NodeParts& parts, v1::Run& run);

// Returns the run's event of this kind that lasts, or null.
const v1::Event* LastingEvent(const v1::Run& run, v1::EventKind kind);

// Whether some of the run's nodes are known to be without the job now.
bool HasVacantNodes(const v1::Run& run);

// Returns a time that rises whenever a part has something new for alerts, or 0 if it has nothing.
double NewsTimeOf(const v1::Part& part);

// Whether a closed part may have been killed for memory although its node counted no kill.
// Only its scheduler can tell.
bool MayHideKill(const v1::Part& part);

}  // namespace jobtop
