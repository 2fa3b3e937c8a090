#include "views/usage_columns.h"

#include <algorithm>
#include <map>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/equipment.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

constexpr double kSecondsInDay = 86400;
constexpr double kSecondsInHour = 3600;

// A figure that is too small for its digits is not shown as 0.
std::string Decimals(std::optional<double> value, int digits) {
  if (!value) return "";
  std::string text = absl::StrFormat("%.*f", digits, *value);
  if (*value <= 0 || text.find_first_not_of("0.") != std::string::npos) return text;
  text.back() = '1';
  return "<" + text;
}

std::string Scaled(std::optional<double> value, double unit, int digits) {
  return Decimals(IfKnown(value.has_value(), value.value_or(0) / unit), digits);
}

std::string Efficiency(bool known, double value, bool is_flagged) {
  return known ? absl::StrFormat("%.3f%s", value, is_flagged ? "!" : " ") : "";
}

std::string FaultWithRule(const std::string& rule) {
  const std::string words = FaultWords(rule);
  return words == rule ? rule : absl::StrCat(words, " (", rule, ")");
}

// Builds the columns of a report that has the total and then a row for each user, or the like.
class SumColumns {
 public:
  explicit SumColumns(const ShownUsage& usage) : usage_(usage) {
    std::vector<const v1::UsageRow*> rows = RankedRows(usage);
    rows.insert(rows.begin(), &usage.report.total());
    table_.rows = rows.size();
    rows_ = std::make_shared<const std::vector<const v1::UsageRow*>>(std::move(rows));
  }

  UsageTable Build() && {
    const v1::UsageRow* total = &usage_.report.total();
    Add(absl::AsciiStrToUpper(GroupingWord(usage_.query)), "", [total](const v1::UsageRow& row) {
      if (&row == total) return std::string("TOTAL");
      return row.name().empty() ? "(none)" : row.name();
    });
    table_.columns.back().is_text = true;
    Add("JOBS", "", [](const v1::UsageRow& row) { return absl::StrCat(row.jobs()); });
    if (usage_.waste) {
      AddWaste();
    } else {
      AddUse();
    }
    if (total->has_energy_joules()) {
      Add("KWH", "The energy of the jobs for which it is known", [](const v1::UsageRow& row) {
        return Scaled(IfKnown(row.has_energy_joules(), row.energy_joules()), kJoulesOfKwh, 2);
      });
    }
    if (!usage_.waste) return std::move(table_);
    Add("COMMONEST-FAULT", "The problem that the jobs had most often, and the id of its advice",
        [](const v1::UsageRow& row) { return FaultWithRule(row.commonest_fault()); });
    table_.columns.back().is_text = true;
    return std::move(table_);
  }

 private:
  using Figure = std::function<std::optional<double>(const v1::UsageRow&)>;

  static Figure Sum(std::optional<double> KnownSums::*member) {
    return [member](const v1::UsageRow& row) { return KnownSums(row).*member; };
  }

  void Add(std::string title, std::string legend,
           std::function<std::string(const v1::UsageRow&)> cell) {
    table_.columns.push_back({.title = std::move(title),
                              .legend = std::move(legend),
                              .cell = [rows = rows_, cell = std::move(cell)](size_t index) {
                                return cell(*(*rows)[index]);
                              }});
  }

  void AddScaled(std::string title, std::string legend, const Figure& figure, double unit,
                 int digits) {
    Add(std::move(title), std::move(legend), [figure, unit, digits](const v1::UsageRow& row) {
      return Scaled(figure(row), unit, digits);
    });
  }

  // Hours are used if some figure would be 0.00 days, unless the largest would then be unwieldy.
  bool NeedsHours(const std::vector<Figure>& figures) const {
    constexpr double kMostHours = 100'000;
    bool has_small = false;
    for (const v1::UsageRow* row : *rows_) {
      for (const Figure& figure : figures) {
        const double seconds = figure(*row).value_or(0);
        if (seconds >= kMostHours * kSecondsInHour) return false;
        has_small = has_small || (seconds > 0 && seconds < 0.005 * kSecondsInDay);
      }
    }
    return has_small;
  }

  void AddTime(const char* name, std::string legend, const Figure& figure, bool in_hours) {
    AddScaled(absl::StrCat(name, in_hours ? "-HOURS" : "-DAYS"), std::move(legend), figure,
              in_hours ? kSecondsInHour : kSecondsInDay, 2);
  }

  void AddEfficiency() {
    Add("EFCY ", "The share of the allocated CPUs that was used; 1 is all of them",
        [](const v1::UsageRow& row) {
          return Efficiency(row.has_cpu_efficiency(), row.cpu_efficiency(),
                            row.impossible_runs() > 0);
        });
  }

