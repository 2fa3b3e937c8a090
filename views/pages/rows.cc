#include "views/pages/rows.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/report/event_text.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

void PutWhole(Json& object, const char* key, bool is_known, double value) {
  if (is_known && std::abs(value) < 1e18) object[key] = std::llround(value);
}

void PutSparkline(Json& row, const char* key, const Strip& strip, double full) {
  const std::optional<double> top = strip.empty() ? std::nullopt : std::ranges::max(strip);
  if (top) row[key] = StripLetters(strip, full > 0 ? full : *top);
}

}  // namespace

std::string StripLetters(const Strip& strip, double full) {
  std::string letters;
  letters.reserve(strip.size());
  for (const std::optional<double>& level : strip) {
    const double share = level.value_or(0) / full;
    const int64_t step = share > 0 ? std::lround(std::min(share, 1.0) * ('Z' - 'A')) : 0;
    letters.push_back(level ? static_cast<char>('A' + step) : '-');
  }
  return letters;
}

std::optional<double> WorkingShare(std::optional<double> busy_share, const v1::Usage& usage) {
  if (!busy_share) return std::nullopt;
  const CpuProfile profile = CpuProfileOf(usage).value_or(CpuProfile());
  return Rounded(*busy_share * (1 - profile.waiting() * profile.coverage));
}

Json PlainJobRow(const v1::Run& run, const std::string& grade) {
  constexpr size_t kNameWidth = 80;
  constexpr size_t kSparklineStretches = 16;
  const v1::Facts& facts = run.facts();
  const v1::Resources& held = facts.allocation();
  Json row = {{"id", facts.display_id()},
              {"name", CutToWidth(EscapeForTerminal(facts.name()), kNameWidth)},
              {"user", OwnerName(facts)},
              {"state", StateName(facts.state())}};
  Put(row, "queue", facts.queue());
  Put(row, "account", facts.account());
  Put(row, "grade", grade);
  if (facts.state() == v1::JOB_STATE_PENDING) Put(row, "reason", facts.reason());
  PutWhole(row, "start", facts.has_start_time(), facts.start_time());
  PutWhole(row, "wall", run.has_wall_seconds(), run.wall_seconds());
  PutWhole(row, "cpus", held.has_cpus(), held.cpus());
  PutWhole(row, "gpus", HeldGpus(run) > 0, std::ceil(HeldGpus(run)));
  Put(row, "work", WorkingShare(CpuEfficiency(run), run.usage()));
  if (run.usage().has_memory_peak_bytes()) row["peak"] = run.usage().memory_peak_bytes();
  if (held.has_memory_bytes()) row["limit"] = held.memory_bytes();
  const TimeGrid grid = GridOf(run, kSparklineStretches);
  PutSparkline(row, "cpu", StripOf(run, StripKind::kWorking, grid), held.cpus());
  PutSparkline(row, "memory", StripOf(run, StripKind::kMemory, grid),
               static_cast<double>(held.memory_bytes()));
  return row;
}

Json AssessedJobRow(const v1::Run& run, const v1::Assessment& assessment) {
  Json row = PlainJobRow(run, assessment.grade());
  std::vector<std::string> warnings;
  const auto warn = [&warnings](const std::string& text) {
    if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
  };
  for (const v1::Event& event : run.events()) warn(EventHeadline(event, run));
  if (warnings.empty() && !assessment.advice().empty())
    warn(absl::StrReplaceAll(FaultWords(assessment.advice(0).id()), {{"-", " "}}));
  if (!MissingNodes(run).empty()) warn("a node is missing");
  if (!warnings.empty()) row["warnings"] = warnings;
  return row;
}

Json ExplainedWarnings(const std::vector<LiveWarning>& warnings) {
  Json list = Json::array();
  for (const LiveWarning& warning : warnings) {
    // The live view's hint about its keys is of no use on a page.
    list.push_back({{"text", absl::StrReplaceAll(warning.text, {{" (s shows where)", ""}})},
                    {"explanation", warning.explanation},
                    {"is_severe", warning.is_severe}});
  }
  return list;
}

std::vector<std::string> PageNotes(std::vector<std::string> warnings,
                                   const std::vector<v1::Shortfall>& shortfalls) {
  for (const v1::Shortfall& shortfall : shortfalls)
    warnings.push_back(DescribeShortfall(shortfall));
  for (std::string& warning : warnings)
    warning = absl::StrCat("Warning: ", EscapeForTerminal(warning), ".");
  return warnings;
}

void WriteWithKey(const Json& object, const char* key, const std::function<void()>& write_value,
                  const TextSink& out) {
  const std::string text = Dump(object, -1);
  out(absl::StrCat(text.substr(0, text.rfind('}')), ",\"", key, "\":"));
  write_value();
  out("}");
}

void WriteWithRows(const Json& object, size_t count, const std::function<Json(size_t)>& row,
                   const TextSink& out) {
  const auto write_rows = [&] {
    out("[");
    for (size_t index = 0; index < count; ++index)
      out((index > 0 ? "," : "") + Dump(row(index), -1));
    out("]");
  };
  WriteWithKey(object, "rows", write_rows, out);
}

}  // namespace jobtop
