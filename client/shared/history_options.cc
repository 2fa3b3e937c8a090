#include "client/shared/history_options.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "client/shared/typed_time.h"
#include "common/clock.h"
#include "common/local_time.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

absl::StatusOr<double> ParseWhen(const std::string& text, double now, bool is_end) {
  ASSIGN_OR_RETURN(const TypedTime time, ParseTypedTime(text, now));
  return is_end ? time.end : time.start;
}

// Turns --last-month into times, and checks their order.
absl::Status ResolvePeriod(double now, PeriodOptions& options) {
  if (options.last_month) {
    if (options.is_given())
      return absl::InvalidArgumentError(
          "--last-month cannot be used with --since or --until; give only one");
    const absl::CivilMonth month(LocalOfUnixSeconds(static_cast<int64_t>(now)));
    ASSIGN_OR_RETURN(const TypedTime last, ParseTypedTime(absl::FormatCivilTime(month - 1), now));
    options.since_time = last.start;
    options.until_time = last.end;
  }
  if (options.until_time && *options.until_time <= options.since_time.value_or(0))
    return absl::InvalidArgumentError("--until must be later than --since");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> SplitColumns(const std::string& text) {
  std::vector<std::string> columns = absl::StrSplit(text, ',');
  return columns;
}

// A tab is hard to type in a shell, so "\t" stands for one.
absl::StatusOr<std::string> ParseDelimiter(const std::string& text) {
  return text == "\\t" ? "\t" : text;
}

}  // namespace

v1::UsageQuery PeriodOptions::Query() const {
  v1::UsageQuery query;
  if (since_time) query.set_since_time(*since_time);
  if (until_time) query.set_until_time(*until_time);
  return query;
}

void AddPeriodOptions(OptionList& list, PeriodOptions& options) {
  const double now = Instant::Now().wall;
  list.AddValue(
      {"--since", "WHEN",
       "Takes the jobs that ended since then. WHEN is an age such as 7d, or a month, a day or a "
       "time, such as 2026-12-01, yesterday or 'tuesday 23:00'."},
      [now](const std::string& text) { return ParseWhen(text, now, /*is_end=*/false); },
      options.since_time);
  list.AddValue(
      {"--until", "WHEN",
       "Takes the jobs that ended by then. A day or a month is included as a whole."},
      [now](const std::string& text) { return ParseWhen(text, now, /*is_end=*/true); },
      options.until_time);
  list.AddFlag("--last-month", "Takes the jobs that ended in the last calendar month.",
               options.last_month);
  list.AddCheck([now, &options] { return ResolvePeriod(now, options); });
}

void AddAccountingFileOptions(OptionList& list, AccountingFiles& files) {
  list.AddValue({"--columns", "LIST",
                 "Names the columns of a file from sacct that has no header, such as "
                 "JobID,User,State."},
                SplitColumns, files.table.columns);
  list.AddValue({"--delimiter", "TEXT",
                 "Gives the text between the columns of a file from sacct, if that is not a "
                 "vertical bar."},
                ParseDelimiter, files.table.delimiter);
  list.AddChoice("--date-order",
                 "Says how to read a date such as 03/11/2026, if no row of the file shows it.",
                 Choices<DateOrder>{{"day-first", DateOrder::kDayFirst},
                                    {"month-first", DateOrder::kMonthFirst}},
                 files.table.date_order);
  list.AddFlag("--strict",
               "Fails at the first damaged line of a file. By default such a line is skipped with "
               "a warning.",
               files.strict);
  list.AddCheck([&columns = files.table.columns] {
    return columns.empty() ? absl::OkStatus() : CheckAccountingColumns(columns);
  });
}

void AddFromOptions(OptionList& list, AccountingFiles& files) {
  list.AddRepeatable({"--from", "FILE",
                      "Reads the jobs from this accounting file or folder, or from standard input "
                      "if FILE is -. The option can be given several times."},
                     files.paths);
  AddAccountingFileOptions(list, files);
}

absl::Status CheckNoClusterForFiles(const ClusterOptions& cluster, const AccountingFiles& files) {
  if (!cluster.cluster_name || files.paths.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--cluster cannot be used with an accounting file; leave it out");
}

}  // namespace jobtop
