#include "views/job_table.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/ending.h"
#include "model/gpu_use.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/untracked.h"
#include "views/table.h"

namespace jobtop {
namespace {

// Without one of its nodes, or some of its time, a run's peak is only a lower bound.
std::string PeakCell(const v1::Run& run) {
  if (!run.usage().has_memory_peak_bytes()) return "";
  const bool is_in_doubt = run.from_accounting() && PeakIsInDoubt(run.usage());
  return (IsComplete(run) && !is_in_doubt ? "" : ">") +
         FormatSizeShort(static_cast<double>(run.usage().memory_peak_bytes()));
}

}  // namespace

void WriteJobTable(const AssessedRunReader& runs, size_t width, const TextSink& out) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID"},
               {.title = "USER"},
               {.title = "STATE"},
               {.title = "TIME", .align = kRight},
               {.title = "CPUS", .align = kRight},
               {.title = "CPU-EFF", .align = kRight},
               {.title = "GPU-EFF", .align = kRight, .optional = true},
               {.title = "UNTRACKED", .align = kRight, .optional = true},
               {.title = "PEAK", .align = kRight},
               {.title = "LIMIT", .align = kRight},
               {.title = "GRADE", .optional = true},
               {.title = "ENDED", .optional = true, .drop_order = 1},
               {.title = "NODES"},
               {.title = "NAME"}});

  const auto row = [&runs](size_t index) -> std::vector<Line> {
    const std::shared_ptr<const AssessedRun> shown = runs.at(index);
    const v1::Run& run = shown->run;
    const v1::Facts& facts = run.facts();
    const v1::Resources& allocation = facts.allocation();
    return {ShortJobId(facts),
            OwnerName(facts),
            StateName(ShownState(run)),
            run.has_wall_seconds() ? FormatClockTime(run.wall_seconds()) : "",
            allocation.has_cpus() ? absl::StrCat(allocation.cpus()) : "",
            Percent(CpuEfficiency(run)),
            Percent(GpuEfficiency(run)),
            HasUntrackedWork(run)
                ? absl::StrFormat("%.1f CPUs",
                                  AllUntrackedSeconds(run.untracked()) / run.wall_seconds())
                : "",
            PeakCell(run),
            ShortSize(allocation.has_memory_bytes(), allocation.memory_bytes()),
            shown->assessment.grade(),
            facts.has_end_time() ? FormatLocalTime(facts.end_time()).substr(0, 16) : "",
            CutToWidth(EscapeForTerminal(NodeList(run)), 24),
            facts.name()};
  };
  std::move(table).Write(runs.size, row, width, out);
}

}  // namespace jobtop
