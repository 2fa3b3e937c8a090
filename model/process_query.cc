#include "model/process_query.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

bool ContainsIgnoringCase(const std::string& text, const std::string& part) {
  const auto same = [](char a, char b) { return absl::ascii_tolower(a) == absl::ascii_tolower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

std::partial_ordering CompareByKey(v1::ProcessSort sort, const SortKey& a, const SortKey& b) {
  switch (sort) {
    case v1::PROCESS_SORT_MEMORY:
      return b.rss_bytes <=> a.rss_bytes;
    case v1::PROCESS_SORT_TIME:
      return b.cpu_seconds <=> a.cpu_seconds;
    case v1::PROCESS_SORT_PID:
      return a.pid <=> b.pid;
    case v1::PROCESS_SORT_NAME:
      return a.name.compare(b.name) <=> 0;
    default:
      return b.cpu_percent <=> a.cpu_percent;
  }
}

}  // namespace

std::string FoldKey(const v1::Process& process) {
  return process.has_rank() ? absl::StrCat("ranks/", process.rank().group(), "/", process.name())
                            : absl::StrCat("step/", process.step(), "/", process.name());
}

bool MatchesQuery(const v1::ProcessQuery& query, const v1::Process& process) {
  if (!query.step().empty() && query.step() != process.step()) return false;
  if (query.has_pid() && query.pid() != process.pid()) return false;
  if (!query.fold_key().empty() && query.fold_key() != FoldKey(process)) return false;
  return query.filter().empty() || ContainsIgnoringCase(process.name(), query.filter()) ||
         ContainsIgnoringCase(process.command(), query.filter());
}

SortKey::SortKey(const v1::Process& process)
    : cpu_percent(process.cpu_percent()),
      rss_bytes(static_cast<double>(process.rss_bytes())),
      cpu_seconds(process.cpu_seconds()),
      pid(process.pid()),
      name(process.name()) {}

SortKey::SortKey(const v1::ProcessFold& fold)
    : SortKey(fold.members().empty() ? v1::Process::default_instance() : fold.members(0)) {
  cpu_percent = fold.cpu_percent().total();
  rss_bytes = fold.rss_bytes().total();
  cpu_seconds = fold.cpu_seconds().total();
}

bool ComesBefore(const v1::ProcessQuery& query, const SortKey& a, const SortKey& b) {
  const std::partial_ordering order = CompareByKey(query.sort(), a, b);
  if (std::is_lt(order)) return !query.reverse();
  if (std::is_gt(order)) return query.reverse();
  return a.pid < b.pid;
}

std::vector<TreeRow> TreeOrder(const v1::ProcessQuery& query,
                               const std::vector<const v1::Process*>& processes) {
  std::vector<size_t> sorted(processes.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(
      sorted, [&](size_t a, size_t b) { return ComesBefore(query, *processes[a], *processes[b]); });
  absl::flat_hash_map<uint32_t, size_t> index_of_pid;
  for (size_t i = 0; i < processes.size(); ++i) index_of_pid[processes[i]->pid()] = i;
  std::vector<std::vector<size_t>> children(processes.size());
  std::vector<size_t> roots;
  for (const size_t i : sorted) {
    const auto parent = index_of_pid.find(processes[i]->parent_pid());
    (parent == index_of_pid.end() ? roots : children[parent->second]).push_back(i);
  }
  // Reused pids can form a cycle of parents that no root leads to, so every process is also tried
  // as a root.
  roots.insert(roots.end(), sorted.begin(), sorted.end());

  std::vector<TreeRow> rows;
  std::vector<bool> placed(processes.size());
  for (const size_t root : roots) {
    for (std::vector<TreeRow> stack = {{.index = root}}; !stack.empty();) {
      const TreeRow row = stack.back();
      stack.pop_back();
      if (placed[row.index]) continue;
      placed[row.index] = true;
      rows.push_back(row);
      const std::vector<size_t>& below = children[row.index];
      for (auto child = below.rbegin(); child != below.rend(); ++child) {
        stack.push_back(
            {.index = *child, .depth = row.depth + 1, .has_next_sibling = child != below.rbegin()});
      }
    }
  }
  return rows;
}

}  // namespace jobtop
