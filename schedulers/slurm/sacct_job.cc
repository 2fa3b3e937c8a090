#include "schedulers/slurm/sacct_job.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/units.h"
#include "model/job_states.h"
#include "schedulers/slurm/slurm_files.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_output.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

constexpr absl::string_view kNoNodes = "None assigned";

// The items of a list of TRES that describe an allocation or a request.
struct TresItems {
  explicit TresItems(absl::string_view list) {
    ForEachTres(list, [this](absl::string_view name, absl::string_view value) {
      if (name == "cpu") cpus = ParseWrittenCount(value).value_or(0);
      if (name == "node") nodes = ParseWrittenCount(value).value_or(0);
      if (name == "mem") memory_bytes = ParseWrittenBytes(value, kMiB).value_or(0);
      if (name == "energy") energy = value;
      has_gpus = has_gpus || absl::StartsWith(name, "gres/gpu");
    });
  }

  uint64_t cpus = 0;
  uint64_t nodes = 0;
  uint64_t memory_bytes = 0;
  absl::string_view energy;
  bool has_gpus = false;
};

// Returns the first count above 0 in these columns, or else `otherwise`.
uint32_t FirstCount(const SacctRow& row, std::initializer_list<Sacct> columns, uint64_t otherwise,
                    SacctValues& values) {
  for (const Sacct column : columns) {
    const uint64_t count = values.Count(row, column).value_or(0);
    if (count > 0 && count <= UINT32_MAX) return count;
  }
  return otherwise <= UINT32_MAX ? otherwise : 0;
}

std::vector<std::string> HostsIn(absl::string_view list) {
  if (list == kNoNodes) return {};
  return ExpandHostList(list).value_or(std::vector<std::string>());
}

// Sets the number and type of the job's GPUs. Row is SacctRow or KeptSacctRow.
template <typename Row>
void ReadSacctGpus(const Row& row, v1::Facts& facts) {
  ReadGpuCount(row[row[Sacct::kAllocTres].empty() ? Sacct::kReqTres : Sacct::kAllocTres], facts);
  if (facts.has_gpu_count()) return;
  // Before Slurm 20.11 there was this column, with values such as "gpu:2" and "gpu:k80:2".
  for (const absl::string_view item : absl::StrSplit(row[Sacct::kAllocGres], ',')) {
    const std::optional<uint32_t> count = ParseUnsigned32(item.substr(item.rfind(':') + 1));
    if (absl::StartsWith(item, "gpu:") && count > 0U)
      facts.set_gpu_count(facts.gpu_count() + count.value_or(0));
  }
}

// A site that does not measure energy records 0, or the largest 64-bit number.
std::optional<double> FirstEnergy(std::initializer_list<absl::string_view> texts) {
  for (absl::string_view text : texts) {
    if (text.empty()) continue;
    const size_t prefix = absl::string_view("KMGT").find(text.back());
    if (prefix != absl::string_view::npos) text.remove_suffix(1);
    const double joules = prefix == absl::string_view::npos
                              ? static_cast<double>(ParseWrittenCount(text).value_or(0))
                              : ParseAmount(text).value_or(0) * std::pow(1000, prefix + 1);
    if (joules > 0 && joules < 1e16) return joules;
  }
  return std::nullopt;
}

void DescribeNames(const KeptSacctRow& row, v1::Facts& facts) {
  facts.set_user(row.Text(row[Sacct::kUser].empty() ? Sacct::kUid : Sacct::kUser));
  if (const auto uid = ParseUnsigned32(row[Sacct::kUid])) facts.set_uid(*uid);
  facts.set_group(row.Text(Sacct::kGroup));
  facts.set_account(row.Text(Sacct::kAccount));
  facts.set_queue(row.Text(Sacct::kPartition));
  facts.set_cluster(row.Text(Sacct::kCluster));
  facts.set_name(row.Text(Sacct::kJobName));
  facts.set_comment(row.Text(Sacct::kComment));
  facts.set_work_dir(row.Text(Sacct::kWorkDir));
  facts.set_qos(row.Text(Sacct::kQos));
  // The file may be from another machine, so only the owner's and root's user ids become names.
  if (absl::string_view by = row[Sacct::kState];
      absl::ConsumePrefix(&by, "CANCELLED by ") && !IsCutShort(by))
    facts.set_cancelled_by(by == row[Sacct::kUid] ? facts.user()
                                                  : std::string(by == "0" ? "root" : by));
}

