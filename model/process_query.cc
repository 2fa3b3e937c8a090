#include "model/process_query.h"

#include <algorithm>
#include <compare>

#include "absl/strings/ascii.h"

namespace jobtop {
namespace {

bool ContainsIgnoringCase(const std::string& text, const std::string& part) {
  const auto same = [](char a, char b) { return absl::ascii_tolower(a) == absl::ascii_tolower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

std::partial_ordering CompareByKey(v1::ProcessSort sort, const v1::Process& a,
                                   const v1::Process& b) {
  switch (sort) {
    case v1::PROCESS_SORT_MEMORY:
      return b.rss_bytes() <=> a.rss_bytes();
    case v1::PROCESS_SORT_TIME:
      return b.cpu_seconds() <=> a.cpu_seconds();
    case v1::PROCESS_SORT_PID:
      return a.pid() <=> b.pid();
    case v1::PROCESS_SORT_NAME:
      return a.name() <=> b.name();
    default:
      return b.cpu_percent() <=> a.cpu_percent();
  }
}

}  // namespace

bool MatchesQuery(const v1::ProcessQuery& query, const v1::Process& process) {
  if (!query.step().empty() && query.step() != process.step()) return false;
  return query.filter().empty() || ContainsIgnoringCase(process.name(), query.filter()) ||
         ContainsIgnoringCase(process.command(), query.filter());
}

bool ComesBefore(const v1::ProcessQuery& query, const v1::Process& a, const v1::Process& b) {
  const std::partial_ordering order = CompareByKey(query.sort(), a, b);
  if (std::is_lt(order)) return !query.reverse();
  if (std::is_gt(order)) return query.reverse();
  return a.pid() < b.pid();
}

void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     size_t& byte_budget, v1::PartView& view) {
  std::vector<const v1::Process*> matching;
  for (const v1::Process& process : processes) {
    if (MatchesQuery(query, process)) matching.push_back(&process);
  }
  view.set_matching_processes(matching.size());
  const size_t count =
      query.limit() == 0 ? matching.size() : std::min<size_t>(matching.size(), query.limit());
  std::partial_sort(
      matching.begin(), matching.begin() + static_cast<ptrdiff_t>(count), matching.end(),
      [&query](const v1::Process* a, const v1::Process* b) { return ComesBefore(query, *a, *b); });
  for (size_t i = 0; i < count; ++i) {
    const size_t bytes = matching[i]->ByteSizeLong();
    if (bytes > byte_budget) break;
    byte_budget -= bytes;
    *view.add_processes() = *matching[i];
  }
}

}  // namespace jobtop
