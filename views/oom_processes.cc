#include "views/oom_processes.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/ending.h"
#include "model/report/figure_text.h"

namespace jobtop {
namespace {

std::string OomProcessLabel(const v1::ProcessMemory& process) {
  if (process.count() > 0) {
    return absl::StrCat(process.name(), ", ",
                        FormatCount(process.count(), "more process", "more processes together"));
  }
  return absl::StrCat(process.name(), " (pid ", process.pid(),
                      process.has_rank() ? absl::StrCat(", rank ", process.rank()) : "", ")",
                      process.killed() ? ", which the kernel killed" : "");
}

// Says so if the processes' sum is far from the node's peak.
std::string OomSumRemark(double sum, const v1::RunNode& node, bool is_at_kill) {
  const uint64_t peak = node.usage().memory_peak_bytes();
  if (peak > 0 && sum > 1.25 * static_cast<double>(peak))
    return "Memory that they shared counts in each of them.";
  if (sum > 0.6 * static_cast<double>(peak)) return "";
  if (node.usage().tmpfs_peak_bytes() > peak / 4) {
    return absl::StrCat("Shared memory and files in tmpfs, such as /dev/shm, took up to ",
                        Bytes(node.usage().tmpfs_peak_bytes()), ".");
  }
  return absl::StrCat("That is only part of the peak of ", Bytes(peak), ".",
                      is_at_kill ? "" : " The rest may have been taken after that sample.");
}

Json OomProcessObject(const v1::ProcessMemory& process) {
  Json object = {{"name", process.name()}};
  PutNumbers(object, process);
  if (process.killed()) object["killed"] = true;
  return object;
}

}  // namespace

Lines OomProcessLines(const v1::Run& run, size_t width) {
  const v1::RunNode* node = NodeOfFirstOomKill(run);
  if (node == nullptr || node->first_oom_kill().largest_processes().empty()) return {};
  const v1::OomKill& kill = node->first_oom_kill();
  const bool is_at_kill = std::ranges::any_of(kill.largest_processes(), &v1::ProcessMemory::killed);
  Lines lines = Wrap(
      "",
      absl::StrCat("The processes", run.nodes_size() > 1 ? " on " + node->name() : "",
                   is_at_kill ? " when" : " at the last sample before", " the memory ran out:"),
      width);
  double sum = 0;
  for (const auto* list : {&kill.largest_processes(), &kill.other_processes()}) {
    for (const v1::ProcessMemory& process : *list) {
      sum += static_cast<double>(process.memory_bytes());
      // A shell beside the process that took the memory is of no interest.
      if (process.memory_bytes() < kill.largest_processes(0).memory_bytes() / 50) continue;
      lines.push_back(Line(absl::StrFormat("%8s  ", Bytes(process.memory_bytes())))
                          .Add(OomProcessLabel(process))
                          .CutTo(width));
    }
  }
  if (const std::string remark = OomSumRemark(sum, *node, is_at_kill); !remark.empty())
    std::ranges::move(Wrap("", remark, width), std::back_inserter(lines));
  return lines;
}

void PutOomProcesses(Json& object, const v1::OomKill& kill) {
  for (const v1::ProcessMemory& process : kill.largest_processes())
    object["largest_processes"].push_back(OomProcessObject(process));
  for (const v1::ProcessMemory& process : kill.other_processes())
    object["other_processes"].push_back(OomProcessObject(process));
}

}  // namespace jobtop
