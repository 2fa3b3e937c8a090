#include "views/perflog.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "accounting/line_reader.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "jobtop/v1/admin_service.pb.h"
#include "model/perflog.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kLongestPerfLogSeconds = 3650 * 86400;

struct PerfLogOptions {
  std::optional<double> period_seconds;
  std::optional<double> duration_seconds;
  std::optional<std::string> file;
  bool off = false;
  bool show = false;
  std::optional<std::string> saved_log;
  Format format = Format::kText;
  ClusterOptions cluster;
};

// Parses a time from 1 s to `most_seconds`. A bare number is minutes, as for LSF's badmin perflog.
absl::StatusOr<double> ParseLogSpan(const std::string& text, double most_seconds) {
  const bool is_bare = text.find_first_not_of("0123456789.") == std::string::npos;
  ASSIGN_OR_RETURN(double seconds, ParseSeconds(text));
  if (is_bare) seconds *= 60;
  if (seconds >= 1 && seconds <= most_seconds) return seconds;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not between 1s and ", most_seconds / 86400, "d"));
}

absl::Status CheckOneAction(const PerfLogOptions& options) {
  const bool turns_on = options.period_seconds || options.duration_seconds || options.file;
  const std::array actions{turns_on, options.off, options.show, options.saved_log.has_value()};
  if (std::ranges::count(actions, true) <= 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "these options cannot be used together; give --show, --read or -o alone, or any of -t, -d "
      "and -f");
}

void DeclarePerfLog(OptionList& list, PerfLogOptions& options) {
  list.AddValue(
      {"-t,--period", "TIME",
       "Writes to the log this often, such as 30s. A bare number is minutes, and the default is "
       "5 minutes."},
      [](const std::string& text) { return ParseLogSpan(text, kLongestPerfPeriodSeconds); },
      options.period_seconds);
  list.AddValue(
      {"-d,--duration", "TIME",
       "Turns the log off again after this long. A bare number is minutes. By default the log "
       "stays on."},
      [](const std::string& text) { return ParseLogSpan(text, kLongestPerfLogSeconds); },
      options.duration_seconds);
  list.AddText({"-f,--file", "FILE",
                "Writes the log to this file. A name without a slash is a file in "
                "/var/log/jobtop."},
               options.file);
  list.AddFlag("-o,--off", "Turns the log off.", options.off);
  list.AddFlag("--show", "Prints the timings of the current period, and changes nothing.",
               options.show);
  list.AddText({"--read", "FILE", "Prints a saved log, from jobtopd or from LSF's mbatchd."},
               options.saved_log);
  AddFormatOption(list, BasicFormats(), options.format);
  AddDaemonOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckOneAction(options); });
}

v1::PerfLogSettings SettingsOf(const PerfLogOptions& options) {
  v1::PerfLogSettings settings;
  settings.set_enabled(!options.off);
  if (options.period_seconds) settings.set_period_seconds(*options.period_seconds);
  if (options.duration_seconds) settings.set_duration_seconds(*options.duration_seconds);
  // The daemon has another working directory, so a path must be absolute.
  std::error_code ignored;
  const std::string file = options.file.value_or("");
  settings.set_file(absl::StrContains(file, '/') ? std::filesystem::absolute(file, ignored).string()
                                                 : file);
  return settings;
}

