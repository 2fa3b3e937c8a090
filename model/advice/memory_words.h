// The sentences that explain a suggested amount of memory.
#pragma once

#include <string>

#include "jobtop/v1/part.pb.h"
#include "model/advice/rules.h"

namespace jobtop {

// Says what the need includes besides the peak, such as "400 MiB of files that it kept going back
// to". The result is empty unless the need is well above the peak.
std::string NeedBeyondPeak(const v1::Usage& usage);

// Returns the reason for an amount of memory, such as "The job used at most 1.20 GiB of its 16G."
std::string ReasonForAmount(const Evidence& evidence, const RequestPlan& plan);

// Returns the sentence that goes with a change of Java's heap, with a space before it, or "".
std::string JavaHeapSentence(const v1::Change& change);

}  // namespace jobtop
