#include "model/advice/memory_words.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/efficiency.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

// A summary shows the top of the peak's range only if that is well above the peak.
std::string PeakAsShown(const NodeUse& use) {
  const v1::Usage& usage = use.node->usage();
  return usage.has_memory_peak_bytes() && !PeakIsInDoubt(usage)
             ? "up to " + FormatSize(use.peak_lower_bytes)
             : "at most " + FormatSize(use.peak_upper_bytes);
}

}  // namespace

std::string NeedBeyondPeak(const v1::Usage& usage) {
  const uint64_t peak = std::max(usage.memory_peak_bytes(), usage.memory_peak_upper_bytes());
  const uint64_t beyond = Excess(usage.memory_need_bytes(), peak);
  if (beyond < std::max(peak / 10, 50 * kMiB)) return "";
  std::vector<std::pair<uint64_t, const char*>> sources = {
      {usage.reused_file_peak_bytes(), " of files that it kept going back to"},
      {usage.locked_file_peak_bytes(), " of files that it locked into memory"},
      {usage.kernel_peak_bytes(), " of kernel memory, such as page tables and socket buffers"},
      {usage.swap_peak_bytes(), " that was swapped out"},
      {usage.huge_page_peak_bytes(), " of huge pages"}};
  std::ranges::sort(sources, std::greater());
  std::vector<std::string> words;
  for (const auto& [bytes, what] : sources) {
    if (bytes >= beyond / 5)
      words.push_back(absl::StrCat(FormatSize(static_cast<double>(bytes)), what));
  }
  return absl::StrJoin(words, " and ");
}

std::string ReasonForAmount(const Evidence& evidence, const RequestPlan& plan) {
  const NodeUse& fullest = *std::ranges::max_element(evidence.nodes, {}, &NodeUse::amount_bytes);
  const char* subject = plan.held.nodes > 1 ? "The fullest node" : "The job";
  const std::string held = DirectiveSize(WholeNumber<uint64_t>(plan.held.memory_bytes));
  const bool gave_back = fullest.need_bytes < 0.9 * fullest.peak_lower_bytes;
  std::string text = gave_back || !NeedBeyondPeak(fullest.node->usage()).empty()
                         ? absl::StrCat(subject, " needed about ", FormatSize(fullest.need_bytes))
                         : absl::StrCat(subject, " used ", PeakAsShown(fullest));
  absl::StrAppend(
      &text, " of its ", held, ".",
      gave_back ? " The rest of its peak was memory that it had already given back." : "");
  if (evidence.run.from_accounting())
    return text + " If it runs Java, set -Xmx too, since Java sizes its heap from the limit.";
  if (plan.trial && plan.trial->memory_factor > 1)
    return text + " The new amount also leaves room for the smaller run that is suggested.";
  if (fullest.amount_bytes <= kMargin * fullest.need_bytes) return text;
  const auto& runtimes = fullest.node->runtimes();
  const auto largest = std::ranges::max_element(runtimes, {}, &v1::Runtime::memory_peak_bytes);
  // A JVM that no sample saw is not among the node's runtimes.
  return absl::StrCat(text, " The new amount also leaves room for the heap of ",
                      largest == runtimes.end() ? "Java" : largest->name(), ".");
}

std::string JavaHeapSentence(const v1::Change& change) {
  if (!change.has_java_heap_bytes()) return "";
  return " Unless it is told otherwise, Java takes only a quarter of the limit for its heap. The "
         "export line tells it: put that line below all the scheduler's lines, and above the "
         "job's first command.";
}

}  // namespace jobtop
