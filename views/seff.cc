#include "views/seff.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/report/labels.h"
#include "views/line.h"

namespace jobtop {
namespace {

std::string SeffSize(double bytes) {
  if (bytes <= 0) return "0.00 MB";
  double value = bytes / kKiB;
  for (const char* unit : {"KB", "MB", "GB"}) {
    if (value < 1024) return absl::StrFormat("%.2f %s", value, unit);
    value /= 1024;
  }
  return absl::StrFormat("%.2f TB", value);
}

std::string SeffTime(double seconds) { return FormatClockTime(std::round(seconds)); }

void AddEfficiencies(const v1::Run& run, Lines& lines) {
  const v1::Facts& facts = run.facts();
  const v1::Usage& usage = run.usage();
  if (usage.has_cpu_seconds()) lines.emplace_back("CPU Utilized: " + SeffTime(usage.cpu_seconds()));
  if (const std::optional<double> share = CpuEfficiency(run)) {
    lines.emplace_back(
        absl::StrFormat("CPU Efficiency: %.2f%% of %s core-walltime", 100 * *share,
                        SeffTime(MeasuredCpus(run).value_or(0) * run.wall_seconds())));
  }
  if (run.has_wall_seconds())
    lines.emplace_back("Job Wall-clock time: " + SeffTime(run.wall_seconds()));
  if (usage.has_memory_peak_bytes())
    lines.emplace_back("Memory Utilized: " +
                       SeffSize(static_cast<double>(usage.memory_peak_bytes())));
  if (const std::optional<double> share = MemoryEfficiency(run)) {
    const auto limit = static_cast<double>(facts.allocation().memory_bytes());
    const bool per_cpu = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU;
    lines.emplace_back(absl::StrFormat(
        "Memory Efficiency: %.2f%% of %s (%s/%s)", 100 * *share, SeffSize(limit),
        SeffSize(limit /
                 std::max<double>(per_cpu ? facts.allocation().cpus() : run.nodes().size(), 1)),
        per_cpu ? "core" : "node"));
  }
}

// Like seff, this gives exit code 0 for a job that the scheduler killed. For a job that failed or
// ended in an unknown way it gives none, because 0 would mislead.
std::string SeffExitCode(const v1::Facts& facts) {
  const bool is_unknown = facts.state() == v1::JOB_STATE_ENDED ||
                          (facts.state() == v1::JOB_STATE_FAILED && facts.exit_code() == 0);
  if (facts.has_exit_signal()) return absl::StrCat(" (exit code ", 128 + facts.exit_signal(), ")");
  if (!facts.has_end_time() || is_unknown) return "";
  return absl::StrCat(" (exit code ", facts.exit_code(), ")");
}

std::string SeffOf(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  Lines lines = {"Job ID: " + facts.job_id()};
  if (facts.display_id().find('_') != std::string::npos)
    lines.emplace_back("Array Job ID: " + facts.display_id());
  lines.emplace_back("Cluster: " + facts.cluster());
  lines.emplace_back(absl::StrCat("User/Group: ", OwnerName(facts), "/", facts.group()));
  lines.emplace_back(absl::StrCat("State: ", absl::AsciiStrToUpper(StateName(facts.state())),
                                  SeffExitCode(facts)));
  if (facts.allocation().cpus() == 1) {
    lines.emplace_back("Cores: 1");
  } else {
    lines.emplace_back(absl::StrCat("Nodes: ", run.nodes_size()));
    if (facts.allocation().has_cpus())
      lines.emplace_back(absl::StrCat("Cores per node: ",
                                      facts.allocation().cpus() / std::max(run.nodes_size(), 1)));
  }
  AddEfficiencies(run, lines);
  if (!facts.has_end_time())
    lines.emplace_back("WARNING: Efficiency statistics may be misleading for RUNNING jobs.");
  return PlainText(lines);
}

}  // namespace

void WriteSummarySeff(const AssessedRunReader& runs, const TextSink& out) {
  const char* gap = "";
  runs.ForEach(
      [&](const AssessedRun& shown) { out(std::exchange(gap, "\n") + SeffOf(shown.run)); });
}

}  // namespace jobtop
