#include "model/advice/java_rule.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/memory_amount.h"
#include "model/advice/runtime_kinds.h"
#include "model/ending.h"

namespace jobtop {
namespace {

// Outside the job's output, the only sign of an OutOfMemoryError is a JVM that grew about as large
// as its heap may.
MaybeFinding FilledHeap(const NodeUse& use, const v1::Runtime& java) {
  const auto peak = static_cast<double>(java.memory_peak_bytes());
  const double ceiling = java.has_heap_limit_bytes() ? static_cast<double>(java.heap_limit_bytes())
                                                     : use.memory_bytes / 4;
  if (ceiling <= 0 || peak < 0.65 * ceiling || peak > 1.25 * ceiling + 128 * kMiB)
    return std::nullopt;
  Finding finding{.text = absl::StrCat("Java used ", FormatSize(peak),
                                       ", and its heap may grow to ", FormatSize(ceiling),
                                       ". If the job's output shows an OutOfMemoryError, "),
                  .saving = 2};
  const double others = std::max(use.need_bytes - java.count() * peak, 0.0);
  const double room = 0.8 * (use.memory_bytes - others) / java.count() - 64 * kMiB;
  if (java.has_heap_limit_bytes() || room < 1.5 * ceiling) {
    finding.text += "raise its -Xmx, and ask for a quarter more memory than that.";
  } else {
    finding.text += "give it more of the job's memory.";
    finding.change.set_java_heap_bytes(WholeNumber(std::floor(room / kMiB) * kMiB));
  }
  return finding;
}

MaybeFinding LargeHeap(const Evidence& evidence, const NodeUse& use, const v1::Runtime& java) {
  const double enough = JavaHeapFor(java);
  const bool has_options_file = KindOfRuntime(java) == RuntimeKind::kOptionsFileJava;
  const double ceiling =
      has_options_file
          ? use.memory_bytes
          : static_cast<double>(std::max(java.heap_limit_bytes(), java.initial_heap_bytes()));
  if (use.memory_bytes <= 0 || enough > ceiling / 2 ||
      ceiling - enough < static_cast<double>(evidence.settings.min_memory_saving_bytes))
    return std::nullopt;
  const std::string option = absl::StrCat("-Xmx", WholeNumber(enough / kMiB), "m");
  const std::string used = FormatSize(static_cast<double>(java.memory_peak_bytes()));
  std::string text =
      has_options_file
          ? absl::StrCat("Java used at most ", used,
                         ", but a file of options may allow it more. Put ", option,
                         " on its command line, and take any -Xmx and -Xms out of that file.")
          : absl::StrCat("Java was allowed a heap of ", FormatSize(ceiling), ", and used at most ",
                         used, ". Give it ", option,
                         static_cast<double>(java.initial_heap_bytes()) > enough
                             ? ", and remove its -Xms."
                             : ".");
  return Finding{.text = text + " The next run's summary can then suggest less memory.",
                 .saving = std::min((ceiling - enough) / use.memory_bytes, 1.0) / 2};
}

}  // namespace

MaybeFinding JavaHeap(const Evidence& evidence) {
  const bool failed = evidence.facts.state() == v1::JOB_STATE_FAILED && !HadOomKill(evidence.run);
  const bool may_shrink = evidence.ended_well() && evidence.is_long_enough();
  for (const NodeUse& use : evidence.nodes) {
    for (const v1::Runtime& runtime : use.node->runtimes()) {
      MaybeFinding finding;
      if (failed && KindOfRuntime(runtime) == RuntimeKind::kPlainJava)
        finding = FilledHeap(use, runtime);
      if (may_shrink && IsJava(runtime)) finding = LargeHeap(evidence, use, runtime);
      if (finding) return finding;
    }
  }
  return std::nullopt;
}

}  // namespace jobtop
