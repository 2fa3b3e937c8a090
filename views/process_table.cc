#include "views/process_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/process_folds.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/table.h"

namespace jobtop {

std::string ProcessTable(const JobReport& report, size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID", .optional = true},
               {.title = "NODE"},
               {.title = "STEP", .optional = true},
               {.title = "PID", .align = kRight},
               {.title = "USER"},
               {.title = "S"},
               {.title = "%CPU", .align = kRight},
               {.title = "%WAIT", .align = kRight, .optional = true},
               {.title = "RES", .align = kRight},
               {.title = "TIME+", .align = kRight},
               {.title = "COMMAND"}});
  const bool some_wait = std::ranges::any_of(report.processes, [](const JobProcess& shown) {
    return shown.process.waiting_percent() > 0;
  });
  for (const JobProcess& shown : report.processes) {
    const v1::Process& process = shown.process;
    table.AddRow({report.runs.size() > 1 ? shown.job_id : "", shown.node, StepLabel(process),
                  absl::StrCat(process.pid()),
                  process.has_uid() ? CachedUserName(process.uid()) : "", process.state(),
                  process.has_cpu_percent() ? absl::StrFormat("%.1f", process.cpu_percent()) : "",
                  some_wait && process.has_waiting_percent()
                      ? absl::StrFormat("%.0f", process.waiting_percent())
                      : "",
                  ShortSize(process.has_rss_bytes(), process.rss_bytes()),
                  process.has_cpu_seconds() ? FormatTimePlus(process.cpu_seconds()) : "",
                  CommandLabel(process)});
  }
  return table.Render(width);
}

}  // namespace jobtop
