#include "client/shared/usage_reports.h"

#include <unistd.h>

#include <map>

#include "accounting/run_details.h"
#include "accounting/usage_tally.h"
#include "client/cli/output.h"
#include "client/shared/past_runs.h"
#include "common/status.h"
#include "common/users.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// The fields without which the report that the query asks for would be hollow.
std::vector<RecordField> FieldsOfReport(const v1::UsageQuery& query) {
  static const std::map<v1::UsageGrouping, RecordField> kFieldOfRows = {
      {v1::USAGE_GROUPING_UNSPECIFIED, RecordField::kUser},
      {v1::USAGE_GROUPING_GROUP, RecordField::kGroup},
      {v1::USAGE_GROUPING_ACCOUNT, RecordField::kAccount},
      {v1::USAGE_GROUPING_QUEUE, RecordField::kQueue},
      {v1::USAGE_GROUPING_MONTH, RecordField::kDates},
      {v1::USAGE_GROUPING_COMMAND, RecordField::kPrograms},
      {v1::USAGE_GROUPING_NAME, RecordField::kName},
      {v1::USAGE_GROUPING_NODE, RecordField::kHosts}};
  std::vector<RecordField> fields = {RecordField::kWallTime, RecordField::kCpus,
                                     RecordField::kCpuTime};
  const auto add = [&fields](RecordField field) {
    if (std::ranges::count(fields, field) == 0) fields.push_back(field);
  };
  if (!query.list_jobs()) add(kFieldOfRows.at(query.grouping()));
  if (!query.user().empty()) add(RecordField::kUser);
  if (query.has_since_time() || query.has_until_time()) add(RecordField::kDates);
  return fields;
}

}  // namespace

Choices<v1::UsageGrouping> UsageGroupings() {
  return {{"user", v1::USAGE_GROUPING_UNSPECIFIED}, {"group", v1::USAGE_GROUPING_GROUP},
          {"account", v1::USAGE_GROUPING_ACCOUNT},  {"queue", v1::USAGE_GROUPING_QUEUE},
          {"month", v1::USAGE_GROUPING_MONTH},      {"command", v1::USAGE_GROUPING_COMMAND},
          {"name", v1::USAGE_GROUPING_NAME},        {"node", v1::USAGE_GROUPING_NODE}};
}

absl::Status AskArchiveForUsage(const Cluster& cluster, ShownUsage& usage) {
  const std::string& user = usage.query.user();
  ASSIGN_OR_RETURN(v1::GetUsageResponse response, cluster.archive().GetUsage(usage.query));
  if (response.only_own() && !user.empty() &&
      FindUser(user) != cluster.for_user().value_or(getuid()))
    return absl::PermissionDeniedError("only root and support staff may see another user's usage");
  // An older archive has no count of runs, and gives rows for users when it does not know the kind.
  const v1::UsageRow& total = response.report().total();
  if (NeedsDetails(usage.query.grouping()) && total.jobs() > 0 && total.runs() == 0)
    return absl::UnimplementedError(
        "the archive is too old for this report; ask the administrators to upgrade it");
  usage.report = std::move(*response.mutable_report());
  usage.only_own = response.only_own();
  usage.shortfalls.assign(response.shortfalls().begin(), response.shortfalls().end());
  return absl::OkStatus();
}

absl::Status AddUpFiles(AccountingFiles files, ShownUsage& usage, ProgressLine& progress) {
  const v1::UsageQuery& query = usage.query;
  files.table.needed = FieldsOfReport(query);
  UsageTally tally(query);
  const RecordSink add = [&](const JobRecord& record, const std::function<v1::Facts()>& describe) {
    if (!NeedsDetails(query.grouping()) || !Selects(query, record)) return tally.Add(record);
    const v1::Facts facts = describe();
    tally.Add(record, DetailsOfRecord(record, facts, TraitsOf(facts)));
  };
  RETURN_IF_ERROR(ReadFiles(files, add, progress));
  usage.report = std::move(tally).Finish();
  if (query.grouping() == v1::USAGE_GROUPING_COMMAND && usage.report.rows_size() == 1 &&
      usage.report.rows(0).name().empty())
    PrintWarnings(
        {"these records do not say which commands ran, as the steps in sacct's output do; "
         "try --by name"});
  return absl::OkStatus();
}

}  // namespace jobtop
