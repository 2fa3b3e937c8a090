#include "schedulers/slurm/slurm_records.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {
namespace {

std::optional<double> SacctSpan(absl::string_view text) {
  const size_t dash = text.find('-');
  const std::optional<double> rest = ParseSpan(text.substr(dash + 1));
  if (!rest || dash == absl::string_view::npos) return rest;
  const std::optional<uint32_t> days = ParseUnsigned32(text.substr(0, dash));
  return days ? std::optional(*days * 86400.0 + *rest) : std::nullopt;
}

// Without --noconvert, 1024 is written 1K.
std::optional<uint32_t> SacctCount(std::initializer_list<absl::string_view> texts) {
  for (const absl::string_view text : texts) {
    if (const std::optional<uint64_t> count = ParseBytes(text); count > 0U && count <= UINT32_MAX)
      return count;
  }
  return std::nullopt;
}

absl::Status AddSacctTimes(const JobFields& row, v1::Facts& facts) {
  for (const char* name : {"submit", "eligible", "start", "end"}) {
    if (!row[name].empty() && absl::ascii_isdigit(row[name][0]) && !ParseMoment(row[name]) &&
        row[name] != "0")
      return absl::DataLossError(absl::StrCat("its ", name, " is not a time"));
  }
  for (const char* name : {"elapsed", "totalcpu"}) {
    if (!row[name].empty() && row[name] != "INVALID" && !SacctSpan(row[name]))
      return absl::DataLossError(absl::StrCat("its ", name, " is not a duration"));
  }
  if (const auto time = ParseMoment(row["submit"])) facts.set_submit_time(*time);
  if (const auto time = ParseMoment(row["eligible"])) facts.set_eligible_time(*time);
  if (const auto time = ParseMoment(row["start"]); time && row["nodelist"] != "None assigned")
    facts.set_start_time(*time);
  if (const auto time = ParseMoment(row["end"])) facts.set_end_time(*time);
  if (facts.has_start_time() && facts.has_end_time())
    facts.set_wall_seconds(std::max(facts.end_time() - facts.start_time(), 0.0));
  if (const auto seconds = SacctSpan(row[row["elapsedraw"].empty() ? "elapsed" : "elapsedraw"]))
    facts.set_wall_seconds(*seconds);
  if (const auto minutes = ParseAmount(row["timelimitraw"]))
    facts.set_time_limit_seconds(60 * *minutes);
  if (const auto seconds = SacctSpan(row["timelimit"])) facts.set_time_limit_seconds(*seconds);
  return absl::OkStatus();
}

void AddSacctAllocation(const JobFields& row, v1::Facts& facts) {
  const absl::string_view tres = row["alloctres"];
  if (row["nodelist"] != "None assigned") {
    for (std::string& host : ExpandHostList(row["nodelist"]).value_or(std::vector<std::string>()))
      facts.add_hosts(std::move(host));
  }
  const std::optional<uint32_t> nodes =
      SacctCount({row["nnodes"], row["allocnodes"], SlurmValue(tres, ',', "node")});
  if (nodes && facts.hosts().empty()) facts.set_node_count(*nodes);
  v1::Resources& held = *facts.mutable_allocation();
  if (const auto cpus = SacctCount(
          {row["alloccpus"], row["ncpus"], SlurmValue(tres, ',', "cpu"), row["reqcpus"]}))
    held.set_cpus(*cpus);
  if (facts.hosts_size() == 1 && held.has_cpus()) facts.add_host_cpus(held.cpus());
  ReadGpuCount(tres, facts);

  // Until 21.08 a letter says whether the amount is for each CPU or for each node.
  absl::string_view asked = row["reqmem"];
  const bool per_cpu = absl::ConsumeSuffix(&asked, "c");
  const bool per_node = absl::ConsumeSuffix(&asked, "n");
  const uint64_t factor =
      per_cpu ? held.cpus() : (per_node ? nodes.value_or(std::max(facts.hosts_size(), 1)) : 1);
  const uint64_t bytes = ParseBytes(SlurmValue(tres, ',', "mem"), kMiB)
                             .value_or(ParseBytes(asked, kMiB).value_or(0) * factor);
  if (bytes > 0) held.set_memory_bytes(bytes);
  facts.mutable_request()->set_memory_form(per_cpu ? v1::MEMORY_FORM_PER_CPU
                                                   : v1::MEMORY_FORM_UNSPECIFIED);
}

absl::StatusOr<v1::Facts> SacctJob(const JobFields& row, absl::string_view id) {
  v1::Facts facts;
  facts.set_scheduler("slurm");
  facts.set_display_id(std::string(id));
  facts.set_job_id(row["jobidraw"].empty() ? facts.display_id() : row.Text("jobidraw"));
  if (const auto tasks = CountArrayTasks(id)) facts.set_task_count(*tasks);
  facts.set_user(row.Text(row["user"].empty() ? "uid" : "user"));
  if (const auto uid = ParseUnsigned32(row["uid"])) facts.set_uid(*uid);
  facts.set_group(row.Text("group"));
  facts.set_account(row.Text("account"));
  facts.set_queue(row.Text("partition"));
  facts.set_cluster(row.Text("cluster"));
  facts.set_name(row.Text("jobname"));
  facts.set_comment(row.Text("comment"));
  facts.set_work_dir(row.Text("workdir"));
  RETURN_IF_ERROR(AddSacctTimes(row, facts));
  AddSacctAllocation(row, facts);
  const std::string state = absl::AsciiStrToUpper(row["state"].substr(0, row["state"].find(' ')));
  facts.set_state(SlurmState(state));
  const bool is_open = !row["end"].empty() && !facts.has_end_time();
  if (state == "REQUEUED" || state == "RESIZING" || facts.state() == v1::JOB_STATE_UNSPECIFIED)
    facts.set_state(is_open ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_ENDED);
  if (state == "REQUEUED" && !is_open) facts.set_state(v1::JOB_STATE_REQUEUED);
  facts.set_resized(state == "RESIZING" && !is_open);
  // A spreadsheet turns "3:0" into a time, of which only the hours are still right.
  const absl::string_view exit = row["exitcode"];
  if (facts.state() == v1::JOB_STATE_FAILED && !ReadSlurmExit(exit, facts)) {
    if (const auto code = ParseUnsigned32(exit.substr(0, exit.find(':'))); code > 0U)
      facts.set_exit_code(*code);
  }
  if (const auto seconds = SacctSpan(row["totalcpu"])) {
    facts.mutable_accounted()->set_cpu_seconds(*seconds);
  } else if (const auto user = SacctSpan(row["usercpu"])) {
    facts.mutable_accounted()->set_cpu_seconds(*user + SacctSpan(row["systemcpu"]).value_or(0));
  }
  return facts;
}

}  // namespace

