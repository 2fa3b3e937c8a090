// What `jobtop summary --by name` prints: one recommendation for each kind of job.
#pragma once

#include <map>
#include <string>

#include "model/job_kinds.h"
#include "model/report/report.h"

namespace jobtop {

// Each report must have been assessed as one kind, so that it has a recommendation.
using KindReports = std::map<JobKind, JobReport>;

std::string KindsText(const KindReports& kinds);
std::string KindsCsv(const KindReports& kinds);
std::string KindsJson(const KindReports& kinds);

}  // namespace jobtop
