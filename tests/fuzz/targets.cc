#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "accounting/files.h"
#include "accounting/run_details.h"
#include "accounting/usage_tally.h"
#include "accounting/written_values.h"
#include "client/shared/typed_time.h"
#include "collectors/cgroup/cgroup_files.h"
#include "collectors/exits/task_events.h"
#include "collectors/kernel_text.h"
#include "collectors/node/counters.h"
#include "collectors/procfs/file_waits.h"
#include "collectors/procfs/runtime.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"
#include "model/perflog.h"
#include "model/task_ranges.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/pbs/pbs_hosts.h"
#include "schedulers/pbs/pbs_qstat.h"
#include "schedulers/queries.h"
#include "schedulers/ranks.h"
#include "schedulers/registry/registry.h"
#include "schedulers/slurm/slurm_conf.h"
#include "schedulers/slurm/slurm_limits.h"
#include "schedulers/slurm/slurm_output.h"
#include "schedulers/slurm/slurm_records.h"
#include "tests/support/sacct.h"
#include "views/lustre_ranking.h"
#include "views/perflog.h"
#include "views/usage.h"

namespace jobtop {
namespace {

void FuzzKernelFiles(absl::string_view input) {
  ParseProcStat(input);
  ParseLastCpu(input);
  ParseProcStatus(input);
  ParseProcTies(input);
  ParseSmapsRollup(input);
  ParseProcIo(input);
  ParseProcStatm(input);
  ParseAllowedCpus(input);
  ParseWaitChannel(input);
  ParseFileWait(input);
  ParseCommandLine(input);
  ParseTaskstats(input);
  ParseCpuStat(input);
  ParseCpuacct(input, input);
  ParseThrottledSeconds(input);
  ParseMemoryStatV1(input);
  ParseMemoryStatV2(input);
  ParseMemoryLimit(input);
  ParsePressureSeconds(input);
  ParsePids(input);
  ParseCpuList(input);
  ParseReclaimLevels(input, input.size() % 2 == 0);
  ParseRunQueueSeconds(input);
  ParseJavaHeap(input, input);
  ParseMountStats(input);
  ParseLustreMount("", input);
}

void FuzzTypedText(absl::string_view input) {
  const std::string escaped = EscapeForTerminal(input);
  Demand(EscapeForTerminal(escaped) == escaped && IsUtf8(escaped));
  Demand(DisplayWidth(CutToWidth(SkipColumns(escaped, 3), 10)) <= 10);
  if (const auto bytes = ParseSize(input); bytes.ok()) FormatSize(static_cast<double>(*bytes));
  if (const auto seconds = ParseSeconds(input); seconds.ok()) FormatDuration(*seconds);
  if (const auto time = ParseMoment(input)) FormatLocalTime(*time);
  if (const auto seconds = ParseSpan(input)) FormatHours(*seconds);
  ParseClockTime(input);
  ParseWrittenTime(input);
  ParseWrittenDuration(input);
  ParseWrittenCount(input);
  ParseWrittenBytes(input, 1);
  ParseBytes(input);
  ParseTypedTime(input, 1.8e9).IgnoreError();
  if (const std::optional<TaskRange> range = ParseTaskRange(input)) CountTasks(*range);
  TaskRangesInId(input);
  ParseHostPort(input).IgnoreError();
  if (const auto hosts = ExpandHostList(input); hosts.ok() && hosts->size() < 1000)
    CompressHostList(*hosts);
  static const auto kSchedulers = AllSchedulers({});
  for (const auto& scheduler : kSchedulers)
    Demand(!scheduler->ParseJobId(input).value_or(JobReference()).id.starts_with('-'));
}

void FuzzConfig(absl::string_view input) {
  ParseConfig(input, "file", CheckSchedulerName).IgnoreError();
  SettingIn(input, "NAME");
}

void FuzzLayouts(absl::string_view input) {
  const std::string text(input);
  const std::vector<absl::string_view> path = absl::StrSplit(input, '/');
  for (const JobLayout* layout : AllJobLayouts()) {
    const std::optional<JobName> name = layout->MatchJob(path);
    const std::optional<v1::Claims> claims = layout->ClaimsIn(input);
    if (name && claims) layout->SettleId(*name, *claims);
    layout->JobIdInTitle(input);
    ChooseRank(input, layout->RankIn(layout->PlaceOf(path), input));
    for (const char* program : {"slurmstepd", "sge_shepherd", "pbs_mom", "sbatchd", "res"}) {
      if (!layout->IsLauncher(program)) continue;
      layout->Identify({.program = program,
                        .directory = text,
                        .title = text,
                        .uid = 1000,
                        .environment = text,
                        .read_file = [&text](const std::string& /*path*/) -> const std::string& {
                          return text;
                        }});
    }
  }
}

void RewriteRequests(const absl::StatusOr<std::vector<v1::Facts>>& jobs) {
  static const auto kSchedulers = AllSchedulers({});
  v1::Change change;
  change.set_memory_per_node_bytes(kGiB);
  change.set_gpus_per_node(1);
  for (const v1::Facts& facts : jobs.value_or(std::vector<v1::Facts>())) {
    for (const auto& scheduler : kSchedulers) {
      if (scheduler->name() != facts.scheduler()) continue;
      for (const std::string& line : scheduler->Directives(facts, change, change))
        DemandPlainText(line);
    }
  }
}

void FuzzSlurm(absl::string_view input) {
  RewriteRequests(ParseSqueue(input, "|"));
  v1::Facts facts;
  facts.add_hosts("n1");
  facts.add_hosts("n2");
  ReadHostAllocations(input, facts);
  RewriteRequests(ParseSacct(input, "|"));
  ParseQueueLimits(input, input, input).IgnoreError();
  NarrowToQos(input, "normal", *facts.mutable_limits());
  ParseNodeStates(input).IgnoreError();
  ParseNodeAddresses(input);
  ParseClusterSize(input).IgnoreError();
  ParseGpuIndices(input, "1", "n1");
  DetectsGpus(input, "n1");
}

void FuzzOtherSchedulers(absl::string_view input) {
  constexpr double kNow = 1.8e9;
  RewriteRequests(ParsePbsQstat(input, kNow));
  RewriteRequests(ParseGeListing(input, kNow));
  RewriteRequests(ParseGeDetails(input));
  RewriteRequests(ParseQacct(input));
  RewriteRequests(ParseBjobs(input, {}, kNow));
  ParsePbsNodes(input).IgnoreError();
  ParseGeHosts(input).IgnoreError();
  ParseBhosts(input).IgnoreError();
  GeSetting(input, "h_rt");
  HasGeTask(input, 7);
}

void FuzzAccounting(absl::string_view input) {
  ShownUsage usage;
  usage.query.set_grouping(
      static_cast<v1::UsageGrouping>(input.size() % v1::UsageGrouping_ARRAYSIZE));
  usage.query.set_list_jobs(input.size() % 7 == 0);
  UsageTally tally(usage.query);
  ReadAccounting(
      {.paths = {AsFile(input)}, .table = {.needed = {RecordField::kPrograms, RecordField::kUser}}},
      AllAccountingFormats(),
      [&tally](const JobRecord& record, const std::function<v1::Facts()>& facts) {
        tally.Add(record, DetailsOfRecord(record, facts(), {}));
        RewriteRequests(std::vector{facts()});
      },
      [](double, uint64_t) {})
      .IgnoreError();
  usage.report = std::move(tally).Finish();
  DemandPlainText(CollectText([&usage](const TextSink& out) {
    WriteUsageText(usage, out);
    WriteUsageJson(usage, out);
  }));
}

void FuzzLogs(absl::string_view input) {
  std::pair<const std::string, LustreTally> job;
  JobStatsParser parser("source", {.entry =
                                       [&job](const JobStatsEntry& entry) {
                                         JobNumberIn(entry.id);
                                         job.second.Add(entry.target, entry.counters);
                                       },
                                   .damage = [](const JobStatsEntry&) {},
                                   .storage_target = [](const std::string&) {}});
  std::vector<v1::PerfPeriod> periods;
  for (const absl::string_view line : absl::StrSplit(input, '\n')) {
    parser.Add(line);
    ReadPerfLogLine(line, periods);
  }
  parser.Finish();
  DemandPlainText(RankingText({&job}, 1, 80) + RankingJson({&job}, 1, 0));
  for (const v1::PerfPeriod& period : periods)
    DemandPlainText(PerfPeriodText(period) + Dump(PerfPeriodObject(period)));
}

}  // namespace

void Demand(bool holds) {
  if (!holds) std::abort();
}

std::string AsFile(absl::string_view input) {
  static const int kFile = memfd_create("input", MFD_CLOEXEC);
  Demand(ftruncate(kFile, 0) == 0 &&
         pwrite(kFile, input.data(), input.size(), 0) == std::ssize(input));
  return absl::StrCat("/proc/self/fd/", kFile);
}

void DemandPlainText(absl::string_view text) {
  for (const absl::string_view line : absl::StrSplit(text, '\n'))
    Demand(EscapeForTerminal(line) == line);
}

const std::map<std::string, FuzzTarget>& FuzzTargets() {
  static const std::map<std::string, FuzzTarget> kTargets = {
      {"accounting", FuzzAccounting}, {"answers", FuzzAnswers},
      {"config", FuzzConfig},         {"kernel", FuzzKernelFiles},
      {"layouts", FuzzLayouts},       {"logs", FuzzLogs},
      {"modules", FuzzModuleFiles},   {"schedulers", FuzzOtherSchedulers},
      {"slurm", FuzzSlurm},           {"stacks", FuzzStacks},
      {"typed", FuzzTypedText},       {"web", FuzzWebRequests}};
  return kTargets;
}

}  // namespace jobtop