SacctRows::SacctRows(const std::vector<std::string>& columns, Sink sink) : sink_(std::move(sink)) {
  for (const std::string& name : columns)
    columns_.push_back(
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(name.substr(0, name.find('%')))));
  while (!columns_.empty() && columns_.back().empty()) columns_.pop_back();
}

bool SacctRows::has_job_id() const {
  return std::ranges::count(columns_, "jobid") + std::ranges::count(columns_, "jobidraw") > 0;
}

void SacctRows::AddStep(const JobFields& row) {
  if (!job_) return;
  step_cpu_seconds_ += SacctSpan(row["totalcpu"]).value_or(0);
  const uint32_t tasks = SacctCount({row["ntasks"]}).value_or(1);
  most_step_tasks_ = std::max(most_step_tasks_, tasks);
  // MaxRSS is that of the largest task.
  const uint64_t bytes = ParseBytes(SlurmValue(row["tresusageintot"], ',', "mem"))
                             .value_or(ParseBytes(row["maxrss"]).value_or(0) * tasks);
  if (bytes > job_->accounted().memory_peak_bytes())
    job_->mutable_accounted()->set_memory_peak_bytes(bytes);
}

absl::Status SacctRows::Add(std::vector<std::string> cells, const std::string& delimiter) {
  while (cells.size() > columns_.size() && absl::StripAsciiWhitespace(cells.back()).empty())
    cells.pop_back();
  // Nothing is escaped, so a job's name can hold the delimiter.
  const auto name = static_cast<size_t>(std::ranges::find(columns_, "jobname") - columns_.begin());
  while (cells.size() > columns_.size() && name < columns_.size()) {
    absl::StrAppend(&cells[name], delimiter, cells[name + 1]);
    cells.erase(cells.begin() + static_cast<ptrdiff_t>(name) + 1);
  }
  if (cells.size() != columns_.size())
    return absl::DataLossError(
        absl::StrCat("it has ", FormatCount(cells.size(), "field"), ", not ", columns_.size()));
  JobFields row;
  for (size_t i = 0; i < cells.size(); ++i) row.Add(columns_[i], cells[i]);
  const absl::string_view id = row[row["jobid"].empty() ? "jobidraw" : "jobid"];
  if (absl::StartsWithIgnoreCase(id, "jobid")) return absl::OkStatus();  // Two outputs in one file.
  if (id.empty() || !absl::ascii_isdigit(id[0])) return absl::DataLossError("it has no job id");
  // A spreadsheet makes 123 of 123.0, but a step has no user, partition or limit.
  const bool was_step =
      job_ && job_->display_id() == id && row["user"].empty() && row["partition"].empty() &&
      row["timelimit"].empty() &&
      (!job_->user().empty() || !job_->queue().empty() || job_->has_time_limit_seconds());
  if (was_step || absl::StrContains(id, '.')) {
    if (!job_ || job_->display_id() != id.substr(0, id.find('.')))
      return absl::DataLossError("it is a step that does not follow its job");
    if (!first_step_time_) first_step_time_ = ParseMoment(row["start"]);
    if (absl::EndsWith(id, ".batch")) job_->set_script_host(row.Text("nodelist"));
    AddStep(row);
    return absl::OkStatus();
  }
  Finish();
  ASSIGN_OR_RETURN(job_, SacctJob(row, id));
  AddStep(row);
  return absl::OkStatus();
}