  void AddUse() {
    const bool in_hours = NeedsHours({Sum(&KnownSums::cpu_seconds), Sum(&KnownSums::core_seconds),
                                      Sum(&KnownSums::node_seconds), Sum(&KnownSums::gpu_seconds)});
    AddTime("CPU", "The CPU time that the jobs used", Sum(&KnownSums::cpu_seconds), in_hours);
    AddTime("CORE", "The jobs' run time multiplied by their CPUs", Sum(&KnownSums::core_seconds),
            in_hours);
    AddTime("WALL", "The jobs' run time multiplied by their nodes", Sum(&KnownSums::node_seconds),
            in_hours);
    AddEfficiency();
    AddScaled(
        "AVG-NODES", "The mean number of a job's nodes, weighted by run time",
        [](const v1::UsageRow& row) {
          return IfKnown(row.has_average_nodes(), row.average_nodes());
        },
        1, 2);
    const Figure wait = [](const v1::UsageRow& row) {
      return IfKnown(row.has_average_wait_seconds(), row.average_wait_seconds());
    };
    AddTime("Q", "The mean time that a job waited in the queue", wait,
            in_hours || NeedsHours({wait}));
    if (usage_.report.total().gpu_seconds() <= 0) return;
    AddTime("GPU", "The jobs' run time multiplied by their GPUs", Sum(&KnownSums::gpu_seconds),
            in_hours);
    Add("GPU-EFCY", "The share of that time in which the GPUs were used",
        [](const v1::UsageRow& row) {
          return row.has_gpu_efficiency() ? absl::StrFormat("%.3f", row.gpu_efficiency()) : "";
        });
  }

  void AddWaste() {
    AddScaled("IDLE-CORE-HOURS", "The time in which allocated CPUs did nothing",
              Sum(&KnownSums::idle_core_seconds), kSecondsInHour, 1);
    AddEfficiency();
    AddScaled("UNUSED-GIB-HOURS", "The memory above each job's peak, multiplied by its run time",
              Sum(&KnownSums::unused_memory_byte_seconds), kSecondsInHour * kGiB, 1);
    if (usage_.report.total().gpu_seconds() <= 0) return;
    AddScaled("GPU-HOURS", "The jobs' run time multiplied by their GPUs",
              Sum(&KnownSums::gpu_seconds), kSecondsInHour, 1);
    AddScaled(
        "IDLE-GPU-HOURS", "The part of that time in which the GPUs were not used",
        [](const v1::UsageRow& row) {
          return IfKnown(row.has_idle_gpu_seconds(), row.idle_gpu_seconds());
        },
        kSecondsInHour, 1);
  }

  const ShownUsage& usage_;
  std::shared_ptr<const std::vector<const v1::UsageRow*>> rows_;
  UsageTable table_;
};

std::string ClockTimeIf(bool known, double seconds) {
  return known ? FormatClockTime(seconds) : "";
}

UsageTable TableOfJobs(const v1::UsageReport& report) {
  using Job = const v1::UsageJob&;
  UsageTable table{.rows = static_cast<size_t>(report.jobs_size())};
  bool is_text = true;
  const auto add = [&](const char* title, const char* legend, std::string (*cell)(Job)) {
    table.columns.push_back({title, legend, is_text, [&report, cell](size_t index) {
                               return cell(report.jobs(static_cast<int>(index)));
                             }});
  };
  add("JOBID", "", [](Job job) { return job.job_id(); });
  if (std::ranges::any_of(report.jobs(),
                          [&report](Job job) { return job.cluster() != report.jobs(0).cluster(); }))
    add("CLUSTER", "", [](Job job) { return job.cluster(); });
  add("USER", "", [](Job job) { return job.user(); });
  add("QUEUE", "", [](Job job) { return job.queue(); });
  add("STATE", "", [](Job job) { return StateName(job.state()); });
  add("ENDED", "", [](Job job) {
    return job.has_end_time() ? FormatLocalTime(job.end_time()).substr(0, 16) : "";
  });
  is_text = false;
  add("NODES", "",
      [](Job job) { return Decimals(IfKnown(job.has_node_count(), job.node_count()), 0); });
  add("CPUS", "", [](Job job) { return Decimals(IfKnown(job.has_cpus(), job.cpus()), 0); });
  add("WALL", "The run time, over all the job's attempts",
      [](Job job) { return ClockTimeIf(!job.lacks_wall_time(), job.wall_seconds()); });
  add("CPU-TIME", "",
      [](Job job) { return ClockTimeIf(job.has_cpu_seconds(), job.cpu_seconds()); });
  add("EFCY ", "The share of the allocated CPUs that was used; 1 is all of them", [](Job job) {
    return Efficiency(job.has_cpu_efficiency(), job.cpu_efficiency(), IsImpossible(job));
  });
  add("WAITED", "The time that the job waited in the queue",
      [](Job job) { return ClockTimeIf(job.has_wait_seconds(), job.wait_seconds()); });
  add("PEAK", "The most memory that the job used",
      [](Job job) { return ShortSize(job.has_memory_peak_bytes(), job.memory_peak_bytes()); });
  if (report.total().gpu_seconds() > 0) {
    add("GPU-HOURS", "The run time multiplied by the job's GPUs", [](Job job) {
      return Scaled(IfKnown(job.has_gpu_seconds(), job.gpu_seconds()), kSecondsInHour, 1);
    });
    add("IDLE-GPU-HOURS", "The part of that time in which the GPUs were not used", [](Job job) {
      return Scaled(IfKnown(job.has_idle_gpu_seconds(), job.idle_gpu_seconds()), kSecondsInHour, 1);
    });
  }
  if (report.total().has_energy_joules()) {
    add("KWH", "The job's energy", [](Job job) {
      return Scaled(IfKnown(job.has_energy_joules(), job.energy_joules()), kJoulesOfKwh, 2);
    });
  }
  return table;
}

}  // namespace

UsageTable TableOfUsage(const ShownUsage& usage) {
  return usage.query.list_jobs() ? TableOfJobs(usage.report) : SumColumns(usage).Build();
}

}  // namespace jobtop
