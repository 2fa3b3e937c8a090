// Says why a job needs more memory than it used.
#pragma once

#include <string>

#include "jobtop/v1/part.pb.h"
#include "model/advice/rules.h"

namespace jobtop {

// What the need has besides the peak, such as "400 MiB of files that it kept going back to". Empty
// unless the need is well above the peak.
std::string NeedBeyondPeak(const v1::Usage& usage);

// The reason for an amount of memory, such as "The job used at most 1.20 GiB of its 16G."
std::string ReasonForAmount(const Evidence& evidence, const Needs& needs);

// The sentence that goes with a change of Java's heap, with a space before it, or "".
std::string JavaHeapSentence(const v1::Change& change);

}  // namespace jobtop
