// The words for a run's events, which the summary, the mails and JSON share. They are not escaped.
#pragma once

#include <string>

#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Whether the event holds now, in a job that is running.
bool IsOngoing(const v1::Event& event, const v1::Run& run);

// A few words to follow "Job 7" or "3 tasks", such as "ran out of memory".
std::string EventHeadline(const v1::Event& event, const v1::Run& run);

// Whole sentences that say what was seen, and when.
std::string EventText(const v1::Event& event, const v1::Run& run);

// Whole sentences that say what the job's owner can do.
std::string EventAdvice(const v1::Event& event, const v1::Run& run,
                        const SchedulerTraits& scheduler);

}  // namespace jobtop
