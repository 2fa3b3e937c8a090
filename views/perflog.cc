#include "views/perflog.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "common/text.h"
#include "model/perflog.h"
#include "views/table.h"

namespace jobtop {
namespace {

std::string CallTime(bool is_known, double seconds) {
  if (!is_known) return "";
  if (seconds == 0) return "0";
  if (seconds >= 1) return absl::StrFormat("%.*fs", seconds < 100 ? 1 : 0, seconds);
  return absl::StrFormat("%.*fms", seconds < 0.01 ? 2 : 0, seconds * 1000);
}

std::string WholeSeconds(double seconds) {
  return seconds < 0.5 ? "under 1s" : absl::FormatDuration(absl::Seconds(std::round(seconds)));
}

}  // namespace

std::string PerfLogState(const v1::PerfLogSettings& settings) {
  if (!settings.enabled()) return "off";
  return absl::StrCat(
      "on, every ", WholeSeconds(settings.period_seconds()),
      settings.duration_seconds() > 0 ? " for " + WholeSeconds(settings.duration_seconds()) : "",
      ", to ", EscapeForTerminal(settings.file()));
}

std::string PerfPeriodText(const v1::PerfPeriod& period) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{"OPERATION"},
               {"COUNT", kRight},
               {"MIN", kRight},
               {"MAX", kRight},
               {"MEAN", kRight},
               {"TOTAL", kRight},
               {"USER", kRight},
               {"SYSTEM", kRight}},
              /*gap=*/1);
  Lines causes;
  for (const v1::OperationTimes& operation : period.operations()) {
    const std::string name = absl::StrCat(operation.category(), " ", operation.function());
    const v1::CallTimes& run = operation.run();
    const auto total = [](const v1::CallTimes& times) {
      return CallTime(times.has_total_seconds(), times.total_seconds());
    };
    table.AddRow({name, absl::StrCat(operation.count()),
                  CallTime(run.has_min_seconds(), run.min_seconds()),
                  CallTime(run.has_max_seconds(), run.max_seconds()),
                  CallTime(run.has_mean_seconds(), run.mean_seconds()), total(run),
                  total(operation.user()), total(operation.system())});
    if (const std::optional<std::string> cause = LikelyCause(operation, period.elapsed_seconds())) {
      for (Line& line : Wrap("Slow: ", absl::StrCat(name, ". ", *cause), 80))
        causes.push_back(std::move(line));
    }
  }
  std::string heading = "Period";
  if (period.period_seconds() > 0)
    absl::StrAppend(&heading, " of ", WholeSeconds(period.elapsed_seconds()), " (planned ",
                    WholeSeconds(period.period_seconds()), ")");
  if (!period.label().empty()) absl::StrAppend(&heading, " up to ", period.label());
  return absl::StrCat(PlainText({heading}), table.Render(table.FullWidth()),
                      causes.empty() ? "Nothing was slow.\n" : PlainText(causes));
}

Json PerfPeriodObject(const v1::PerfPeriod& period) {
  Json object = {{"operations", Json::array()}};
  Put(object, "label", period.label());
  if (period.period_seconds() > 0) PutNumbers(object, period);
  for (const v1::OperationTimes& operation : period.operations()) {
    Json entry = {{"category", operation.category()},
                  {"function", operation.function()},
                  {"count", operation.count()}};
    PutNumbers(entry, operation.run(), "run_");
    PutNumbers(entry, operation.user(), "user_");
    PutNumbers(entry, operation.system(), "system_");
    Put(entry, "likely_cause", LikelyCause(operation, period.elapsed_seconds()).value_or(""));
    object["operations"].push_back(std::move(entry));
  }
  return object;
}

}  // namespace jobtop
