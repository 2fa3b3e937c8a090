#include "views/perflog.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "accounting/line_reader.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "model/perflog.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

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

// A partial answer is printed, with warnings.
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

}  // namespace

absl::Status PerfLogCommand(const ClientOptions& options) {
  if (options.perflog.saved_log) return PrintSavedLog(*options.perflog.saved_log, options.format);
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options));
  const std::vector<NodeAddress>& nodes = cluster->fixed_nodes();
  std::vector<absl::StatusOr<v1::GetPerfLogResponse>> answers(nodes.size());
  v1::GetPerfLogResponse shown;
  const auto keep = [&](size_t index, const absl::Status& status) {
    answers[index] = shown;
    if (!status.ok()) answers[index] = status;
  };
  if (options.perflog.show) {
    CallEach(*cluster->nodes().NewFanOut(), nodes, kGetPerfLogMethod, v1::GetPerfLogRequest(),
             shown, keep);
  } else {
    v1::SetPerfLogRequest request;
    *request.mutable_settings() = options.perflog.settings;
    v1::SetPerfLogResponse response;
    CallEach(*cluster->nodes().NewFanOut(), nodes, kSetPerfLogMethod, request, response,
             [&](size_t index, const absl::Status& status) {
               *shown.mutable_settings() = response.settings();
               keep(index, status);
             });
  }
  return PrintPerfLogs(nodes, answers, options.format);
}

}  // namespace jobtop
