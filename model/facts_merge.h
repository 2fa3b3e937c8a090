// Joins what several sources say of the attempts of a job. Sources differ in what they know: the
// controller has the request and the current state, a job's first node keeps that after the
// controller has forgotten it, accounting has how every job ended, and the job's environment has
// some of the request even if nobody was asked.
#pragma once

#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Whether both describe one attempt of one job. Both must have started.
bool IsSameAttempt(const v1::Facts& a, const v1::Facts& b);

// Gives `facts` whatever they lack and `other`, of the same attempt, has.
void FillFacts(const v1::Facts& other, v1::Facts& facts);

// Gives `facts` the name and the request, if they lack them, from the job's environment.
void FillFactsFromClaims(const v1::Claims& claims, v1::Facts& facts);

// One entry for each attempt that has started. Of two entries for one attempt, the first prevails.
std::vector<v1::Facts> MergeFacts(std::vector<v1::Facts> best_first);

// Turns accounting's records into attempts: it joins the records of a job that was resized, and
// counts the restarts of one that was requeued. A job's records must be in order of time.
std::vector<v1::Facts> AttemptsInRecords(std::vector<v1::Facts> records);

}  // namespace jobtop
