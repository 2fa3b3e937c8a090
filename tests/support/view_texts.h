// The whole text of the views that write in pieces, for a report that holds its runs.
#pragma once

#include <string>

#include "views/csv.h"
#include "views/json.h"
#include "views/pages/files.h"
#include "views/seff.h"

namespace jobtop {

inline std::string SummaryJson(const JobReport& report) {
  return CollectText(
      [&](const TextSink& out) { WriteSummaryJson(report, ReaderOf(report.runs), out); });
}

inline std::string JobsJson(const JobReport& report) {
  return CollectText(
      [&](const TextSink& out) { WriteJobsJson(report, ReaderOf(report.runs), out); });
}

inline std::string SummaryCsv(const JobReport& report) {
  return CollectText([&](const TextSink& out) { WriteSummaryCsv(ReaderOf(report.runs), out); });
}

inline std::string SummarySeff(const JobReport& report) {
  return CollectText([&](const TextSink& out) { WriteSummarySeff(ReaderOf(report.runs), out); });
}

inline std::string SummaryHtml(const JobReport& report) {
  return CollectText(
      [&](const TextSink& out) { WriteSummaryHtml(report, ReaderOf(report.runs), out); });
}

}  // namespace jobtop
