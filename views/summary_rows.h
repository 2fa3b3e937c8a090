// What the summary says, before it is laid out for a terminal or a page. Nothing here is escaped.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/report/report.h"
#include "views/line.h"

namespace jobtop {

struct SummaryRow {
  std::string label;  // It is empty if the row adds to the one before.
  std::string text;
  std::optional<double> share;  // How much of its request the job used.
  double waiting = 0;           // The part of that use which was only waiting.
  Lines table;                  // A row has either a text or a table.
};
using SummaryRows = std::vector<SummaryRow>;

SummaryRows FigureRows(const v1::Run& run, size_t table_width);

// The peak and the limit, or "" if the peak is unknown.
std::string MemoryText(const v1::Run& run);

// The nodes, queue, account and times. This is empty for a command of `jobtop run`.
std::string WhereAndWhen(const v1::Run& run);

// The sentence beside the grade. The run must have a grade.
std::string VerdictText(const AssessedRun& shown);

// The advice, without directives that an earlier piece has given already.
std::vector<v1::Advice> DistinctAdvice(const v1::Assessment& assessment);

// What to say in place of advice, or "".
std::string PraiseText(const v1::Assessment& assessment);

}  // namespace jobtop
