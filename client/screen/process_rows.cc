#include "client/screen/process_rows.h"

#include <algorithm>
#include <map>

#include "model/process_query.h"
#include "model/report/stragglers.h"

namespace jobtop {
namespace {

using Rows = std::vector<ProcessRow>;

constexpr size_t kDeepestBranch = 24;

bool DeservesOneRow(const MergedFold& fold) {
  return fold.totals.count() > fold.members.size() ||
         (fold.totals.count() > 1 && fold.members[0].process.has_rank());
}

Rows MatchingRows(const LiveSnapshot& snapshot, const v1::ProcessQuery& query,
                  const std::string& node) {
  Rows rows;
  const auto add = [&](const JobProcess& shown, const MergedFold* fold) {
    if (MatchesQuery(query, shown.process) && (node.empty() || shown.node == node))
      rows.push_back({.shown = &shown, .fold = fold});
  };
  for (const JobProcess& shown : snapshot.report.processes) add(shown, nullptr);
  for (const MergedFold& fold : snapshot.folds) {
    if (query.fold_members() > 0 && DeservesOneRow(fold)) {
      add(fold.members[0], &fold);
      continue;
    }
    for (const JobProcess& member : fold.members) add(member, nullptr);
  }
  return rows;
}

SortKey KeyOf(const ProcessRow& row) {
  SortKey key = row.shown->process;
  if (row.fold == nullptr) return key;
  SortKey totals = row.fold->totals;
  totals.pid = key.pid;
  totals.name = key.name;
  return totals;
}

void AddMembers(const MergedFold& fold, const v1::Run& run, Rows& rows) {
  const auto lags = [&](const JobProcess& member) {
    return HoldsUpOthers(member.process, fold.totals, run) ||
           (member.process.has_cpu_percent() && Lags(member.process.cpu_percent(), fold.totals));
  };
  if (fold.totals.count() > fold.members.size()) {
    rows.push_back({.shown = fold.members.data(),
                    .branch = "└─ ",
                    .stands_for_rest = true,
                    .lags = lags(fold.members[0])});
    return;
  }
  const auto first = static_cast<ptrdiff_t>(rows.size());
  for (const JobProcess& member : fold.members)
    rows.push_back({.shown = &member, .branch = "├─ ", .lags = lags(member)});
  std::sort(rows.begin() + first, rows.end(), [](const ProcessRow& a, const ProcessRow& b) {
    return std::pair(a.shown->process.rank().number(), a.shown->process.pid()) <
           std::pair(b.shown->process.rank().number(), b.shown->process.pid());
  });
  rows.back().branch = "└─ ";
}

void AddTree(const Rows& of_node, const v1::ProcessQuery& query, Rows& rows) {
  std::vector<const v1::Process*> processes;
  for (const ProcessRow& row : of_node) processes.push_back(&row.shown->process);
  // Each entry says whether the vertical line at that depth goes on to a later sibling.
  std::vector<bool> goes_on;
  for (const TreeRow& place : TreeOrder(query, processes)) {
    goes_on.resize(place.depth);
    ProcessRow& row = rows.emplace_back(of_node[place.index]);
    for (size_t depth = 1; depth < std::min(place.depth, kDeepestBranch); ++depth)
      row.branch += goes_on[depth] ? "│  " : "   ";
    if (place.depth > 0) row.branch += place.has_next_sibling ? "├─ " : "└─ ";
    goes_on.push_back(place.has_next_sibling);
  }
}

Rows AsTrees(const Rows& flat, const v1::Run& run, const v1::ProcessQuery& query) {
  std::map<std::string, Rows> by_node;
  for (const ProcessRow& row : flat) by_node[row.shown->node].push_back(row);
  Rows rows;
  for (const v1::RunNode& node : run.nodes()) AddTree(by_node[node.name()], query, rows);
  return rows;
}

void AddThreads(const ProcessRow& of, bool even_one, Rows& rows) {
  const auto& threads = of.shown->process.thread_list();
  if (threads.size() < (even_one ? 1 : 2)) return;
  std::string indent = of.branch;
  if (!indent.empty())
    indent = indent.substr(0, indent.size() - std::string("├─ ").size()) +
             (indent.ends_with("├─ ") ? "│  " : "   ");
  for (const v1::Thread& thread : threads) {
    rows.push_back({.shown = of.shown,
                    .thread = &thread,
                    .branch = indent + (&thread == &*threads.rbegin() ? "└· " : "├· ")});
  }
}

}  // namespace

bool Lags(double cpu_percent, const v1::ProcessFold& fold) {
  const v1::Spread& cpu = fold.cpu_percent();
  return cpu.most() >= 20 && cpu_percent < 0.5 * cpu.total() / cpu.count();
}

std::vector<ProcessRow> ProcessRows(const LiveSnapshot& snapshot, const ViewState& state) {
  const v1::ProcessQuery query = QueryOf(state);
  Rows tops = MatchingRows(snapshot, query, state.pages.back().focus.node);
  if (query.tree()) {
    tops = AsTrees(tops, snapshot.report.runs.front().run, query);
  } else {
    std::ranges::stable_sort(tops, [&query](const ProcessRow& a, const ProcessRow& b) {
      return ComesBefore(query, KeyOf(a), KeyOf(b));
    });
  }
  if (query.limit() > 0 && tops.size() > query.limit()) tops.resize(query.limit());
  Rows rows;
  for (const ProcessRow& top : tops) {
    rows.push_back(top);
    if (top.fold != nullptr) AddMembers(*top.fold, snapshot.report.runs.front().run, rows);
    if (query.threads()) AddThreads(top, query.has_pid(), rows);
  }
  return rows;
}

}  // namespace jobtop
