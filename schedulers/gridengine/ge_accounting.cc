// Reads Grid Engine's accounting file in its colon and JSON forms, and the text of `qacct -j`.
#include "schedulers/gridengine/ge_accounting.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_records.h"
#include "schedulers/gridengine/ge_traits.h"

namespace jobtop {
namespace {

// Joins the cell at `index` with those after it, up to the first for which `starts_next` is true.
// If there is none, the cells stay as they are.
template <typename Predicate>
void JoinCellsUpTo(size_t index, Predicate starts_next, std::vector<absl::string_view>& cells) {
  size_t next = index + 1;
  while (next < cells.size() && !starts_next(next)) ++next;
  if (next >= cells.size()) return;
  cells[index] = {cells[index].data(),
                  static_cast<size_t>(cells[next - 1].end() - cells[index].begin())};
  cells.erase(cells.begin() + static_cast<ptrdiff_t>(index) + 1,
              cells.begin() + static_cast<ptrdiff_t>(next));
}

// Splits a record at its colons, except for those in the job's name and account, which users
// choose.
std::vector<absl::string_view> SplitColons(absl::string_view line) {
  constexpr size_t kName = 4;
  constexpr size_t kAccount = 6;
  std::vector<absl::string_view> cells = absl::StrSplit(line, ':');
  JoinCellsUpTo(
      kName, [&cells](size_t at) { return ParseUnsigned(cells[at]).has_value(); }, cells);
  // The account is followed by the priority, three times, and a small code for a failure.
  const auto starts_numbers = [&cells](size_t at) {
    const auto is_time = [](absl::string_view cell) {
      const std::optional<double> time = ParseAmount(cell);
      return time == 0.0 || time > 1e8;
    };
    return at + 4 < cells.size() && is_time(cells[at + 1]) && is_time(cells[at + 2]) &&
           is_time(cells[at + 3]) && ParseUnsigned(cells[at + 4]).value_or(UINT32_MAX) < 1000;
  };
  JoinCellsUpTo(kAccount, starts_numbers, cells);
  return cells;
}

absl::StatusOr<JobFields> FieldsOfColons(absl::string_view line) {
  constexpr size_t kCategory = 39;
  const std::vector<absl::string_view> cells = SplitColons(line);
  if (cells.size() < kCategory + 4)
    return absl::DataLossError(
        absl::StrCat("the record has ", FormatCount(cells.size(), "field"), ", not 43 or more"));
  static const std::map<size_t, const char*> kNames = {
      {0, "qname"},         {1, "hostname"},   {2, "group"},    {3, "owner"},
      {4, "jobname"},       {5, "jobnumber"},  {6, "account"},  {8, "qsub_time"},
      {9, "start_time"},    {10, "end_time"},  {11, "failed"},  {12, "exit_status"},
      {13, "ru_wallclock"}, {21, "ru_minflt"}, {31, "project"}, {33, "granted_pe"},
      {34, "slots"},        {35, "taskid"},    {36, "cpu"}};
  JobFields fields;
  for (const auto& [index, name] : kNames) fields.Add(name, cells[index]);
  // The category can hold colons. A number, the id of a parallel task and a number follow it.
  size_t wait = kCategory + 1;
  const auto is_task = [](absl::string_view id) {
    return id == "NONE" ||
           (absl::StrContains(id, '.') && !ParseAmount(id) && !absl::StrContains(id, '='));
  };
  while (wait + 2 < cells.size() &&
         !(ParseAmount(cells[wait]) && is_task(cells[wait + 1]) && ParseAmount(cells[wait + 2])))
    ++wait;
  if (wait + 2 >= cells.size()) return absl::DataLossError("the record's last fields are damaged");
  fields.Add("category", absl::StrJoin(cells.begin() + kCategory,
                                       cells.begin() + static_cast<ptrdiff_t>(wait), ":"));
  fields.Add("pe_taskid", cells[wait + 1]);
  fields.Add("maxvmem", cells[wait + 2]);
  constexpr size_t kUnivaMaxRss = 7;
  if (wait + kUnivaMaxRss + 2 < cells.size()) fields.Add("maxrss", cells[wait + kUnivaMaxRss]);
  return fields;
}

absl::StatusOr<JobFields> FieldsOfJson(absl::string_view line) {
  const auto record =
      nlohmann::json::parse(line.begin(), line.end(), nullptr, /*allow_exceptions=*/false);
  if (!record.is_object()) return absl::DataLossError("the line is not valid JSON");
  static const std::map<std::string, const char*> kInQacct = {{"job_number", "jobnumber"},
                                                              {"task_number", "taskid"},
                                                              {"job_name", "jobname"},
                                                              {"submission_time", "qsub_time"}};
  JobFields fields;
  const auto add = [&fields](const nlohmann::json& object) {
    for (const auto& [name, value] : object.items()) {
      const auto other = kInQacct.find(name);
      if (value.is_primitive())
        fields.Add(other == kInQacct.end() ? name : other->second,
                   value.is_string() ? value.get<std::string>() : value.dump());
    }
  };
  add(record);
  if (record.contains("usage") && record["usage"].is_object()) {
    for (const nlohmann::json& group : record["usage"]) add(group);
  }
  fields.Add("granted_pe", "NONE");
  fields.Add("pe_taskid", "NONE");
  return fields;
}

class GeReader final : public FormatReader {
 public:
  explicit GeReader(const RecordSink& sink) : sink_(sink) {}

