#include "schedulers/slurm/sacct_json.h"

#include <deque>
#include <istream>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "model/task_ranges.h"
#include "schedulers/slurm/sacct_file.h"

namespace jobtop {
namespace {

using SlurmJson = nlohmann::json;

// Returns the value at a path such as "time/start", or null.
const SlurmJson& ValueAt(const SlurmJson& object, absl::string_view path) {
  static const SlurmJson kNull;
  const SlurmJson* value = &object;
  for (const absl::string_view key : absl::StrSplit(path, '/')) {
    const auto found = value->find(std::string(key));
    if (found == value->end()) return kNull;
    value = &*found;
  }
  return *value;
}

// From Slurm 23.02 on, a number that may be absent is {"set": true, "infinite": false, "number":
// 7}.
std::optional<uint64_t> NumberAt(const SlurmJson& object, absl::string_view path) {
  const SlurmJson* value = &ValueAt(object, path);
  if (value->is_object() && ValueAt(*value, "set") == true && ValueAt(*value, "infinite") != true)
    value = &ValueAt(*value, "number");
  return value->is_number_unsigned() ? std::optional(value->get<uint64_t>()) : std::nullopt;
}

std::string TextAt(const SlurmJson& object, absl::string_view path) {
  if (const std::optional<uint64_t> number = NumberAt(object, path)) return absl::StrCat(*number);
  const SlurmJson& value = ValueAt(object, path);
  return value.is_string() ? value.get<std::string>() : "";
}

// A state can be a list of the base state and its flags, of which sacct's text shows these two.
std::string StateAt(const SlurmJson& object, absl::string_view path) {
  const SlurmJson& state = ValueAt(object, path);
  if (!state.is_array() || state.empty() || !state[0].is_string()) return TextAt(object, path);
  for (const char* flag : {"RESIZING", "REQUEUED"}) {
    if (std::find(state.begin(), state.end(), flag) != state.end()) return flag;
  }
  return state[0].get<std::string>();
}

// Writes a list of TRES as sacct's text does. In usage, CPU time is in milliseconds and memory in
// bytes. In an allocation memory is in MiB, which is what a bare number means there.
std::string TresAt(const SlurmJson& object, absl::string_view path, bool is_usage) {
  const SlurmJson& list = ValueAt(object, path);
  std::string text;
  for (size_t i = 0; list.is_array() && i < list.size(); ++i) {
    const std::optional<uint64_t> count = NumberAt(list[i], "count");
    if (!count) continue;
    const std::string type = TextAt(list[i], "type");
    const std::string name = TextAt(list[i], "name");
    absl::StrAppend(&text, text.empty() ? "" : ",", type, name.empty() ? "" : "/", name, "=",
                    is_usage && type == "cpu"
                        ? absl::StrFormat("%d.%03d", *count / 1000, *count % 1000)
                        : absl::StrCat(*count));
  }
  return text;
}

// The tasks of an array that never started are a list such as "4-9", or a mask such as "0x3F0".
std::string SlurmTaskList(absl::string_view tasks) {
  if (!absl::ConsumePrefix(&tasks, "0x")) return std::string(tasks);
  std::vector<uint32_t> numbers;
  for (uint32_t bit = 0; bit / 4 < tasks.size(); ++bit) {
    uint32_t digit = 0;
    if (absl::SimpleHexAtoi(tasks.substr(tasks.size() - 1 - bit / 4, 1), &digit) &&
        (digit >> (bit % 4) & 1U) != 0)
      numbers.push_back(bit);
  }
  return TaskList(numbers);
}

std::string DisplayIdOf(const SlurmJson& job) {
  const std::string array = TextAt(job, "array/job_id");
  const std::string task = TextAt(job, "array/task_id");
  const std::string tasks = TextAt(job, "array/task");
  if (NumberAt(job, "array/job_id") > 0U && !task.empty()) return absl::StrCat(array, "_", task);
  if (NumberAt(job, "array/job_id") > 0U && !tasks.empty())
    return absl::StrCat(array, "_[", SlurmTaskList(tasks), "]");
  if (NumberAt(job, "het/job_id") > 0U)
    return absl::StrCat(TextAt(job, "het/job_id"), "+", TextAt(job, "het/job_offset"));
  return TextAt(job, "job_id");
}

// A step's id is "123.batch" in most releases, and "batch" or an object in some.
std::string StepNameOf(const SlurmJson& step) {
  std::string id = TextAt(step, "step/id");
  if (id.empty()) id = TextAt(step, "step/id/step_id");
  return id.substr(id.find('.') + 1);
}

// Builds the row that sacct's text would have for a job or a step.
class JsonRow {
 public:
  explicit JsonRow(const SlurmJson& object) : object_(object) {
    Copy(Sacct::kStart, "time/start");
    Copy(Sacct::kEnd, "time/end");
    Copy(Sacct::kElapsedRaw, "time/elapsed");
    if (const std::optional<uint64_t> seconds = NumberAt(object, "time/total/seconds")) {
      const auto micros =
          static_cast<double>(NumberAt(object, "time/total/microseconds").value_or(0));
      Set(Sacct::kTotalCpu,
          absl::StrFormat("0:%.3f", static_cast<double>(*seconds) + micros / 1e6));
    }
  }