// A spreadsheet turns "3:0" into a time, of which only the hours are still right.
void DescribeExit(absl::string_view exit, v1::Facts& facts) {
  if (ReadSlurmExit(exit, facts)) return;
  if (const auto code = ParseUnsigned32(exit.substr(0, exit.find(':'))); code > 0U)
    facts.set_exit_code(code.value_or(0));
}

void DescribeTotals(const StepTotals& totals, v1::Facts& facts) {
  if (totals.oom_kills > 0) facts.mutable_accounted()->set_oom_kills(totals.oom_kills);
  if (totals.memory_peak_bytes == 0) return;
  facts.mutable_accounted()->set_memory_peak_bytes(totals.memory_peak_bytes);
  // With jobacct_gather/cgroup on cgroup v2, MaxRSS includes page cache. A record does not say how
  // it was measured.
  facts.set_accounted_includes_cache(true);
  if (totals.memory_peak_upper_bytes > totals.memory_peak_bytes)
    facts.mutable_accounted()->set_memory_peak_upper_bytes(totals.memory_peak_upper_bytes);
}

}  // namespace

void SacctJob::ReadTimes(const SacctRow& row, SacctValues& values) {
  Figures& job = figures_;
  job.submit_time = values.Time(row, Sacct::kSubmit);
  job.eligible_time = values.Time(row, Sacct::kEligible);
  if (row[Sacct::kNodeList] != kNoNodes) job.start_time = values.Time(row, Sacct::kStart);
  job.end_time = values.Time(row, Sacct::kEnd);
  job.wall_seconds = values.Count(row, Sacct::kElapsedRaw);
  if (!job.wall_seconds) job.wall_seconds = values.Seconds(row, Sacct::kElapsed);
  if (!job.wall_seconds && job.start_time && job.end_time)
    job.wall_seconds = std::max(*job.end_time - *job.start_time, 0.0);
  job.time_limit_seconds = values.Seconds(row, Sacct::kTimelimit);
  if (const auto minutes = values.Count(row, Sacct::kTimelimitRaw);
      !job.time_limit_seconds && minutes)
    job.time_limit_seconds = 60 * static_cast<double>(*minutes);

  job.cpu_seconds = values.Seconds(row, Sacct::kTotalCpu);
  if (!job.cpu_seconds) {
    const std::optional<double> user = values.Seconds(row, Sacct::kUserCpu);
    if (user) job.cpu_seconds = *user + values.Seconds(row, Sacct::kSystemCpu).value_or(0);
  }
  if (job.wall_seconds && job.cpus > 0) return;
  // Despite their names, these columns have the wall time multiplied by the CPUs.
  std::optional<double> core_seconds = values.Count(row, Sacct::kCpuTimeRaw);
  if (!core_seconds) core_seconds = values.Seconds(row, Sacct::kCpuTime);
  if (core_seconds && job.cpus > 0) job.wall_seconds = *core_seconds / job.cpus;
  if (core_seconds && job.cpus == 0 && job.wall_seconds > 0)
    job.cpus = static_cast<uint32_t>(
        std::min<double>(std::round(*core_seconds / job.wall_seconds.value_or(1)), UINT32_MAX));
}