  bool Begins(absl::string_view line) override {
    is_text_ = absl::StartsWith(line, "qname ");
    const absl::StatusOr<JobFields> fields = ReadLine(line);
    return is_text_ || (fields.ok() && Check(*fields).ok());
  }

  absl::Status Read(absl::string_view line) override {
    if (!is_text_) {
      ASSIGN_OR_RETURN(JobFields fields, ReadLine(line));
      return AddRecord(std::move(fields));
    }
    absl::Status status = absl::StartsWith(line, "====") || absl::StartsWith(line, "qname ")
                              ? EndText()
                              : absl::OkStatus();
    if (absl::StartsWith(line, "qname ")) text_.emplace();
    const absl::string_view name = line.substr(0, line.find_first_of(" \t"));
    if (text_) text_->Add(name, line.substr(name.size()));
    return status;
  }

  absl::Status EndFile() override {
    absl::Status status = EndText();
    seen_in_file_.clear();
    alike_in_file_.clear();
    return status;
  }

  bool HoldsRecords() const override { return !parallel_jobs_.empty(); }

  void Finish() override { EmitParallelJobs(INFINITY); }

 private:
  // The records of one parallel job, which are kept until all of them have been read.
  struct ParallelJob {
    std::vector<JobFields> records;
    std::optional<double> master_end_time;
  };

  absl::Status EndText() {
    std::optional<JobFields> fields = std::exchange(text_, std::nullopt);
    return fields ? AddRecord(*std::move(fields)) : absl::OkStatus();
  }

  static absl::StatusOr<JobFields> ReadLine(absl::string_view line) {
    return absl::StartsWith(line, "{") ? FieldsOfJson(line) : FieldsOfColons(line);
  }

  static absl::Status Check(const JobFields& fields) {
    const absl::string_view cpu = fields["cpu"];
    if (ParseUnsigned(fields["jobnumber"]) && ParseUnsigned(fields["slots"]) &&
        ParseAmount(cpu.substr(0, cpu.find('s'))))
      return absl::OkStatus();
    return absl::DataLossError("the record's job number, slots or CPU time is missing or damaged");
  }

  absl::Status AddRecord(JobFields fields) {
    RETURN_IF_ERROR(Check(fields));
    if (fields["granted_pe"] == "NONE") {
      for (const v1::Facts& facts : JoinGeRecords({std::move(fields)}))
        EmitFacts(facts, kGeTraits, sink_);
      return absl::OkStatus();
    }
    // A task's record can come twice from files that overlap.
    const auto whole = [&fields](const char* name) {
      return static_cast<int64_t>(ParseMoment(fields[name]).value_or(0));
    };
    const uint64_t task = ParseUnsigned(fields["taskid"]).value_or(0);
    const auto hash = [](const auto&... values) {
      return absl::Hash<decltype(std::tuple(values...))>()(std::tuple(values...));
    };
    const size_t key = hash(fields["jobnumber"], task, fields["hostname"], whole("start_time"),
                            whole("end_time"), fields["ru_minflt"]);
    // qacct's text may lack the task's id, so records that are otherwise alike are matched between
    // files by their order.
    if (!seen_in_file_.insert(hash(key, fields["pe_taskid"])).second ||
        !seen_.insert(hash(key, ++alike_in_file_[key])).second)
      return absl::OkStatus();
    const auto end_time = static_cast<double>(whole("end_time"));
    ParallelJob& job = parallel_jobs_[absl::StrCat(fields["jobnumber"], ".", task)];
    if (fields["pe_taskid"] == "NONE") job.master_end_time = end_time;
    job.records.push_back(std::move(fields));
    // A task's record can come a little after its master's.
    if (seen_.size() % 1024 == 0) EmitParallelJobs(end_time - 3600);
    return absl::OkStatus();
  }

  // Passes on the parallel jobs whose masters ended by `before_time`.
  void EmitParallelJobs(double before_time) {
    std::erase_if(parallel_jobs_, [this, before_time](const auto& entry) {
      if (entry.second.master_end_time.value_or(INFINITY) > before_time) return false;
      for (const v1::Facts& facts : JoinGeRecords(entry.second.records))
        EmitFacts(facts, kGeTraits, sink_);
      return true;
    });
  }

  const RecordSink& sink_;
  bool is_text_ = false;
  std::optional<JobFields> text_;
  std::map<std::string, ParallelJob> parallel_jobs_;
  absl::flat_hash_set<size_t> seen_;
  absl::flat_hash_set<size_t> seen_in_file_;
  absl::flat_hash_map<size_t, int> alike_in_file_;
};

std::unique_ptr<FormatReader> MakeGeReader(const TableLayout& /*layout*/, const RecordSink& sink) {
  return std::make_unique<GeReader>(sink);
}

}  // namespace

AccountingFormat GeAccounting() {
  return {.make_readers = {MakeGeReader}, .log_writers = {"Grid Engine"}, .commands = {"qacct -j"}};
}

}  // namespace jobtop
