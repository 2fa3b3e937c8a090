#include "views/lustre_ranking.h"

#include "absl/strings/str_cat.h"
#include "model/report/figure_text.h"
#include "views/equipment.h"
#include "views/table.h"

namespace jobtop {

std::string RankingText(const RankedJobs& jobs, size_t targets, size_t width) {
  if (jobs.empty()) return "No job has used these targets.\n";
  if (jobs.size() == 1) {
    Lines lines = {jobs[0]->first.empty() ? "Lustre" : "Lustre, job " + jobs[0]->first};
    for (const std::string& line : LustreLines(jobs[0]->second.Describe(targets), /*exact=*/true))
      lines.emplace_back("  " + line);
    return PlainText(lines);
  }
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{"READ", kRight},
               {"READS", kRight},
               {"WRITTEN", kRight},
               {"WRITES", kRight},
               {"METADATA", kRight},
               {"TARGETS", kRight},
               {"JOBID"}});
  for (const auto* job : jobs) {
    const v1::LustreUse use = job->second.Describe(targets);
    table.AddRow({ShortSize(true, use.reads().bytes()), absl::StrCat(use.reads().requests()),
                  ShortSize(true, use.writes().bytes()), absl::StrCat(use.writes().requests()),
                  absl::StrCat(OperationsIn(use)), absl::StrCat(use.targets_used()), job->first});
  }
  return table.Render(width);
}

// Each job is written as one line, because one JSON tree of 100,000 jobs would take longer to build
// than the input takes to read.
std::string RankingJson(const RankedJobs& jobs, size_t targets, uint64_t skipped) {
  std::string text = absl::StrCat(R"({"skipped_entries": )", skipped, R"(, "jobs": [)", "\n");
  for (const auto& job : jobs) {
    Json entry = LustreObject(job->second.Describe(targets));
    entry["job_id"] = job->first;
    text += Dump(entry, -1);
    if (&job != &jobs.back()) text.insert(text.size() - 1, ",");
  }
  return text + "]}\n";
}

}  // namespace jobtop