void SacctJob::ReadAllocation(const SacctRow& row, SacctValues& values) {
  Figures& job = figures_;
  const TresItems tres(row[Sacct::kAllocTres]);
  job.nodes = FirstCount(row, {Sacct::kNNodes, Sacct::kAllocNodes}, tres.nodes, values);
  if (job.nodes == 0 && !row[Sacct::kNodeList].empty())
    job.nodes = HostsIn(row[Sacct::kNodeList]).size();
  job.cpus = FirstCount(row, {Sacct::kAllocCpus, Sacct::kNCpus}, tres.cpus, values);
  if (job.cpus == 0) job.cpus = FirstCount(row, {Sacct::kReqCpus}, 0, values);
  job.energy_joules =
      FirstEnergy({row[Sacct::kConsumedEnergyRaw], tres.energy, row[Sacct::kConsumedEnergy]});

  // Before Slurm 21.08, a letter says whether the amount is for each CPU or for each node.
  absl::string_view requested = row[Sacct::kReqMem];
  job.memory_is_per_cpu = absl::ConsumeSuffix(&requested, "c");
  const bool is_per_node = absl::ConsumeSuffix(&requested, "n");
  job.memory_bytes = tres.memory_bytes;
  if (job.memory_bytes == 0 && !requested.empty()) {
    const std::optional<uint64_t> bytes = ParseWrittenBytes(requested, kMiB);
    if (!bytes) values.NoteUnread(row, Sacct::kReqMem);
    job.memory_bytes = bytes.value_or(0) * (job.memory_is_per_cpu ? job.cpus : 1) *
                       (is_per_node ? std::max(job.nodes, 1U) : 1);
  }

  const absl::string_view list =
      row[row[Sacct::kAllocTres].empty() ? Sacct::kReqTres : Sacct::kAllocTres];
  if (!list.empty() && !IsCutShort(list)) job.gpus = 0;
  if (!tres.has_gpus && !row[Sacct::kAllocTres].empty() && row[Sacct::kAllocGres].empty()) return;
  if (list.empty() && row[Sacct::kAllocGres].empty()) return;
  v1::Facts facts;
  ReadSacctGpus(row, facts);
  if (facts.has_gpu_count()) job.gpus = facts.gpu_count();
  job.has_gpu_slices = absl::StrContains(facts.gpu_type(), "g.");
}

void SacctJob::ReadState(const SacctRow& row, SacctValues& values) {
  const absl::string_view word = SacctStateWord(row[Sacct::kState]);
  if (word.empty()) values.NoteUnread(row, Sacct::kState);
  state_ = SlurmState(word);
  if (word.empty() || word == "REQUEUED" || word == "RESIZING") {
    const bool is_open = row[Sacct::kEnd] == "Unknown" || row[Sacct::kEnd] == "None";
    state_ = word == "REQUEUED" ? v1::JOB_STATE_REQUEUED : v1::JOB_STATE_ENDED;
    if (is_open) state_ = v1::JOB_STATE_RUNNING;
    figures_.is_resized = word == "RESIZING" && !is_open;
  }
  Figures& job = figures_;
  if (HasEnded(state_) && row[Sacct::kEnd].empty() && job.start_time && job.wall_seconds)
    job.end_time = *job.start_time + *job.wall_seconds;
  if (row[Sacct::kStart].empty() && job.end_time && job.wall_seconds > 0.0)
    job.start_time = *job.end_time - job.wall_seconds.value_or(0);
}

void SacctJob::Begin(const SacctRow& row, absl::string_view id, SacctValues& values) {
  id_.assign(id.data(), id.size());
  row_.Assign(row);
  figures_ = {};
  steps_.clear();
  script_host_.clear();
  ReadAllocation(row, values);
  ReadTimes(row, values);
  ReadState(row, values);
  // sacct leaves these empty for a job, but seff and people who tidy a file fill them in.
  if (row[Sacct::kMaxRss].empty() && row[Sacct::kTresUsageInTot].empty()) return;
  SacctRow use = row;
  use[Sacct::kTotalCpu] = {};
  steps_.push_back(ReadSacctStep(use, "", values));
}

void SacctJob::BeginWithStep(const SacctRow& row, absl::string_view id, SacctValues& values) {
  SacctRow of_job = row;
  for (const Sacct column : {Sacct::kJobIdRaw, Sacct::kMaxRss, Sacct::kTresUsageInTot,
                             Sacct::kTotalCpu, Sacct::kUserCpu})
    of_job[column] = {};
  Begin(of_job, id, values);
  figures_.has_only_steps = true;
}

void SacctJob::AddStep(const SacctRow& row, absl::string_view name, SacctValues& values) {
  if (name == "batch")
    script_host_.assign(row[Sacct::kNodeList].data(), row[Sacct::kNodeList].size());
  steps_.push_back(ReadSacctStep(row, name, values));
}

void SacctJob::AddStepsOf(const SacctJob& other) {
  steps_.insert(steps_.end(), other.steps_.begin(), other.steps_.end());
  script_host_ = other.script_host_;
}

