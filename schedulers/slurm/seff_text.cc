#include "schedulers/slurm/seff_text.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/slurm/sacct_file.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// Returns the text between the first `before` and the next `after`, or the end.
absl::string_view TextBetween(absl::string_view text, absl::string_view before,
                              absl::string_view after) {
  const size_t at = text.find(before);
  if (at == absl::string_view::npos) return "";
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find(after));
}

// "Cores per node" is rounded down, so the core time tells the job's CPUs better.
std::string SeffCpus(const JobFields& fields) {
  const std::optional<double> wall = ParseWrittenDuration(fields["Job Wall-clock time"]);
  const std::optional<double> core =
      ParseWrittenDuration(TextBetween(fields["CPU Efficiency"], " of ", " "));
  const uint64_t nodes = ParseUnsigned32(fields["Nodes"]).value_or(1);
  const std::optional<uint32_t> each =
      ParseUnsigned32(fields[fields["Cores"].empty() ? "Cores per node" : "Cores"]);
  if (wall > 0 && core && (nodes > 1 || !each))
    return absl::StrCat(std::llround(*core / wall.value_or(1)));
  return each ? absl::StrCat(nodes * *each) : "";
}

class SeffReader final : public FormatReader {
 public:
  SeffReader(const TableLayout& layout, const RecordSink& sink) : layout_(layout), sink_(sink) {}

  bool Begins(absl::string_view line) override {
    if (!StartsJob(line)) return false;
    file_.emplace(layout_, sink_);
    fields_.reset();
    return true;
  }

  absl::Status Read(absl::string_view line) override {
    absl::Status status;
    if (StartsJob(line)) {
      status = EndJob();
      fields_.emplace();
    }
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(absl::StripAsciiWhitespace(line), absl::MaxSplits(": ", 1));
    if (fields_ && !parts.second.empty()) fields_->Add(parts.first, parts.second);
    return status;
  }

  absl::Status EndFile() override {
    absl::Status status = EndJob();
    status.Update(file_->Finish());
    return status;
  }

  std::vector<FileNote> NotesOnFile() const override {
    std::vector<FileNote> notes = file_->Notes();
    for (const auto& [field, subject] :
         {std::pair(RecordField::kDates, "dates"), std::pair(RecordField::kAccount, "accounts"),
          std::pair(RecordField::kQueue, "queues"), std::pair(RecordField::kName, "names"),
          std::pair(RecordField::kHosts, "nodes")}) {
      if (std::ranges::count(layout_.needed, field) > 0)
        notes.push_back({absl::StrCat("seff does not print the jobs' ", subject, "; sacct does")});
    }
    return notes;
  }

 private:
  static bool StartsJob(absl::string_view line) {
    line = absl::StripAsciiWhitespace(line);
    return absl::ConsumePrefix(&line, "Job ID: ") && FitsKind(CellKind::kId, line);
  }

  absl::Status EndJob() {
    const std::optional<JobFields> taken = std::exchange(fields_, std::nullopt);
    if (!taken) return absl::OkStatus();
    const JobFields& fields = *taken;
    if (fields["State"].empty())
      return absl::DataLossError("the report before this line has no State, so it is not seff's");
    SacctRow row;
    row[Sacct::kJobIdRaw] = fields["Job ID"];
    row[Sacct::kJobId] =
        fields[FitsKind(CellKind::kId, fields["Array Job ID"]) ? "Array Job ID" : "Job ID"];
    row[Sacct::kCluster] = fields["Cluster"];
    std::tie(row[Sacct::kUser], row[Sacct::kGroup]) =
        std::pair<absl::string_view, absl::string_view>(absl::StrSplit(fields["User/Group"], '/'));
    row[Sacct::kState] = fields["State"];
    // seff says 0 for a job that a signal killed.
    if (const absl::string_view code = TextBetween(fields["State"], "(exit code ", ")");
        code != "0")
      row[Sacct::kExitCode] = code;
    const std::string cpus = SeffCpus(fields);
    row[Sacct::kAllocCpus] = cpus;
    row[Sacct::kNNodes] = fields["Cores"] == "1" ? "1" : fields["Nodes"];
    row[Sacct::kElapsed] = fields["Job Wall-clock time"];
    row[Sacct::kTotalCpu] = fields["CPU Utilized"];
    row[Sacct::kMaxRss] = TextBetween(fields["Memory Utilized"], "", " (");
    // The list counts as cut short, because seff says nothing of GPUs.
    const std::string tres =
        absl::StrCat("mem=", TextBetween(fields["Memory Efficiency"], " of ", " ("), ",+");
    row[Sacct::kAllocTres] = tres;
    const std::string of_core =
        absl::StrCat(TextBetween(fields["Memory Efficiency"], "(", "/"), "c");
    if (absl::EndsWith(fields["Memory Efficiency"], "/core)")) row[Sacct::kReqMem] = of_core;
    return file_->Add(row);
  }

  const TableLayout& layout_;
  const RecordSink& sink_;
  std::optional<SacctFile> file_;
  std::optional<JobFields> fields_;
};

}  // namespace

std::unique_ptr<FormatReader> MakeSeffReader(const TableLayout& layout, const RecordSink& sink) {
  return std::make_unique<SeffReader>(layout, sink);
}

}  // namespace jobtop
