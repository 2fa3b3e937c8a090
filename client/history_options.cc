#include "client/history_options.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/registry/registry.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

double StartOf(absl::CivilSecond time) {
  return static_cast<double>(absl::ToUnixSeconds(absl::FromCivil(time, absl::LocalTimeZone())));
}

// A day or a month stands for its start or, with `is_end`, for its end.
absl::StatusOr<double> ParseWhen(const std::string& text, double now, bool is_end) {
  absl::CivilDay day;
  absl::CivilMonth month;
  if (absl::ParseCivilTime(text, &day)) return StartOf(day + (is_end ? 1 : 0));
  if (absl::ParseCivilTime(text, &month)) return StartOf(month + (is_end ? 1 : 0));
  if (!ParseAmount(text)) {
    if (const std::optional<double> time = ParseMoment(text)) return *time;
    if (const absl::StatusOr<double> age = ParseSeconds(text); age.ok()) return now - *age;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text,
      "' is neither an age, such as 7d, nor a time, such as 2026-12-01 or '2026-12-01 14:00'"));
}

absl::Status TakeTimes(const TypedHistory& typed, double now, v1::UsageQuery& query) {
  if (typed.last_month) {
    if (typed.since || typed.until)
      return absl::InvalidArgumentError(
          "--last-month cannot be used with --since or --until; give only one");
    const absl::CivilMonth month =
        absl::ToCivilMonth(absl::FromUnixSeconds(static_cast<int64_t>(now)), absl::LocalTimeZone());
    query.set_since_time(StartOf(month - 1));
    query.set_until_time(StartOf(month));
  }
  if (typed.since) {
    ASSIGN_OR_RETURN(const double time,
                     ForOption("--since", ParseWhen(*typed.since, now, /*is_end=*/false)));
    query.set_since_time(time);
  }
  if (typed.until) {
    ASSIGN_OR_RETURN(const double time,
                     ForOption("--until", ParseWhen(*typed.until, now, /*is_end=*/true)));
    query.set_until_time(time);
  }
  if (query.has_until_time() && query.until_time() <= query.since_time())
    return absl::InvalidArgumentError("--until must be later than --since");
  return absl::OkStatus();
}

absl::Status TakeGrouping(const std::string& word, ClientOptions& options) {
  static const std::map<std::string, v1::UsageGrouping> kGroupings = {
      {"user", v1::USAGE_GROUPING_UNSPECIFIED},
      {"group", v1::USAGE_GROUPING_GROUP},
      {"account", v1::USAGE_GROUPING_ACCOUNT},
      {"queue", v1::USAGE_GROUPING_QUEUE},
      {"month", v1::USAGE_GROUPING_MONTH}};
  if (options.command == ClientOptions::Command::kSummary) {
    options.summary.by_name = true;
    if (options.format == Format::kSeff || options.format == Format::kHtml)
      return absl::InvalidArgumentError("with --by name, --format must be text, json or csv");
    return word == "name" ? absl::OkStatus()
                          : absl::InvalidArgumentError(
                                "--by: summaries can be grouped only by name; write '--by name'");
  }
  const auto found = kGroupings.find(word);
  if (found == kGroupings.end())
    return absl::InvalidArgumentError(
        absl::StrCat("--by: '", word, "' is not one of user, group, account, queue, month"));
  options.history.query.set_grouping(found->second);
  return absl::OkStatus();
}

void AddFileOptions(CLI::App& app, TypedHistory& typed, ClientOptions& options) {
  app.add_option("--columns", typed.columns, "The columns of sacct's output, if it has no header")
      ->type_name("A,B");
  app.add_option("--delimiter", options.history.files.table.delimiter,
                 "The text between those columns (|)")
      ->type_name("TEXT");
  app.add_flag("--strict", options.history.files.strict, "Stop at a damaged line");
}

}  // namespace

void AddTimeOptions(CLI::App& app, TypedHistory& typed) {
  app.add_option("--since", typed.since, "Jobs that ended since then, such as 7d or 2026-12-01")
      ->type_name("WHEN");
  app.add_option("--until", typed.until, "Jobs that ended by then")->type_name("WHEN");
  app.add_flag("--last-month", typed.last_month, "Jobs that ended in the last calendar month");
}

void AddPastSummaryOptions(CLI::App& app, TypedHistory& typed, ClientOptions& options) {
  AddTimeOptions(app, typed);
  app.add_option("-u,--user", options.jobs.user, "With --since or --from: this user's jobs")
      ->type_name("USER");
  app.add_option("--by", typed.by, "name: one recommendation for each kind of job")
      ->type_name("name");
  app.add_option("--from", options.history.files.paths,
                 "Use this accounting file or folder, or - for standard input")
      ->type_name("FILE")
      ->allow_extra_args(false);
  AddFileOptions(app, typed, options);
}

void AddAcctOptions(CLI::App& app, TypedHistory& typed, ClientOptions& options) {
  app.add_option("FILE", options.history.files.paths,
                 "Accounting files or folders, or - for standard input")
      ->type_name("");
  app.add_option("--socket", options.socket, "Ask the archive at this socket")->type_name("PATH");
  AddTimeOptions(app, typed);
  app.add_option("-u,--user", options.jobs.user, "Only this user's jobs")->type_name("USER");
  app.add_option("--by", typed.by, "user (default), group, account, queue or month")
      ->type_name("KEY");
  app.add_flag("--jobs", typed.jobs, "A line for each job");
  app.add_flag("--waste", options.history.waste,
               "Rank by idle core-hours, with the commonest fault");
  app.add_flag("--pbsacct", typed.pbsacct,
               "Estimate each job's CPU time as its first node's times its nodes");
  AddFileOptions(app, typed, options);
}

absl::Status TakeHistory(const TypedHistory& typed, double now, ClientOptions& options) {
  ClientOptions::History& history = options.history;
  RETURN_IF_ERROR(TakeTimes(typed, now, history.query));
  if (typed.by) RETURN_IF_ERROR(TakeGrouping(*typed.by, options));
  if (typed.jobs && history.waste)
    return absl::InvalidArgumentError("--jobs and --waste cannot be used together; give only one");
  history.query.set_list_jobs(typed.jobs);
  history.query.set_estimate_from_first_node(typed.pbsacct);
  if (history.files.table.delimiter == "\\t") history.files.table.delimiter = "\t";
  if (!typed.columns) return absl::OkStatus();
  history.files.table.columns = absl::StrSplit(*typed.columns, ',');
  return CheckAccountingColumns(history.files.table.columns);
}

}  // namespace jobtop
