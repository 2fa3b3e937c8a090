// The answers about many finished jobs, which the archive and accounting files both give.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/shared/history_options.h"
#include "client/web/portal.h"
#include "gather/cluster.h"
#include "gather/run_list.h"
#include "views/usage_figures.h"

namespace jobtop {

absl::StatusOr<PeriodOptions> PeriodOfQuestion(const PageQuestion& question);

// A report with only its query filled in.
absl::StatusOr<ShownUsage> UsageOfQuestion(const PageQuestion& question);

// The report as a page's data or, if the question asks for that, as CSV.
PageSource ReportAnswer(const PageQuestion& question, const ShownUsage& usage,
                        const std::vector<std::string>& warnings);

absl::StatusOr<PageSource> SavingsAnswer(const Cluster& cluster, const ListedReport& listed);
absl::StatusOr<PageSource> ListAnswer(const ListedReport& listed);

// Lists the archive's jobs of `owner`, or of everybody. The latest come first, and each answer has
// more of them than the one before.
PageSource ListArchive(const Cluster::Shared& cluster, std::optional<uid_t> owner,
                       const PeriodOptions& period);

}  // namespace jobtop