  void Set(Sacct column, std::string text) { row_[column] = texts_.emplace_back(std::move(text)); }
  void Copy(Sacct column, absl::string_view path) { Set(column, TextAt(object_, path)); }
  const SacctRow& row() const { return row_; }

 private:
  const SlurmJson& object_;
  std::deque<std::string> texts_;
  SacctRow row_;
};

absl::Status AddJsonJob(const SlurmJson& job, SacctFile& file) {
  static constexpr auto kPaths =
      std::to_array<std::pair<Sacct, absl::string_view>>({{Sacct::kJobIdRaw, "job_id"},
                                                          {Sacct::kCluster, "cluster"},
                                                          {Sacct::kUser, "user"},
                                                          {Sacct::kGroup, "group"},
                                                          {Sacct::kAccount, "account"},
                                                          {Sacct::kPartition, "partition"},
                                                          {Sacct::kQos, "qos"},
                                                          {Sacct::kJobName, "name"},
                                                          {Sacct::kComment, "comment/job"},
                                                          {Sacct::kWorkDir, "working_directory"},
                                                          {Sacct::kStdOut, "stdout"},
                                                          {Sacct::kStdErr, "stderr"},
                                                          {Sacct::kSubmit, "time/submission"},
                                                          {Sacct::kEligible, "time/eligible"},
                                                          {Sacct::kTimelimitRaw, "time/limit"},
                                                          {Sacct::kNodeList, "nodes"},
                                                          {Sacct::kNNodes, "allocation_nodes"},
                                                          {Sacct::kReqCpus, "required/CPUs"}});
  const std::string id = DisplayIdOf(job);
  JsonRow of_job(job);
  for (const auto& [column, path] : kPaths) of_job.Copy(column, path);
  of_job.Set(Sacct::kJobId, id);
  of_job.Set(Sacct::kState, StateAt(job, "state/current"));
  const std::optional<uint64_t> signal =
      std::max(NumberAt(job, "exit_code/signal/id"), NumberAt(job, "exit_code/signal/signal_id"));
  of_job.Set(Sacct::kExitCode, absl::StrCat(NumberAt(job, "exit_code/return_code").value_or(0), ":",
                                            signal.value_or(0)));
  of_job.Set(Sacct::kAllocTres, TresAt(job, "tres/allocated", /*is_usage=*/false));
  of_job.Set(Sacct::kReqTres, TresAt(job, "tres/requested", /*is_usage=*/false));
  RETURN_IF_ERROR(file.Add(of_job.row()));

  const SlurmJson& steps = ValueAt(job, "steps");
  for (size_t i = 0; steps.is_array() && i < steps.size(); ++i) {
    JsonRow of_step(steps[i]);
    of_step.Set(Sacct::kJobId, absl::StrCat(id, ".", StepNameOf(steps[i])));
    of_step.Copy(Sacct::kJobName, "step/name");
    of_step.Copy(Sacct::kNodeList, "nodes/range");
    of_step.Copy(Sacct::kNTasks, "tasks/count");
    of_step.Set(Sacct::kState, StateAt(steps[i], "state"));
    // Slurm files what a step took in, which includes CPU time and memory, under "requested".
    of_step.Set(Sacct::kTresUsageInTot,
                TresAt(steps[i], "tres/requested/total", /*is_usage=*/true));
    RETURN_IF_ERROR(file.Add(of_step.row()));
  }
  return absl::OkStatus();
}

// Gives a file's text to the JSON parser. The text can be paused, so that the parser takes each of
// several documents for the only one.
class JsonText final : public std::streambuf {
 public:
  explicit JsonText(LineReader& lines) : lines_(lines) {}

