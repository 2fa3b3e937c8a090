// Joins what several sources say about the attempts of a job. Each source knows something else:
// - The controller has the request and the current state.
// - The job's first node keeps those after the controller has forgotten them.
// - Accounting has how every job ended.
// - The job's environment has some of the request, even if no scheduler was asked.
#pragma once

#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// True if `a` and `b` describe the same attempt of the same job. Both must have a start time.
bool IsSameAttempt(const v1::Facts& a, const v1::Facts& b);

// Copies the names and paths that `facts` lack and `other` has. Both must describe the same job.
void FillNames(const v1::Facts& other, v1::Facts& facts);

// Copies into `facts` what they lack and `other` has. Both must describe the same attempt.
void FillFacts(const v1::Facts& other, v1::Facts& facts);

// Copies the job's name and request from its environment into `facts`, where `facts` lack them.
void FillFactsFromClaims(const v1::Claims& claims, v1::Facts& facts);

// Returns one entry for each attempt that has started. Where two entries describe one attempt, the
// earlier in the list prevails and the later fills its gaps.
std::vector<v1::Facts> MergeFacts(std::vector<v1::Facts> best_first);

// Turns accounting records into attempts. The records of a job that was resized are joined, and the
// restarts of a job that was requeued are counted. Each job's records must be in order of time.
std::vector<v1::Facts> AttemptsInRecords(std::vector<v1::Facts> records);

}  // namespace jobtop
