#include "client/perflog_options.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "common/status.h"
#include "common/units.h"
#include "model/perflog.h"

namespace jobtop {
namespace {

// A bare number is minutes, as for LSF's badmin perflog.
absl::StatusOr<double> ParseLogSpan(const std::string& text, double most) {
  const bool is_bare = text.find_first_not_of("0123456789.") == std::string::npos;
  ASSIGN_OR_RETURN(double seconds, ParseSeconds(text));
  if (is_bare) seconds *= 60;
  if (seconds >= 1 && seconds <= most) return seconds;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not between 1s and ", most / 86400, "d"));
}

}  // namespace

void AddPerfLogOptions(CLI::App& app, TypedPerfLog& typed, ClientOptions::PerfLog& options) {
  app.add_option("-t,--period", typed.period,
                 "Log this often, such as 30s; a bare number is minutes (5)")
      ->type_name("TIME");
  app.add_option("-d,--duration", typed.duration, "Stop after this long (never)")
      ->type_name("TIME");
  app.add_option("-f,--file", typed.file, "A path, or a name in /var/log/jobtop")
      ->type_name("FILE");
  app.add_flag("-o,--off", typed.off, "Turn the log off");
  app.add_flag("--show", options.show, "Print the current period");
  app.add_option("--read", options.saved_log, "Print a saved log, jobtopd's or mbatchd's")
      ->type_name("FILE");
}

absl::Status TakePerfLog(const TypedPerfLog& typed, ClientOptions::PerfLog& options) {
  const bool turns_on = typed.period || typed.duration || typed.file;
  if (std::ranges::count(
          std::array{turns_on, typed.off, options.show, options.saved_log.has_value()}, true) > 1)
    return absl::InvalidArgumentError(
        "these options cannot be used together; give --show, --read or -o alone, or any of -t, -d "
        "and -f");
  options.settings.set_enabled(!typed.off);
  if (typed.period) {
    ASSIGN_OR_RETURN(const double seconds,
                     ForOption("-t", ParseLogSpan(*typed.period, kLongestPerfPeriodSeconds)));
    options.settings.set_period_seconds(seconds);
  }
  if (typed.duration) {
    ASSIGN_OR_RETURN(const double seconds,
                     ForOption("-d", ParseLogSpan(*typed.duration, 3650 * 86400)));
    options.settings.set_duration_seconds(seconds);
  }
  std::error_code ignored;
  const std::string file = typed.file.value_or("");
  options.settings.set_file(
      absl::StrContains(file, '/') ? std::filesystem::absolute(file, ignored).string() : file);
  return absl::OkStatus();
}

}  // namespace jobtop
