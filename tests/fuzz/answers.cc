#include <array>
#include <cmath>

#include "client/live/snapshot.h"
#include "client/screen/layout.h"
#include "gather/job_stacks.h"
#include "model/advice/assess.h"
#include "model/report_check.h"
#include "schedulers/registry/registry.h"
#include "tests/fuzz/targets.h"
#include "tests/support/view_texts.h"
#include "views/job_table.h"
#include "views/json.h"
#include "views/open_files.h"
#include "views/process_table.h"
#include "views/stack_json.h"
#include "views/stack_text.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr double kFuzzedNow = 1.8e9;

// Gives every field a value that is likely to matter, as the input's bytes choose.
class MessageFiller {
 public:
  explicit MessageFiller(absl::string_view input) : input_(input) {}

  uint8_t Next() {
    if (input_.empty()) return 0;
    const auto byte = static_cast<uint8_t>(input_.front());
    input_.remove_prefix(1);
    return byte;
  }

  void Fill(Message& message) {
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      for (int count = field->is_repeated() ? Next() % 4 : std::min(Next() % 4, 1); count > 0;
           --count)
        Put(message, field);
    }
  }

 private:
  template <typename T, size_t kSize>
  T OneOf(const std::array<T, kSize>& values) {
    return values[Next() % kSize];
  }

  uint64_t Whole() {
    return OneOf(
        std::to_array<uint64_t>({0, 1, 2, 7, 1000, 1 << 30, UINT32_MAX, INT64_MAX, UINT64_MAX}));
  }

  void Put(Message& message, const FieldDescriptor* field) {
    using R = google::protobuf::Reflection;
    const R& reflection = *message.GetReflection();
    const auto put = [&](auto add, auto set, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_FLOAT:
        return put(&R::AddFloat, &R::SetFloat,
                   OneOf(std::to_array<float>({0, 1, -1, 1e30F, INFINITY, NAN})));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return put(&R::AddDouble, &R::SetDouble,
                   OneOf(std::to_array<double>({0, 1e-300, 1, 100, -1, 1e6, kFuzzedNow - 1e4,
                                                kFuzzedNow - 1, kFuzzedNow, 1e18, 1e300, -1e300,
                                                INFINITY, NAN})));
      case FieldDescriptor::CPPTYPE_UINT32:
        return put(&R::AddUInt32, &R::SetUInt32, static_cast<uint32_t>(Whole()));
      case FieldDescriptor::CPPTYPE_UINT64:
        return put(&R::AddUInt64, &R::SetUInt64, Whole());
      case FieldDescriptor::CPPTYPE_BOOL:
        return put(&R::AddBool, &R::SetBool, true);
      case FieldDescriptor::CPPTYPE_ENUM:
        return put(&R::AddEnumValue, &R::SetEnumValue, Next() % 16 - 1);
      case FieldDescriptor::CPPTYPE_STRING:
        return put(&R::AddString, &R::SetString,
                   OneOf(std::to_array({"7", "n1", "n2", "", "slurm", "R", "\x1b[2J\r",
                                        "\xc2\x9b\n", "0-99999", "\xe4\xb8\x96"})));
      default:
        return Fill(field->is_repeated() ? *reflection.AddMessage(&message, field)
                                         : *reflection.MutableMessage(&message, field));
    }
  }

  absl::string_view input_;
};

void ShowReport(JobReport report) {
  for (AssessedRun& shown : report.runs)
    shown.assessment = Assess(shown.run, {}, TraitsOf(shown.run.facts()));
  for (const std::string& text :
       {SummaryText(report, {.verbose = true, .all_attempts = true}), SummaryJson(report),
        SummarySeff(report), SummaryCsv(report), SummaryHtml(report), ProcessTable(report, 80),
        OpenFilesText(report, 80), ProcessesJson(report), JobsJson(report)})
    DemandPlainText(text);
}

void ShowStacks(const StackReport& report, bool is_long) {
  const StackStyle style{.all_threads = is_long, .is_long = is_long, .width = 80};
  DemandPlainText(PlainText(StackReportLines(report, style)));
  DemandPlainText(StackReportJson(report, style.all_threads));
}

}  // namespace

void FuzzAnswers(absl::string_view input) {
  MessageFiller filler(input);
  const uint8_t choices = filler.Next();
  std::vector<NodeAnswer> answers;
  for (const char* name : {"n1", "n2"}) {
    v1::NodeReport report;
    filler.Fill(*report.add_parts());
    filler.Fill(report);
    v1::Part& part = *report.mutable_parts(0)->mutable_part();
    part.set_job_id("7");
    part.set_scheduler("slurm");
    part.set_uid(1000);
    answers.push_back({.name = name, .report = CheckedReport(std::move(report))});
  }
  JobQuestion question{.typed_id = "7", .scheduler_asked = choices % 2 == 0};
  if (question.scheduler_asked) {
    v1::Facts& facts = question.started.emplace_back();
    facts.set_job_id("7");
    facts.set_scheduler("slurm");
    facts.set_uid(1000);
    facts.add_hosts("n1");
    facts.add_hosts("n2");
    facts.set_state(choices % 4 == 0 ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_COMPLETED);
    facts.set_start_time(kFuzzedNow - 1e4);
    facts.set_wall_seconds(1e4);
    facts.mutable_allocation()->set_cpus(8);
  }
  const ViewState state{
      .fold = (choices & 4U) != 0, .tree = (choices & 8U) != 0, .threads = (choices & 16U) != 0};
  const ProcessRequest wish = ProcessRequestOf(state, 24);
  const RunBuilder builder(answers);
  if (JobReport report = MergeJobs(question, builder);
      CheckHasFigures(question, answers, report).ok()) {
    AddProcesses(builder, wish.query, report);
    ShowStacks(MergeStacks(report, builder).value_or(StackReport()), state.threads);
    ShowReport(std::move(report));
  }
  const LiveSnapshot snapshot = BuildSnapshot(question, answers, {}, wish, kFuzzedNow);
  DemandPlainText(PlainText(Layout(snapshot, state, 120, 40).lines) + FrameJson(snapshot));
}

}  // namespace jobtop
