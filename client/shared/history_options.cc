#include "client/shared/history_options.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "common/clock.h"
#include "common/units.h"
#include "schedulers/registry/registry.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

double StartOf(absl::CivilSecond time) {
  return static_cast<double>(absl::ToUnixSeconds(absl::FromCivil(time, absl::LocalTimeZone())));
}

// Parses an age or a time. A day or a month stands for its start or, with `is_end`, for its end.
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

// Turns --last-month into times, and checks their order.
absl::Status ResolvePeriod(double now, PeriodOptions& options) {
  if (options.last_month) {
    if (options.is_given())
      return absl::InvalidArgumentError(
          "--last-month cannot be used with --since or --until; give only one");
    const absl::CivilMonth month =
        absl::ToCivilMonth(absl::FromUnixSeconds(static_cast<int64_t>(now)), absl::LocalTimeZone());
    options.since_time = StartOf(month - 1);
    options.until_time = StartOf(month);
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
       "time, such as 2026-12-01."},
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
  list.AddFlag("--strict",
               "Fails at the first damaged line of a file. By default such a line is skipped with "
               "a warning.",
               files.strict);
  list.AddCheck([&columns = files.table.columns] {
    return columns.empty() ? absl::OkStatus() : CheckAccountingColumns(columns);
  });
}

absl::Status CheckNoClusterForFiles(const ClusterOptions& cluster, const AccountingFiles& files) {
  if (!cluster.cluster_name || files.paths.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--cluster cannot be used with an accounting file; leave it out");
}

}  // namespace jobtop
