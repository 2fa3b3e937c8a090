// What `jobtop summary --by name` prints: one recommendation for each kind of job.
#pragma once

#include <vector>

#include "model/job_kinds.h"
#include "model/report/report.h"
#include "views/text_sink.h"

namespace jobtop {

// The jobs of one kind.
struct KindReport {
  JobKind kind;
  JobReport report;  // It must have been judged as one kind, so that it has a recommendation.
  AssessedRunReader runs;
};

struct ShownKinds {
  ListReader<KindReport> kinds;
  bool has_one_user = false;
  std::vector<v1::Shortfall> shortfalls;
};

void WriteKindsText(const ShownKinds& shown, const TextSink& out);
void WriteKindsCsv(const ShownKinds& shown, const TextSink& out);
void WriteKindsJson(const ShownKinds& shown, const TextSink& out);

}  // namespace jobtop