// The script's step lasts as long as its job. Without it, steps are taken to have run in turn.
void SacctJob::TakeTimesFromSteps() {
  Figures& job = figures_;
  double longest = 0;
  double sum = 0;
  bool has_script = false;
  for (const SacctStep& step : steps_) {
    longest = std::max(longest, step.seconds.value_or(0));
    sum += step.seconds.value_or(0);
    has_script = has_script || (step.program.empty() && step.tasks);
    job.cpus = std::max(job.cpus, step.cpus);
    if (step.start_time && job.start_time)
      job.start_time = std::min(job.start_time, step.start_time);
    job.end_time = std::max(job.end_time, step.end_time);
  }
  if (job.wall_seconds) job.wall_seconds = has_script ? longest : sum;
  if (job.start_time && job.end_time && !row_[Sacct::kEnd].empty())
    job.wall_seconds = std::max(*job.end_time - *job.start_time, 0.0);
}

void SacctJob::End() {
  Figures& job = figures_;
  if (job.has_only_steps) TakeTimesFromSteps();
  // Slurm can write the submission as the start of a record that ends in a resize.
  if (job.is_resized && job.start_time && job.start_time == job.submit_time) {
    const auto first = std::ranges::find_if(
        steps_, [](const SacctStep& step) { return step.start_time.has_value(); });
    const double wait =
        first == steps_.end() ? 0 : std::max(first->start_time.value_or(0) - *job.start_time, 0.0);
    *job.start_time += wait;
    job.wall_seconds = std::max(job.wall_seconds.value_or(0) - wait, 0.0);
  }
  const double wall_seconds = job.wall_seconds.value_or(0);
  StepTotals& totals = job.totals = AddUpSteps(steps_, job.cpus, wall_seconds);
  if (job.memory_bytes > 0)
    totals.memory_peak_upper_bytes = std::min(totals.memory_peak_upper_bytes, job.memory_bytes);
  // A job's row holds the sum of its steps, where it holds anything. TotalCPU counts milliseconds,
  // so for a job that ran, 0 means that it was not recorded.
  if (job.cpu_seconds.value_or(0) == 0 && (totals.cpu_seconds || job.wall_seconds != 0.0))
    job.cpu_seconds = totals.cpu_seconds;
  // NVML has no utilisation for a MIG slice, such as "1g.10gb", and Slurm records 0 for it.
  if (totals.busy_gpu_seconds && job.gpus > 0U && !job.has_gpu_slices && wall_seconds > 0)
    job.gpu_utilization =
        std::min(*totals.busy_gpu_seconds / wall_seconds / job.gpus.value_or(1), 1.0);
}

JobRecord SacctJob::Record() const {
  const Figures& job = figures_;
  JobRecord record{.job_id = id_,
                   .is_id_cut = IsCutShort(id_),
                   .cluster = row_[Sacct::kCluster],
                   .user = row_[row_[Sacct::kUser].empty() ? Sacct::kUid : Sacct::kUser],
                   .group = row_[Sacct::kGroup],
                   .account = row_[Sacct::kAccount],
                   .queue = row_[Sacct::kPartition],
                   .state = job.totals.oom_kills > 0 ? v1::JOB_STATE_OUT_OF_MEMORY : state_,
                   .tasks = std::max(CountArrayTasks(id_).value_or(1), 1U),
                   .cpus = job.cpus,
                   .nodes = job.nodes,
                   .submit_time = job.submit_time.value_or(0),
                   .eligible_time = job.eligible_time.value_or(job.submit_time.value_or(0)),
                   .start_time = job.start_time.value_or(0),
                   .end_time = job.end_time.value_or(0),
                   .wall_seconds = job.wall_seconds,
                   .time_limit_seconds = job.time_limit_seconds.value_or(0),
                   .cpu_seconds = job.cpu_seconds,
                   .memory_peak_bytes = job.totals.memory_peak_bytes,
                   .memory_peak_upper_bytes = job.totals.memory_peak_upper_bytes,
                   .memory_limit_bytes = job.memory_bytes,
                   .gpus = job.gpus,
                   .gpu_efficiency = job.gpu_utilization,
                   .energy_joules = job.energy_joules};
  // The fault goes by the worst that the steps allow, and the report by what is certain.
  record.fault = GuessFault(record);
  record.state = state_;
  return record;
}

