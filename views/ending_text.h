// How a job ended, in words. Results are not escaped.
#pragma once

#include <string>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A few words for a heading: "completed", "killed by signal 11 (segmentation fault)", "running,
// figures so far".
std::string Outcome(const v1::Run& run);

// The same by the scheduler's word alone, which may not tell of a kill for lack of memory.
std::string Outcome(const v1::Facts& facts);

// Whether the job is over, and did not do all its work.
bool EndedBadly(const v1::Run& run);

// Sentences on what ended the job, and what that usually means. Empty if Outcome says it all.
std::string CauseOfEnding(const v1::Run& run);

// For a job that ran out of time, sentences on when it last wrote and last used a CPU. Empty for
// any other job, and where that was not measured.
std::string LastActivity(const v1::Run& run);

}  // namespace jobtop
