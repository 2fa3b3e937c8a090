#include "schedulers/slurm/slurm_records.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/slurm/slurm_files.h"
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

// Returns the first of `texts` that is a count above 0. Without --noconvert, sacct writes 1024 as
// 1K.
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
      return absl::DataLossError(absl::StrCat("the column '", name, "' is not a date and time"));
  }
  for (const char* name : {"elapsed", "totalcpu"}) {
    if (!row[name].empty() && row[name] != "INVALID" && !SacctSpan(row[name]))
      return absl::DataLossError(absl::StrCat("the column '", name, "' is not a duration"));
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

void AddSacctGpus(const JobFields& row, v1::Facts& facts) {
  ReadGpuCount(row[row["alloctres"].empty() ? "reqtres" : "alloctres"], facts);
  if (facts.has_gpu_count()) return;
  // Before Slurm 20.11 there was this column, with values such as "gpu:2" and "gpu:k80:2".
  for (const absl::string_view item : absl::StrSplit(row["allocgres"], ',')) {
    const std::optional<uint32_t> count = ParseUnsigned32(item.substr(item.rfind(':') + 1));
    if (absl::StartsWith(item, "gpu:") && count > 0U)
      facts.set_gpu_count(facts.gpu_count() + count.value_or(0));
  }
}

// A site that does not measure energy records 0, or the largest 64-bit number.
void AddSacctEnergy(const JobFields& row, v1::Facts& facts) {
  for (absl::string_view text :
       {row["consumedenergyraw"], SlurmValue(row["alloctres"], ',', "energy"),
        row["consumedenergy"]}) {
    const size_t prefix = text.empty() ? std::string::npos : std::string("KMGT").find(text.back());
    if (prefix != std::string::npos) text.remove_suffix(1);
    const double joules = ParseAmount(text).value_or(0) *
                          (prefix == std::string::npos ? 1 : std::pow(1000, prefix + 1));
    if (joules > 0 && joules < 1e16) return facts.set_accounted_energy_joules(joules);
  }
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
  v1::Resources& allocation = *facts.mutable_allocation();
  if (const auto cpus = SacctCount(
          {row["alloccpus"], row["ncpus"], SlurmValue(tres, ',', "cpu"), row["reqcpus"]}))
    allocation.set_cpus(*cpus);
  if (facts.hosts_size() == 1 && allocation.has_cpus()) facts.add_host_cpus(allocation.cpus());
  AddSacctGpus(row, facts);
  AddSacctEnergy(row, facts);

  // Before Slurm 21.08, a letter says whether the amount is for each CPU or for each node.
  absl::string_view requested = row["reqmem"];
  const bool per_cpu = absl::ConsumeSuffix(&requested, "c");
  const bool per_node = absl::ConsumeSuffix(&requested, "n");
  const uint64_t factor = per_cpu
                              ? allocation.cpus()
                              : (per_node ? nodes.value_or(std::max(facts.hosts_size(), 1)) : 1);
  const uint64_t bytes = ParseBytes(SlurmValue(tres, ',', "mem"), kMiB)
                             .value_or(ParseBytes(requested, kMiB).value_or(0) * factor);
  if (bytes > 0) allocation.set_memory_bytes(bytes);
  facts.mutable_request()->set_memory_form(per_cpu ? v1::MEMORY_FORM_PER_CPU
                                                   : v1::MEMORY_FORM_UNSPECIFIED);

  // A job that uses one thread of each core gets the memory that it requested for with each CPU for
  // only half of its CPUs.
  const absl::string_view request = row["reqtres"];
  const uint64_t requested_cpus = SacctCount({SlurmValue(request, ',', "cpu")}).value_or(0);
  const uint64_t requested_bytes = ParseBytes(SlurmValue(request, ',', "mem"), kMiB).value_or(0);
  if (requested_cpus > 0 && requested_cpus != allocation.cpus())
    facts.mutable_request()->add_options(absl::StrCat("cpus=", requested_cpus));
  if (requested_cpus > 0 && requested_bytes > 0 && allocation.cpus() % 2 == 0 &&
      requested_bytes / requested_cpus == bytes / std::max(allocation.cpus() / 2, 1U))
    facts.mutable_request()->set_usable_cpus(allocation.cpus() / 2);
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
  facts.set_qos(row.Text("qos"));
  // The file may be from another machine, so only the owner's and root's user ids become names.
  if (absl::string_view by = row["state"]; absl::ConsumePrefix(&by, "CANCELLED by "))
    facts.set_cancelled_by(by == row["uid"] ? facts.user() : std::string(by == "0" ? "root" : by));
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

void SacctRows::AddStep(const JobFields& row, bool is_job) {
  const absl::string_view usage = row["tresusageintot"];
  SacctStep step{
      .start_time = ParseMoment(row["start"]),
      .end_time = ParseMoment(row["end"]),
      .seconds = SacctSpan(row[row["elapsedraw"].empty() ? "elapsed" : "elapsedraw"]),
      .tasks = SacctCount({row["ntasks"]}).value_or(1),
      .cpu_seconds = is_job ? 0 : SacctSpan(row["totalcpu"]).value_or(0),
      .sampled_cpu_seconds = SacctSpan(SlurmValue(usage, ',', "cpu")).value_or(0),
      .gpu_percent = ParseAmount(SlurmValue(usage, ',', "gres/gpuutil")).value_or(0),
      .used_gpu_memory = ParseBytes(SlurmValue(usage, ',', "gres/gpumem")) > 0U,
      .ran_out_of_memory = !is_job && absl::StartsWithIgnoreCase(row["state"], "OUT_OF_ME")};
  // MaxRSS is the peak of the step's largest task, and not of the whole step.
  step.memory_bytes = ParseBytes(SlurmValue(usage, ',', "mem"))
                          .value_or(ParseBytes(row["maxrss"]).value_or(0) * step.tasks);
  steps_.push_back(step);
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
    return absl::DataLossError(absl::StrCat("the row has ", FormatCount(cells.size(), "field"),
                                            ", not ", columns_.size()));
  JobFields row;
  for (size_t i = 0; i < cells.size(); ++i) row.Add(columns_[i], cells[i]);
  const absl::string_view id = row[row["jobid"].empty() ? "jobidraw" : "jobid"];
  // The header of a further output in the same file.
  if (absl::StartsWithIgnoreCase(id, "jobid")) return absl::OkStatus();
  if (id.empty() || !absl::ascii_isdigit(id[0]))
    return absl::DataLossError("the row has no job id");
  // A spreadsheet makes 123 of 123.0, but a step has no user, partition or limit.
  const bool was_step =
      job_ && job_->display_id() == id && row["user"].empty() && row["partition"].empty() &&
      row["timelimit"].empty() &&
      (!job_->user().empty() || !job_->queue().empty() || job_->has_time_limit_seconds());
  if (was_step || absl::StrContains(id, '.')) {
    if (!job_ || job_->display_id() != id.substr(0, id.find('.')))
      return absl::DataLossError("the row is a step, but its job's row does not come before it");
    if (!first_step_time_) first_step_time_ = ParseMoment(row["start"]);
    if (absl::EndsWith(id, ".batch")) job_->set_script_host(row.Text("nodelist"));
    AddStep(row, /*is_job=*/false);
    return absl::OkStatus();
  }
  Finish();
  ASSIGN_OR_RETURN(job_, SacctJob(row, id));
  output_pattern_ = row.Text("stdout");
  error_pattern_ = row.Text("stderr");
  AddStep(row, /*is_job=*/true);
  return absl::OkStatus();
}

void SacctRows::Finish() {
  std::optional<v1::Facts> job = std::exchange(job_, std::nullopt);
  const std::vector<SacctStep> steps = std::exchange(steps_, {});
  const std::optional<double> first_step_time = std::exchange(first_step_time_, std::nullopt);
  if (!job) return;
  // Slurm can write the submission as the start of a record that ends in a resize.
  if (job->resized() && job->start_time() == job->submit_time() &&
      first_step_time > job->start_time()) {
    const double wait = first_step_time.value_or(0) - job->start_time();
    job->set_start_time(job->start_time() + wait);
    job->set_wall_seconds(std::max(job->wall_seconds() - wait, 0.0));
  }
  AddUpSteps(steps, *job);
  SetSlurmFiles(output_pattern_, error_pattern_, *job);
  sink_(*std::move(job));
}

std::string SacctColumnsOf(absl::string_view version) {
  const absl::string_view number = version.substr(version.rfind(' ') + 1);
  const bool has_files = ParseUnsigned32(number.substr(0, number.find('.'))) >= 24U;
  return absl::StrCat(kSacctColumns, has_files ? ",StdOut,StdErr" : "");
}

absl::StatusOr<std::vector<v1::Facts>> ParseSacct(absl::string_view output,
                                                  const std::string& separator,
                                                  absl::string_view column_list) {
  std::vector<v1::Facts> jobs;
  SacctParser parser(separator, column_list,
                     [&jobs](v1::Facts facts) { jobs.push_back(std::move(facts)); });
  RETURN_IF_ERROR(parser.Finish(output));
  return jobs;
}

SacctParser::SacctParser(std::string separator, absl::string_view column_list, SacctRows::Sink sink)
    : separator_(std::move(separator)),
      columns_(absl::StrSplit(column_list, ',')),
      rows_(columns_, std::move(sink)) {}

absl::Status SacctParser::AddRow(std::vector<std::string> row) {
  absl::StripAsciiWhitespace(&row.front());
  const std::string& state = row[std::ranges::find(columns_, "State") - columns_.begin()];
  if (SlurmState(state.substr(0, state.find(' '))) == v1::JOB_STATE_UNSPECIFIED)
    return UnexpectedFieldError("State", state);
  return rows_.Add(std::move(row), separator_);
}

size_t SacctParser::Add(absl::string_view output) {
  size_t parsed = 0;
  size_t start = 0;
  std::vector<std::string> row;
  for (size_t end = output.find(separator_); end != absl::string_view::npos;
       end = output.find(separator_, start)) {
    row.emplace_back(output.substr(start, end - start));
    start = end + separator_.size();
    if (row.size() < columns_.size()) continue;
    if (status_.ok()) status_ = AddRow(std::move(row));
    row = {};
    parsed = start;
  }
  return parsed;
}

absl::Status SacctParser::Finish(absl::string_view output) {
  if (!absl::StripAsciiWhitespace(output.substr(Add(output))).empty())
    return absl::InternalError("the output has the wrong number of fields");
  if (status_.ok()) rows_.Finish();
  return status_;
}

}  // namespace jobtop