std::vector<ProgramTime> SacctJob::Programs() const {
  std::vector<ProgramTime> programs;
  if (row_[Sacct::kJobName].empty()) return programs;
  for (const SacctStep& step : steps_) {
    programs.push_back(
        {step.program.empty() ? absl::string_view("(script)") : step.program, step.cpu_seconds});
  }
  return programs;
}

void SacctJob::DescribeRequest(v1::Facts& facts) const {
  const Figures& job = figures_;
  v1::JobRequest& request = *facts.mutable_request();
  if (job.memory_is_per_cpu) request.set_memory_form(v1::MEMORY_FORM_PER_CPU);
  // A job that uses one thread of each core gets the memory that it requested for with each CPU for
  // only half of its CPUs.
  const TresItems requested(row_[Sacct::kReqTres]);
  if (requested.cpus > 0 && requested.cpus != job.cpus)
    request.add_options(absl::StrCat("cpus=", requested.cpus));
  if (requested.cpus > 0 && requested.memory_bytes > 0 && job.cpus % 2 == 0 &&
      requested.memory_bytes / requested.cpus == job.memory_bytes / std::max(job.cpus / 2, 1U))
    request.set_usable_cpus(job.cpus / 2);
  // sacct counts the tasks of steps, not those that the job asked for, and mpirun starts its ranks
  // with a step of one task on each node, or with no step. So only a step that has a task for each
  // of the job's CPUs shows the job's number of tasks.
  if (std::max(job.totals.most_tasks, 1U) == job.cpus) {
    request.set_tasks(job.cpus);
    request.set_cpus_per_task(1);
  }
}

v1::Facts SacctJob::Facts() const {
  const Figures& job = figures_;
  v1::Facts facts;
  facts.set_scheduler("slurm");
  facts.set_display_id(id_);
  const absl::string_view raw_id = row_[Sacct::kJobIdRaw];
  facts.set_job_id(ParseUnsigned(raw_id) ? std::string(raw_id) : id_);
  if (const auto tasks = CountArrayTasks(id_)) facts.set_task_count(*tasks);
  DescribeNames(row_, facts);
  facts.set_state(state_);
  facts.set_resized(job.is_resized);
  if (state_ == v1::JOB_STATE_FAILED) DescribeExit(row_[Sacct::kExitCode], facts);

  if (job.submit_time) facts.set_submit_time(*job.submit_time);
  if (job.eligible_time) facts.set_eligible_time(*job.eligible_time);
  if (job.start_time) facts.set_start_time(*job.start_time);
  if (job.end_time) facts.set_end_time(*job.end_time);
  if (job.wall_seconds) facts.set_wall_seconds(*job.wall_seconds);
  if (job.time_limit_seconds) facts.set_time_limit_seconds(*job.time_limit_seconds);

  for (std::string& host : HostsIn(row_[Sacct::kNodeList])) facts.add_hosts(std::move(host));
  if (facts.hosts().empty() && job.nodes > 0) facts.set_node_count(job.nodes);
  facts.set_script_host(script_host_);
  v1::Resources& allocation = *facts.mutable_allocation();
  if (job.cpus > 0) allocation.set_cpus(job.cpus);
  if (job.cpus > 0 && facts.hosts_size() == 1) facts.add_host_cpus(job.cpus);
  if (job.memory_bytes > 0) allocation.set_memory_bytes(job.memory_bytes);
  ReadSacctGpus(row_, facts);
  DescribeRequest(facts);

  // Its presence marks facts that come from accounting.
  if (!row_[Sacct::kTotalCpu].empty()) facts.mutable_accounted();
  if (job.cpu_seconds) facts.mutable_accounted()->set_cpu_seconds(*job.cpu_seconds);
  if (job.gpu_utilization) facts.set_accounted_gpu_utilization(*job.gpu_utilization);
  if (job.energy_joules) facts.set_accounted_energy_joules(*job.energy_joules);
  DescribeTotals(job.totals, facts);
  SetSlurmFiles(row_[Sacct::kStdOut], row_[Sacct::kStdErr], facts);
  return facts;
}

}  // namespace jobtop
