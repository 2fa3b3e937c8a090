#include "schedulers/slurm/sacct_joiner.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/units.h"

namespace jobtop {
namespace {

// A spreadsheet takes "123.4" for a number, and may write it as "123,4". A comma in brackets is
// part of a range of tasks.
size_t FindStepMark(absl::string_view id) {
  for (size_t at = 0; at < id.size() && id[at] != '['; ++at) {
    if (id[at] == '.' || id[at] == ',') return at;
  }
  return absl::string_view::npos;
}

// Returns a step's number, or a word such as "batch".
absl::string_view StepName(const SacctRow& row, absl::string_view id) {
  const absl::string_view name = row[Sacct::kJobName];
  const size_t mark = FindStepMark(id);
  if (IsCutShort(id) && (name == "batch" || name == "extern")) return name;
  return mark == absl::string_view::npos || id.substr(mark + 1).size() < (IsCutShort(id) ? 2 : 1)
             ? "0"
             : id.substr(mark + 1);
}

}  // namespace

bool SacctJoiner::IsStepOfJob(const SacctRow& row, absl::string_view id) const {
  if (!has_job_) return false;
  if (const size_t mark = FindStepMark(id); mark != absl::string_view::npos)
    return id.substr(0, mark) == written_id_;
  // The dot is gone if the id was cut short before it, or if a spreadsheet made 123 of 123.0.
  if (IsCutShort(id) ? !absl::StartsWith(written_id_, absl::StripSuffix(id, "+"))
                     : id != written_id_)
    return false;
  if (absl::StrContains(row[Sacct::kJobIdRaw], '.')) return true;
  // Only a job has a value in these columns.
  for (const Sacct column : {Sacct::kUser, Sacct::kPartition, Sacct::kTimelimit, Sacct::kUid}) {
    if (!job_.row()[column].empty()) return row[column].empty();
  }
  const absl::string_view name = row[Sacct::kJobName];
  return IsCutShort(id) && (name == "batch" || name == "extern" || !row[Sacct::kNTasks].empty() ||
                            !row[Sacct::kMaxRss].empty());
}

void SacctJoiner::Add(const SacctRow& row) {
  const absl::string_view id = row[row[Sacct::kJobId].empty() ? Sacct::kJobIdRaw : Sacct::kJobId];
  if (IsStepOfJob(row, id)) return job_.AddStep(row, StepName(row, id), values_);
  if (FindStepMark(id) == absl::string_view::npos && !absl::StrContains(id, ' ')) {
    return BeginJob(row, id);
  }
  // A spreadsheet can put separators of thousands into a job's number.
  if (const std::string plain = PlainNumber(id); ParseUnsigned(plain)) return BeginJob(row, plain);
  AddLoneStep(row, id);
}

void SacctJoiner::BeginJob(const SacctRow& row, absl::string_view id) {
  EndJob();
  written_id_.assign(id.data(), id.size());
  if (IsCutShort(id) && ParseUnsigned(row[Sacct::kJobIdRaw])) id = row[Sacct::kJobIdRaw];
  if (IsCutShort(id)) values_.NoteUnread(row, Sacct::kJobId);
  job_.Begin(row, id, values_);
  has_job_ = has_had_jobs_ = true;
  if (index_of_lone_steps_.empty()) return;
  if (const auto entry = index_of_lone_steps_.extract(written_id_))
    job_.AddStepsOf(std::exchange(lone_steps_[entry.mapped()], {}));
}

void SacctJoiner::AddLoneStep(const SacctRow& row, absl::string_view id) {
  const absl::string_view job_id = id.substr(0, FindStepMark(id));
  const auto [entry, is_new] = index_of_lone_steps_.emplace(job_id, lone_steps_.size());
  if (is_new) lone_steps_.emplace_back().BeginWithStep(row, job_id, values_);
  lone_steps_[entry->second].AddStep(row, StepName(row, id), values_);
}

void SacctJoiner::EndJob() {
  if (!std::exchange(has_job_, false)) return;
  job_.End();
  sink_(job_);
}

void SacctJoiner::Finish() {
  EndJob();
  if (has_had_jobs_) return;
  for (SacctJob& job : lone_steps_) {
    job.End();
    sink_(job);
  }
  index_of_lone_steps_.clear();
  lone_steps_.clear();
}

std::vector<FileNote> SacctJoiner::Notes() const {
  std::vector<FileNote> notes = values_.Notes();
  const auto first =
      std::ranges::find_if(lone_steps_, [](const SacctJob& job) { return !job.id().empty(); });
  if (first == lone_steps_.end()) return notes;
  notes.push_back(
      {absl::StrCat("steps of ", FormatCount(index_of_lone_steps_.size(), "job"), ", such as job ",
                    first->id().substr(0, 40),
                    ", were skipped because they are not next to their job's row, so memory peaks "
                    "may be too low; sort the rows by JobID"),
       /*is_damage=*/true});
  return notes;
}

}  // namespace jobtop
