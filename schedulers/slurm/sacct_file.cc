#include "schedulers/slurm/sacct_file.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

// This many rows take about 100 MB.
constexpr size_t kMostHeldRows = 200'000;

// The columns that can give a field. The first is the one to ask for.
struct FieldColumns {
  const char* subject = "";  // What is unknown without them.
  std::vector<Sacct> columns;
};

FieldColumns ColumnsFor(RecordField field) {
  switch (field) {
    case RecordField::kUser:
      return {"users", {Sacct::kUser, Sacct::kUid}};
    case RecordField::kGroup:
      return {"groups", {Sacct::kGroup}};
    case RecordField::kAccount:
      return {"accounts", {Sacct::kAccount}};
    case RecordField::kQueue:
      return {"queues", {Sacct::kPartition}};
    case RecordField::kName:
      return {"names", {Sacct::kJobName, Sacct::kComment}};
    case RecordField::kPrograms:
      return {"commands", {Sacct::kJobName}};
    case RecordField::kHosts:
      return {"nodes", {Sacct::kNodeList}};
    case RecordField::kState:
      return {"states", {Sacct::kState}};
    case RecordField::kDates:
      return {"dates", {Sacct::kEnd, Sacct::kStart}};
    case RecordField::kWallTime:
      return {
          "wall times",
          {Sacct::kElapsed, Sacct::kElapsedRaw, Sacct::kCpuTime, Sacct::kCpuTimeRaw, Sacct::kEnd}};
    case RecordField::kCpus:
      return {"CPUs",
              {Sacct::kAllocCpus, Sacct::kNCpus, Sacct::kAllocTres, Sacct::kReqCpus,
               Sacct::kCpuTime, Sacct::kCpuTimeRaw}};
    case RecordField::kCpuTime:
      break;
  }
  return {"CPU times", {Sacct::kTotalCpu, Sacct::kUserCpu, Sacct::kTresUsageInTot, Sacct::kAveCpu}};
}

// Whether a row's start and end, read in this order, agree with each other and with its wall time.
// Read in the wrong order, two days that follow each other are a month apart.
bool IsPlausible(const WrittenTime& start, const WrittenTime& end,
                 std::optional<double> wall_seconds, DateOrder order) {
  constexpr double kSlackSeconds = 2 * 86400;
  const double span = end.In(order).value_or(0) - start.In(order).value_or(0);
  return span > -kSlackSeconds && std::abs(span - wall_seconds.value_or(span)) < kSlackSeconds;
}

DateOrder OrderByWallTime(const SacctRow& row) {
  const WrittenTime start = ParseWrittenTime(row[Sacct::kStart]);
  const WrittenTime end = ParseWrittenTime(row[Sacct::kEnd]);
  if (!start.is_valid() || !end.is_valid()) return DateOrder::kUnknown;
  const std::optional<double> wall_seconds = ParseWrittenDuration(row[Sacct::kElapsed]);
  const bool day_fits = IsPlausible(start, end, wall_seconds, DateOrder::kDayFirst);
  if (day_fits == IsPlausible(start, end, wall_seconds, DateOrder::kMonthFirst))
    return DateOrder::kUnknown;
  return day_fits ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

}  // namespace

SacctFile::SacctFile(const TableLayout& layout, const RecordSink& sink)
    : layout_(layout),
      sink_(sink),
      needs_programs_(std::ranges::count(layout.needed, RecordField::kPrograms) > 0),
      joiner_([this](const SacctJob& job) { Emit(job); }) {
  joiner_.values().set_date_order(layout.date_order);
}

void SacctFile::SetColumns(SacctColumnSet columns, bool cuts_names) {
  cut_columns_.clear();
  for (const RecordField field : layout_.needed) {
    const auto [subject, sources] = ColumnsFor(field);
    if (cuts_names && field <= RecordField::kHosts) cut_columns_.push_back(sources[0]);
    const auto is_there = [&columns](Sacct column) { return columns[static_cast<size_t>(column)]; };
    const std::string text =
        absl::StrCat("there is no column ", SacctName(sources[0]), ", so the jobs' ", subject,
                     " are unknown; add it to sacct's --format");
    if (std::ranges::none_of(sources, is_there) && std::ranges::count(missing_columns_, text) == 0)
      missing_columns_.push_back(text);
  }
}

void SacctFile::Emit(const SacctJob& job) {
  if (!HasEnded(job.state())) return;
  for (const Sacct column : cut_columns_) {
    if (IsCutShort(job.row()[column])) joiner_.values().NoteUnread(job.row().View(), column);
  }
  JobRecord record = job.Record();
  const std::vector<ProgramTime> programs =
      needs_programs_ ? job.Programs() : std::vector<ProgramTime>();
  record.programs = programs;
  sink_(record, [&job] { return job.Facts(); });
}

void SacctFile::LookForDateOrder(const SacctRow& row) {
  bool is_doubtful = false;
  for (const Sacct column : {Sacct::kSubmit, Sacct::kEligible, Sacct::kStart, Sacct::kEnd}) {
    const absl::string_view cell = row[column];
    if (cell.size() < 6 || (cell[4] == '-' && cell[2] != '-' && cell[1] != '-')) continue;
    const WrittenTime time = ParseWrittenTime(cell);
    has_meridiem_ = has_meridiem_ || time.has_meridiem;
    if (time.day_first == time.month_first) continue;
    if (!time.day_first || !time.month_first)
      return joiner_.values().set_date_order(time.day_first ? DateOrder::kDayFirst
                                                            : DateOrder::kMonthFirst);
    is_doubtful = true;
    if (doubtful_date_.empty()) doubtful_date_ = std::string(cell);
  }
  if (is_doubtful) joiner_.values().set_date_order(OrderByWallTime(row));
}

absl::Status SacctFile::ReleaseHeldRows() {
  if (held_rows_.empty()) return absl::OkStatus();
  if (joiner_.values().date_order() == DateOrder::kUnknown) {
    // Few countries write AM and PM with the day first.
    if (!has_meridiem_)
      return absl::AbortedError(absl::StrCat("no row shows whether the date '", doubtful_date_,
                                             "' has the day or the month first; add --date-order "
                                             "day-first or --date-order month-first"));
    joiner_.values().set_date_order(DateOrder::kMonthFirst);
  }
  for (const KeptSacctRow& row : std::exchange(held_rows_, {})) joiner_.Add(row.View());
  return absl::OkStatus();
}

absl::Status SacctFile::Add(const SacctRow& row) {
  if (joiner_.values().date_order() == DateOrder::kUnknown) LookForDateOrder(row);
  const bool waits =
      joiner_.values().date_order() == DateOrder::kUnknown && !doubtful_date_.empty();
  if (!waits && held_rows_.empty()) {
    joiner_.Add(row);
    return absl::OkStatus();
  }
  held_rows_.emplace_back(row);
  return waits && held_rows_.size() < kMostHeldRows ? absl::OkStatus() : ReleaseHeldRows();
}

absl::Status SacctFile::Finish() {
  absl::Status status = ReleaseHeldRows();
  if (status.ok()) joiner_.Finish();
  return status;
}

std::vector<FileNote> SacctFile::Notes() const {
  std::vector<FileNote> notes = joiner_.Notes();
  for (const std::string& text : missing_columns_) notes.push_back({text});
  return notes;
}

}  // namespace jobtop
