#include "model/stacks.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

constexpr int kMaxNodesOfGroup = 8;

// What the threads of one group have in common.
std::string KeyOfGroup(const v1::StackGroup& group) {
  v1::StackGroup key;
  *key.mutable_frames() = group.frames();
  if (!key.frames().empty()) key.mutable_frames(0)->clear_line();
  key.set_command(group.command());
  key.set_main_threads(group.main_threads());
  if (group.has_ranks()) key.mutable_ranks()->set_group(group.ranks().group());
  key.set_problem(group.problem());
  key.set_launchers(group.launchers());
  return key.SerializeAsString();
}

std::vector<std::pair<uint32_t, uint32_t>> RangesOfRanks(const v1::RankSet& ranks) {
  std::vector<std::pair<uint32_t, uint32_t>> ranges;
  for (int i = 0; i < std::min(ranks.firsts_size(), ranks.lasts_size()); ++i)
    ranges.emplace_back(ranks.firsts(i), std::max(ranks.firsts(i), ranks.lasts(i)));
  return ranges;
}

void AddRankSet(const v1::RankSet& addend, v1::RankSet& total) {
  auto ranges = RangesOfRanks(total);
  std::ranges::copy(RangesOfRanks(addend), std::back_inserter(ranges));
  std::ranges::sort(ranges);
  total.clear_firsts();
  total.clear_lasts();
  for (const auto& [first, last] : ranges) {
    const int end = total.lasts_size() - 1;
    if (end >= 0 && first <= uint64_t{total.lasts(end)} + 1) {
      total.set_lasts(end, std::max(total.lasts(end), last));
    } else {
      total.add_firsts(first);
      total.add_lasts(last);
    }
  }
}

void AddStackGroup(const v1::StackGroup& addend, StackNodes nodes, v1::StackGroup& total) {
  total.set_count(total.count() + addend.count());
  total.set_running(total.running() + addend.running());
  total.set_blocked(total.blocked() + addend.blocked());
  if (!total.frames().empty() && total.frames(0).line() != addend.frames(0).line())
    total.mutable_frames(0)->clear_line();
  if (addend.has_ranks()) AddRankSet(addend.ranks(), *total.mutable_ranks());
  if (nodes == StackNodes::kDifferent || total.pid() != addend.pid()) total.clear_pid();
  if (nodes == StackNodes::kSame) return;
  total.set_node_count(total.node_count() + addend.node_count());
  std::set<std::string> names(total.nodes().begin(), total.nodes().end());
  names.insert(addend.nodes().begin(), addend.nodes().end());
  total.clear_nodes();
  for (const std::string& name : names) {
    if (total.nodes_size() < kMaxNodesOfGroup) total.add_nodes(name);
  }
}

auto PlaceInView(const v1::StackGroup& group) {
  const uint32_t first_rank = group.ranks().firsts().empty() ? 0 : group.ranks().firsts(0);
  return std::tuple(group.launchers(), !group.has_ranks(), !group.main_threads(), group.count(),
                    first_rank, group.pid());
}

// Where there are too many groups, those that hold the most threads say where the job is, and the
// smallest are the odd ones. So the groups in between are left out, of main threads last.
void LimitStackGroups(std::vector<v1::StackGroup>& groups, v1::Stacks& total) {
  constexpr int kLargestKept = kMaxStackGroups / 4;
  if (groups.size() <= kMaxStackGroups) return;
  std::ranges::stable_sort(groups, std::greater(), &v1::StackGroup::count);
  std::ranges::stable_sort(groups.begin() + kLargestKept, groups.end(), {}, PlaceInView);
  for (size_t i = kMaxStackGroups; i < groups.size(); ++i)
    total.set_omitted_threads(total.omitted_threads() + groups[i].count());
  groups.resize(kMaxStackGroups);
}

}  // namespace

void AddStacks(const v1::Stacks& addend, StackNodes nodes, v1::Stacks& total) {
  total.set_take_time(std::max(total.take_time(), addend.take_time()));
  total.set_reason(addend.reason());
  total.set_omitted_threads(total.omitted_threads() + addend.omitted_threads());
  std::map<std::string, v1::StackGroup> by_key;
  for (v1::StackGroup& group : *total.mutable_groups()) {
    std::string key = KeyOfGroup(group);
    by_key.emplace(std::move(key), std::move(group));
  }
  for (const v1::StackGroup& group : addend.groups()) {
    const auto [entry, is_new] = by_key.try_emplace(KeyOfGroup(group), group);
    if (!is_new) AddStackGroup(group, nodes, entry->second);
  }
  std::vector<v1::StackGroup> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  LimitStackGroups(groups, total);
  std::ranges::stable_sort(groups, {}, PlaceInView);
  total.clear_groups();
  for (v1::StackGroup& group : groups) *total.add_groups() = std::move(group);
}

uint64_t CountRanks(const v1::RankSet& ranks) {
  uint64_t count = 0;
  for (const auto& [first, last] : RangesOfRanks(ranks)) count += uint64_t{last} - first + 1;
  return count;
}

std::string RanksText(const v1::RankSet& ranks) {
  std::string text;
  for (const auto& [first, last] : RangesOfRanks(ranks)) {
    absl::StrAppend(&text, text.empty() ? "" : ",", first);
    if (last > first) absl::StrAppend(&text, "-", last);
  }
  return text;
}

std::string FrameName(const v1::Frame& frame) {
  if (!frame.function().empty()) return frame.function();
  return absl::StrCat("[", frame.module().empty() ? "unknown" : frame.module(), "]");
}

}  // namespace jobtop
