// Says in words how a job ended. The results are not escaped for a terminal.
#pragma once

#include <string>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A few words for a heading, such as "completed", "killed by signal 11 (segmentation fault)" or
// "running, figures so far".
std::string Outcome(const v1::Run& run);

// The outcome by the scheduler's facts alone, which may not show a kill for lack of memory.
std::string Outcome(const v1::Facts& facts);

// Whether the job is over, and did not do all its work.
bool EndedBadly(const v1::Run& run);

// Sentences on what ended the job, and what that usually means. Empty if Outcome says it all.
std::string CauseOfEnding(const v1::Run& run);

// For a job that ran out of time, sentences on when it last wrote and last used a CPU. Empty for
// any other job, and where that was not measured.
std::string LastActivity(const v1::Run& run);

}  // namespace jobtop
