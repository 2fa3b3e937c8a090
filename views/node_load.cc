#include "views/node_load.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "views/json_objects.h"
#include "views/table.h"

namespace jobtop {
namespace {

std::string OriginName(v1::Origin origin) {
  const std::string& name = v1::Origin_Name(origin);
  if (origin == v1::ORIGIN_UNSPECIFIED || name.empty()) return "other";
  return absl::AsciiStrToLower(absl::StripPrefix(name, "ORIGIN_"));
}

Line OriginCell(const v1::OutsideProcess& each) {
  if (each.origin() == v1::ORIGIN_LEFTOVER) return Line("left by job " + each.source()).CutTo(28);
  return Line(each.source().empty() ? OriginName(each.origin()) : each.source()).CutTo(28);
}

bool IsQuietService(const v1::OutsideProcess& each) {
  return each.origin() == v1::ORIGIN_SERVICE && each.process().cpu_percent() < 1 &&
         each.process().rss_bytes() < 256 * kMiB && each.process().state() != "D";
}

Lines NodeHeading(const ShownNode& shown) {
  Line title(absl::StrCat("Node ", shown.name, ": ", FormatCount(shown.jobs.size(), "job"),
                          shown.has_all_users ? "" : " of yours"));
  if (!shown.load) return {title};
  const v1::NodeLoad& load = *shown.load;
  if (load.has_cpu_percent())
    title.Add(
        absl::StrFormat(", %.1f of %d CPUs busy", load.cpu_percent() / 100, load.size().cpus()));
  if (load.has_memory_used_bytes())
    title.Add(absl::StrCat(", ", Bytes(load.memory_used_bytes()), " of ",
                           Bytes(load.size().memory_bytes()), " in use"));
  double in_jobs = 0;
  double outside = 0;
  for (const AssessedRun& job : shown.jobs) in_jobs += job.run.activity().cpu_percent() / 100;
  for (const v1::OutsideProcess& each : load.processes())
    outside += each.process().cpu_percent() / 100;
  return {title, absl::StrFormat("Jobs keep %.1f CPUs busy, and processes outside them %.1f.",
                                 in_jobs, outside)};
}

std::string JobsOnNodeTable(const ShownNode& shown, size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "JOBID"},
               {.title = "USER"},
               {.title = "STATE", .optional = true},
               {.title = "TIME", .align = kRight},
               {.title = "CPUS", .align = kRight},
               {.title = "BUSY", .align = kRight},
               {.title = "MEM", .align = kRight},
               {.title = "LIMIT", .align = kRight},
               {.title = "GPUS", .align = kRight, .optional = true},
               {.title = "PROCESSES", .align = kRight},
               {.title = "NAME"}});
  for (const AssessedRun& job : shown.jobs) {
    const v1::Run& run = job.run;
    const v1::Activity& now = run.activity();
    const v1::Resources& held = run.facts().allocation();
    const int gpus = run.equipment().gpus_size();
    table.AddRow({ShortJobId(run.facts()), OwnerName(run.facts()),
                  run.facts().state() == v1::JOB_STATE_SUSPENDED ? "suspended" : "",
                  FormatClockTime(run.wall_seconds()),
                  held.has_cpus() ? absl::StrCat(held.cpus()) : "",
                  now.has_cpu_percent() ? absl::StrFormat("%.1f", now.cpu_percent() / 100) : "",
                  ShortSize(now.has_memory_used_bytes(), now.memory_used_bytes()),
                  ShortSize(held.has_memory_bytes(), held.memory_bytes()),
                  gpus > 0 ? absl::StrCat(gpus) : "", absl::StrCat(now.process_count()),
                  run.facts().name()});
  }
  return table.Render(width);
}

std::string OutsideText(const v1::NodeLoad& load, double time, bool verbose, size_t width) {
  constexpr Table::Align kRight = Table::Align::kRight;
  Table table({{.title = "ORIGIN"},
               {.title = "PID", .align = kRight},
               {.title = "USER"},
               {.title = "S"},
               {.title = "%CPU", .align = kRight},
               {.title = "RES", .align = kRight},
               {.title = "AGE", .align = kRight},
               {.title = "COMMAND"}});
  int quiet = 0;
  for (const v1::OutsideProcess& each : load.processes()) {
    const v1::Process& process = each.process();
    if (!verbose && IsQuietService(each)) {
      ++quiet;
      continue;
    }
    table.AddRow({OriginCell(each), absl::StrCat(process.pid()), CachedUserName(process.uid()),
                  process.state(), absl::StrFormat("%.1f", process.cpu_percent()),
                  ShortSize(true, process.rss_bytes()),
                  RoughDuration(std::max(time - each.start_time(), 0.0)), CommandLabel(process)});
  }
  std::string text = "Outside jobs:\n" + (quiet < load.processes_size() ? table.Render(width) : "");
  if (quiet > 0)
    absl::StrAppend(&text, FormatCount(quiet, "process", "processes"),
                    " of system services used next to nothing; --verbose lists them.\n");
  if (load.omitted_processes() > 0)
    absl::StrAppend(&text, "Another ", load.omitted_processes(), " are left out.\n");
  return text;
}

}  // namespace

std::string NodeText(const ShownNode& shown, bool verbose, size_t width) {
  std::string text = PlainText(NodeHeading(shown));
  if (!shown.jobs.empty()) absl::StrAppend(&text, "\n", JobsOnNodeTable(shown, width));
  if (shown.load)
    absl::StrAppend(&text, "\n", OutsideText(*shown.load, shown.time, verbose, width));
  if (!shown.has_all_users) text += "\nOnly support staff can see what else runs on the node.\n";
  return text;
}

std::string NodeJson(const ShownNode& shown) {
  Json object = {
      {"name", shown.name}, {"time", Rounded(shown.time)}, {"all_users", shown.has_all_users}};
  const v1::NodeLoad load = shown.load.value_or(v1::NodeLoad());
  PutNumbers(object, load.size());
  PutNumbers(object, load);
  Json jobs = Json::array();
  for (const AssessedRun& job : shown.jobs) jobs.push_back(JobObject(job.run));
  object["jobs"] = std::move(jobs);
  Json& processes = object["processes"] = Json::array();
  for (const v1::OutsideProcess& each : load.processes()) {
    Json& entry = processes.emplace_back(Json{{"origin", OriginName(each.origin())}});
    Put(entry, each.origin() == v1::ORIGIN_LEFTOVER ? "job_id" : "unit", each.source());
    PutNumbers(entry, each);
    PutProcess(entry, each.process());
  }
  return Dump(object);
}

}  // namespace jobtop