void SacctRows::Finish() {
  std::optional<v1::Facts> job = std::exchange(job_, std::nullopt);
  const double step_seconds = std::exchange(step_cpu_seconds_, 0);
  const uint32_t tasks = std::exchange(most_step_tasks_, 0);
  const std::optional<double> first_step_time = std::exchange(first_step_time_, std::nullopt);
  if (!job) return;
  // Slurm can write the submission as the start of a record that ends in a resize.
  if (job->resized() && job->start_time() == job->submit_time() &&
      first_step_time > job->start_time()) {
    const double wait = first_step_time.value_or(0) - job->start_time();
    job->set_start_time(job->start_time() + wait);
    job->set_wall_seconds(std::max(job->wall_seconds() - wait, 0.0));
  }
  // A job's row holds the sum of its steps, where it holds anything.
  if (job->accounted().cpu_seconds() == 0 && step_seconds > 0)
    job->mutable_accounted()->set_cpu_seconds(step_seconds);
  // sacct counts the tasks of steps, not those that the job asked for, and mpirun starts its ranks
  // with a step of one task on each node, or with none. So only a step that fills the job tells.
  if (tasks == job->allocation().cpus()) {
    job->mutable_request()->set_tasks(tasks);
    job->mutable_request()->set_cpus_per_task(1);
  }
  sink_(*std::move(job));
}

absl::StatusOr<std::vector<v1::Facts>> ParseSacct(absl::string_view output,
                                                  const std::string& separator) {
  const std::vector<std::string> columns = absl::StrSplit(kSacctColumns, ',');
  const std::vector<std::string> cells = absl::StrSplit(output, separator);
  if (cells.size() % columns.size() != 1 || !absl::StripAsciiWhitespace(cells.back()).empty())
    return absl::InternalError("it has the wrong number of fields");
  std::vector<v1::Facts> jobs;
  SacctRows rows(columns, [&jobs](v1::Facts facts) { jobs.push_back(std::move(facts)); });
  for (auto first = cells.begin(); first + 1 != cells.end(); first += std::ssize(columns)) {
    std::vector<std::string> row(first, first + std::ssize(columns));
    absl::StripAsciiWhitespace(&row.front());
    const std::string& state = row[std::ranges::find(columns, "State") - columns.begin()];
    if (SlurmState(state.substr(0, state.find(' '))) == v1::JOB_STATE_UNSPECIFIED)
      return absl::InternalError(absl::StrCat("it gives State as '", state.substr(0, 40), "'"));
    RETURN_IF_ERROR(rows.Add(std::move(row), separator));
  }
  rows.Finish();
  return jobs;
}

}  // namespace jobtop
