#include "schedulers/slurm/slurm_scheduler.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/queries.h"
#include "schedulers/slurm/slurm_directives.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_output.h"
#include "schedulers/slurm/slurm_records.h"

namespace jobtop {
namespace {

absl::Status SqueueFailure(const CommandResult& result, double timeout_seconds) {
  if (absl::StrContains(result.errors, "Munge encode failed")) {
    return absl::UnavailableError(
        "cannot ask Slurm: munged is not running on this host; ask the administrators to start it");
  }
  return QueryFailure("Slurm", "squeue", result, timeout_seconds);
}

// Arrays in order of index, which is not the order of their tasks' own ids.
bool InDisplayOrder(const v1::Facts& a, const v1::Facts& b) {
  const auto key = [](absl::string_view id) {
    const size_t mark = std::min(id.find_first_of("_+"), id.size());
    return std::pair(ParseUnsigned(id.substr(0, mark)),
                     ParseUnsigned(id.substr(std::min(mark + 1, id.size()))).value_or(UINT64_MAX));
  };
  return key(a.display_id()) < key(b.display_id());
}

}  // namespace

bool SlurmScheduler::IsConfigured() const {
  return !Environment("SLURM_CONF").empty() || !Environment("SLURM_CONF_SERVER").empty() ||
         Exists("/etc/slurm/slurm.conf") || Exists("/run/slurm/conf/slurm.conf");
}

std::optional<JobReference> SlurmScheduler::ParseJobId(absl::string_view typed) const {
  return ParseSlurmJobId(typed);
}

absl::StatusOr<CommandResult> SlurmScheduler::Run(std::vector<std::string> arguments) const {
  // These variables filter and reformat the output, or send the query to another cluster.
  return RunCommand(
      {.arguments = std::move(arguments),
       .unset_prefixes = {"SQUEUE_", "SCONTROL_", "SINFO_", "SACCT_", "SLURM_CLUSTERS="},
       .variables = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"},
       .timeout_seconds = timeout_seconds_});
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::Squeue(
    const std::vector<std::string>& selection) const {
  const std::string separator = absl::StrCat("|", RandomToken(), "|");
  std::vector<std::string> arguments = {"squeue",      "--noheader",
                                        "--all",       "--local",
                                        "--noconvert", "--Format=" + SqueueFormat(separator)};
  arguments.insert(arguments.end(), selection.begin(), selection.end());
  ASSIGN_OR_RETURN(const CommandResult result, Run(std::move(arguments)));
  if (!result.succeeded) {
    if (absl::StrContains(result.errors, "Invalid job id")) return std::vector<v1::Facts>();
    return SqueueFailure(result, timeout_seconds_);
  }
  absl::StatusOr<std::vector<v1::Facts>> jobs = ParseSqueue(result.output, separator);
  if (!jobs.ok()) return NotUnderstood("squeue", jobs.status());
  std::stable_sort(jobs->begin(), jobs->end(), InDisplayOrder);
  return jobs;
}

std::vector<v1::Facts> SlurmScheduler::Sacct(const JobReference& job) const {
  const CommandResult result =
      Run({"sacct", "--noheader", "--parsable2", "--noconvert", "--allusers", "--jobs=" + job.id,
           absl::StrCat("--format=", kSacctColumns)})
          .value_or(CommandResult());
  std::vector<v1::Facts> jobs;
  SacctRows rows(absl::StrSplit(kSacctColumns, ','),
                 [&jobs](v1::Facts facts) { jobs.push_back(std::move(facts)); });
  for (const absl::string_view line : absl::StrSplit(result.output, '\n', absl::SkipEmpty()))
    rows.Add(absl::StrSplit(line, '|'), "|").IgnoreError();
  rows.Finish();
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::FindJob(const JobReference& job) const {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, Squeue({"--states=all", "--jobs=" + job.id}));
  // Asked for one component of a heterogeneous job, squeue prints them all.
  if (absl::StrContains(job.id, '+')) {
    std::erase_if(jobs, [&job](const v1::Facts& facts) { return facts.display_id() != job.id; });
  }
  if (jobs.empty()) jobs = Sacct(job);
  if (jobs.empty()) return UnknownJob("Slurm", job.id);
  if (jobs.size() == 1) AddHostShares(jobs[0]);
  return jobs;
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::FindJobs(
    const std::vector<std::string>& job_ids) const {
  return Squeue({"--states=all", "--jobs=" + absl::StrJoin(job_ids, ",")});
}

std::string SlurmScheduler::CachedOutput(const std::vector<std::string>& arguments,
                                         double key) const {
  return answers_.Get(absl::StrCat(absl::StrJoin(arguments, " "), "@", static_cast<int64_t>(key)),
                      [&] {
                        const absl::StatusOr<CommandResult> result = Run(arguments);
                        return result.ok() && result->succeeded ? result->output : "";
                      });
}

void SlurmScheduler::AddHostShares(v1::Facts& facts) const {
  if (facts.hosts_size() < 2 || facts.hosts_incomplete() || !facts.host_cpus().empty()) return;
  ReadHostShares(
      CachedOutput({"scontrol", "--details", "show", "job", facts.job_id()}, facts.start_time()),
      facts);
}

void SlurmScheduler::AddDetails(v1::Facts& facts) const {
  if (!facts.has_start_time()) return;
  AddHostShares(facts);
  const std::string partition =
      CachedOutput({"scontrol", "--oneliner", "--all", "show", "partition", facts.queue()});
  if (partition.empty()) return;
  *facts.mutable_limits() =
      ParseQueueLimits(partition, CachedOutput({"scontrol", "show", "config"}),
                       CachedOutput({"sinfo", "--noheader", "--exact", "--format=%m",
                                     "--partition=" + facts.queue()}));
}

std::optional<OwnJob> SlurmScheduler::FindOwnJob() const {
  OwnJob job{.job_id = Environment("SLURM_JOB_ID"),
             .queue = Environment("SLURM_JOB_PARTITION"),
             .user = Environment("SLURM_JOB_USER")};
  if (!ParseUnsigned32(job.job_id)) return std::nullopt;
  const std::string context = Environment("SLURM_SCRIPT_CONTEXT");
  job.is_on_every_node = context == "epilog_slurmd";
  if (context == "epilog_slurmctld") job.first_host = FirstHost(Environment("SLURM_JOB_NODELIST"));
  if (job.is_on_every_node || !job.first_host.empty())
    job.wait_status = ParseUnsigned32(Environment("SLURM_JOB_EXIT_CODE"));
  return job;
}

std::vector<std::string> SlurmScheduler::Directives(const v1::Facts& facts,
                                                    const v1::Change& change,
                                                    const v1::Change& /*all*/) const {
  return SlurmDirectives(facts, change);
}

absl::StatusOr<std::vector<v1::Facts>> SlurmScheduler::ListJobs(std::optional<uid_t> uid) const {
  if (!uid) return Squeue({});
  return Squeue({absl::StrCat("--user=", *uid)});
}

absl::StatusOr<std::vector<uint32_t>> SlurmScheduler::FindGpus(const std::string& job_id,
                                                               const std::string& host) const {
  ASSIGN_OR_RETURN(const CommandResult result,
                   Run({"scontrol", "--all", "--details", "show", "job", job_id}));
  if (!result.succeeded) return QueryFailure("Slurm", "scontrol", result, timeout_seconds_);
  return ParseGpuIndices(result.output, job_id, host);
}

bool SlurmScheduler::HasNode(const std::string& name) const {
  const absl::StatusOr<CommandResult> result = Run({"scontrol", "--all", "show", "node", name});
  return result.ok() && result->succeeded;
}

std::map<std::string, std::string> SlurmScheduler::FindAddresses(
    const std::vector<std::string>& hosts) const {
  const absl::StatusOr<CommandResult> result =
      Run({"scontrol", "--oneliner", "--all", "show", "node", CompressHostList(hosts)});
  return ParseNodeAddresses(result.ok() ? result->output : "");
}

}  // namespace jobtop