absl::Status PrintSavedLog(const std::string& path, Format format) {
  ASSIGN_OR_RETURN(const std::unique_ptr<LineReader> lines, LineReader::Open(path));
  std::vector<v1::PerfPeriod> periods;
  uint64_t skipped = 0;
  uint64_t first_skipped = 0;
  while (const std::optional<absl::string_view> line = lines->Next()) {
    if (absl::StripAsciiWhitespace(*line).empty() || ReadPerfLogLine(*line, periods)) continue;
    if (skipped++ == 0) first_skipped = lines->line_number();
  }
  if (!lines->status().ok())
    return absl::UnavailableError(
        absl::StrCat("cannot read ", path, ": ", lines->status().message()));
  if (periods.empty()) return absl::FailedPreconditionError(path + " is not a performance log");
  if (skipped > 0)
    PrintWarnings(
        {absl::StrCat(path, ": skipped ", FormatCount(skipped, "line"),
                      " from outside the performance log, the first at line ", first_skipped)});
  Json list = Json::array();
  for (const v1::PerfPeriod& period : periods) {
    if (format == Format::kJson) {
      list.push_back(PerfPeriodObject(period));
    } else {
      RETURN_IF_ERROR(Print((&period == periods.data() ? "" : "\n") + PerfPeriodText(period)));
    }
  }
  return format == Format::kJson ? Print(Dump({{"periods", std::move(list)}})) : absl::OkStatus();
}

// Prints the answers that came, with a warning for each node that failed. Fails if all nodes did.
absl::Status PrintPerfLogs(const std::vector<NodeAddress>& nodes,
                           const std::vector<absl::StatusOr<v1::GetPerfLogResponse>>& answers,
                           Format format) {
  std::string text;
  Json list = Json::array();
  std::vector<std::string> warnings;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!answers[i].ok()) {
      warnings.push_back(absl::StrCat(nodes[i].name, ": ", answers[i].status().message()));
      continue;
    }
    const v1::GetPerfLogResponse& answer = *answers[i];
    absl::StrAppend(&text, answer.has_period() && !text.empty() ? "\n" : "",
                    EscapeForTerminal(nodes[i].name), ": the performance log is ",
                    answer.has_period() ? "" : "now ", PerfLogState(answer.settings()), "\n",
                    answer.has_period() ? PerfPeriodText(answer.period()) : "");
    Json entry = answer.has_period() ? PerfPeriodObject(answer.period()) : Json::object();
    entry["node"] = nodes[i].name;
    entry["enabled"] = answer.settings().enabled();
    Put(entry, "file", answer.settings().file());
    list.push_back(std::move(entry));
  }
  if (list.empty()) return {answers[0].status().code(), warnings[0]};
  PrintWarnings(warnings);
  return Print(format == Format::kJson ? Dump({{"periods", std::move(list)}}) : text);
}

absl::Status RunPerfLog(const PerfLogOptions& options) {
  if (options.saved_log) return PrintSavedLog(*options.saved_log, options.format);
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  const std::vector<NodeAddress>& nodes = cluster->fixed_nodes();
  std::vector<absl::StatusOr<v1::GetPerfLogResponse>> answers(nodes.size());
  v1::GetPerfLogResponse shown;
  const auto keep = [&](size_t index, const absl::Status& status) {
    answers[index] = shown;
    if (!status.ok()) answers[index] = status;
  };
  if (options.show) {
    CallEach(*cluster->nodes().NewFanOut(), nodes, kGetPerfLogMethod, v1::GetPerfLogRequest(),
             shown, keep);
  } else {
    v1::SetPerfLogRequest request;
    *request.mutable_settings() = SettingsOf(options);
    v1::SetPerfLogResponse response;
    CallEach(*cluster->nodes().NewFanOut(), nodes, kSetPerfLogMethod, request, response,
             [&](size_t index, const absl::Status& status) {
               *shown.mutable_settings() = response.settings();
               keep(index, status);
             });
  }
  return PrintPerfLogs(nodes, answers, options.format);
}

}  // namespace

const Subcommand kPerfLogCommand = {
    .name = "perflog",
    .summary = "Turns jobtopd's performance log on or off, or reads it.",
    .details =
        "The log says how long each part of the daemon's work takes. Without --off, --show or "
        "--read, the command turns the log on. Only root can turn it on or off.",
    .set_up = WithOptions<PerfLogOptions, DeclarePerfLog, RunPerfLog>,
};

}  // namespace jobtop