  void Pause() {
    paused_end_ = egptr();
    setg(eback(), gptr(), gptr());
  }

  // Returns whether more than white space follows.
  bool Resume() {
    if (paused_end_ != nullptr) setg(eback(), gptr(), std::exchange(paused_end_, nullptr));
    while (sgetc() != traits_type::eof() && absl::ascii_isspace(sgetc())) sbumpc();
    return sgetc() != traits_type::eof();
  }

 private:
  int_type underflow() override {
    while (paused_end_ == nullptr) {
      const std::optional<absl::string_view> piece = lines_.NextPiece();
      if (!piece) break;
      if (piece->empty()) continue;
      piece_.assign(piece->data(), piece->size());
      setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
      return traits_type::to_int_type(piece_[0]);
    }
    return traits_type::eof();
  }

  LineReader& lines_;
  std::string piece_;
  char* paused_end_ = nullptr;
};

class SacctJsonReader final : public FormatReader {
 public:
  SacctJsonReader(const TableLayout& layout, const RecordSink& sink)
      : layout_(layout), sink_(sink) {}

  std::optional<absl::Status> ReadDocument(LineReader& lines) override {
    const absl::string_view start = absl::StripLeadingAsciiWhitespace(lines.Peek());
    if ((!absl::StartsWith(start, "{") && !absl::StartsWith(start, "[")) ||
        (!absl::StrContains(start, "\"jobs\"") && !absl::StrContains(start, "\"job_id\"")))
      return std::nullopt;
    SacctFile file(layout_, sink_);
    absl::Status status = ReadJobs(lines, file);
    status.Update(file.Finish());
    notes_ = file.Notes();
    return status;
  }

  bool Begins(absl::string_view /*line*/) override { return false; }
  absl::Status Read(absl::string_view /*line*/) override { return absl::OkStatus(); }
  std::vector<FileNote> NotesOnFile() const override { return notes_; }

 private:
  static absl::Status ReadJobs(LineReader& lines, SacctFile& file) {
    using Event = SlurmJson::parse_event_t;
    JsonText text(lines);
    absl::Status status;
    // Jobs are in the list "jobs", unless a tool such as jq has taken them out of it.
    const auto take_job = [&](int depth, Event event, SlurmJson& value) {
      if (event != Event::object_end && event != Event::array_end) return true;
      if (depth == 0) text.Pause();
      if (depth > 2 || !value.is_object() || !value.contains("job_id")) return true;
      const bool is_of_sacct = NumberAt(value, "job_id") && value.contains("time");
      status.Update(is_of_sacct ? AddJsonJob(value, file)
                                : absl::DataLossError("the job is not as sacct writes one"));
      return depth == 0;
    };
    while (text.Resume()) {
      std::istream stream(&text);
      if (SlurmJson::parse(stream, take_job, /*allow_exceptions=*/false).is_discarded())
        return absl::DataLossError("the JSON is damaged or cut short from here on");
    }
    return status;
  }

  const TableLayout& layout_;
  const RecordSink& sink_;
  std::vector<FileNote> notes_;
};

}  // namespace

std::unique_ptr<FormatReader> MakeSacctJsonReader(const TableLayout& layout,
                                                  const RecordSink& sink) {
  return std::make_unique<SacctJsonReader>(layout, sink);
}

}  // namespace jobtop
