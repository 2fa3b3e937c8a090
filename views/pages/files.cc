#include "views/pages/files.h"

#include "views/pages/document.h"
#include "views/pages/job_page.h"
#include "views/pages/usage_pages.h"
#include "views/summary_text.h"
#include "views/usage.h"

namespace jobtop {
namespace {

void WriteShortfallLines(const std::vector<v1::Shortfall>& shortfalls, const TextSink& out) {
  for (const v1::Shortfall& shortfall : shortfalls)
    out(PlainText({"Warning: " + DescribeShortfall(shortfall) + "."}));
}

}  // namespace

void WriteSummaryHtml(const JobReport& report, const AssessedRunReader& runs, const TextSink& out) {
  constexpr size_t kMostRunsInDetail = 50;
  WriteDocument(
      [&](const TextSink& json) { WriteSummaryPage(report, runs, kMostRunsInDetail, json); },
      [&](const TextSink& text) {
        WriteShortfallLines(report.shortfalls, text);
        WriteSummaryText(report, runs, {}, text);
      },
      out);
}

void WriteUsageHtml(const ShownUsage& usage, const TextSink& out) {
  WriteDocument([&usage](const TextSink& json) { WriteReportPage(usage, {}, json); },
                [&usage](const TextSink& text) {
                  WriteShortfallLines(usage.shortfalls, text);
                  WriteUsageText(usage, text);
                },
                out);
}

}  // namespace jobtop
