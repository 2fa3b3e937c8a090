#include "model/process_selection.h"

#include <algorithm>
#include <deque>
#include <map>

#include "model/process_folds.h"
#include "model/process_query.h"

namespace jobtop {
namespace {

using Candidates = std::vector<const v1::Process*>;

bool IsOfAnotherUser(const v1::Process& process, std::optional<uint32_t> user) {
  return user && (!process.has_uid() || process.uid() != *user);
}

// Copies what explains the process's share of the job's figures. A field is private unless it is
// named here.
v1::Process PublicFieldsOf(const v1::Process& process) {
  v1::Process row;
  row.set_pid(process.pid());
  row.set_name(process.name());
  row.set_state(process.state());
  row.set_step(process.step());
  row.set_login(process.login());
  if (process.has_parent_pid()) row.set_parent_pid(process.parent_pid());
  if (process.has_uid()) row.set_uid(process.uid());
  if (process.has_rank()) *row.mutable_rank() = process.rank();
  if (process.has_threads()) row.set_threads(process.threads());
  if (process.has_cpu_percent()) row.set_cpu_percent(process.cpu_percent());
  if (process.has_cpu_seconds()) row.set_cpu_seconds(process.cpu_seconds());
  if (process.has_rss_bytes()) row.set_rss_bytes(process.rss_bytes());
  if (process.has_gpu_memory_bytes()) row.set_gpu_memory_bytes(process.gpu_memory_bytes());
  return row;
}

v1::Process TrimForQuery(const v1::ProcessQuery& query, v1::Process process) {
  if (!query.threads()) process.clear_thread_list();
  const size_t most = query.max_command_bytes();
  if (most > 0 && process.command().size() > most) {
    // The client applies the filter again, so the text that matched must not be cut off.
    v1::Process cut = process;
    cut.mutable_command()->resize(most);
    if (MatchesQuery(query, cut)) return cut;
  }
  return process;
}

template <typename Order>
void KeepFirst(size_t count, Order order, Candidates& processes) {
  const auto end = processes.begin() + static_cast<ptrdiff_t>(std::min(count, processes.size()));
  std::partial_sort(processes.begin(), end, processes.end(),
                    [&order](const v1::Process* a, const v1::Process* b) { return order(*a, *b); });
  processes.erase(end, processes.end());
}

std::vector<v1::ProcessFold> FoldAll(const v1::ProcessQuery& query, const Candidates& processes) {
  std::map<std::string, Candidates> by_key;
  for (const v1::Process* process : processes) by_key[FoldKey(*process)].push_back(process);
  std::vector<v1::ProcessFold> folds;
  for (auto& [key, members] : by_key) {
    v1::ProcessFold& fold = folds.emplace_back();
    fold.set_key(key);
    for (const v1::Process* member : members) AddToFold(*member, fold);
    KeepFirst(query.fold_members(), IsSlower, members);
    for (const v1::Process* member : members) *fold.add_members() = TrimForQuery(query, *member);
  }
  std::ranges::stable_sort(folds, [&query](const v1::ProcessFold& a, const v1::ProcessFold& b) {
    return ComesBefore(query, a, b);
  });
  return folds;
}

template <typename Row>
bool AddIfItFits(Row row, size_t& byte_budget, google::protobuf::RepeatedPtrField<Row>& rows) {
  const size_t bytes = row.ByteSizeLong();
  if (bytes > byte_budget) return false;
  byte_budget -= bytes;
  rows.Add(std::move(row));
  return true;
}

}  // namespace

void SelectProcesses(const v1::ProcessQuery& query, const std::vector<v1::Process>& processes,
                     std::optional<uint32_t> only_user, size_t& byte_budget, v1::PartView& view) {
  std::deque<v1::Process> others;
  Candidates matching;
  for (const v1::Process& whole : processes) {
    const v1::Process& process =
        IsOfAnotherUser(whole, only_user) ? others.emplace_back(PublicFieldsOf(whole)) : whole;
    if (MatchesQuery(query, process)) matching.push_back(&process);
  }
  view.set_matching_processes(matching.size());
  const size_t limit = query.limit() == 0 ? matching.size() : query.limit();
  if (query.fold_members() > 0) {
    std::vector<v1::ProcessFold> folds = FoldAll(query, matching);
    folds.resize(std::min(limit, folds.size()));
    for (v1::ProcessFold& fold : folds) {
      if (!AddIfItFits(std::move(fold), byte_budget, *view.mutable_folds())) break;
    }
    return;
  }
  if (query.tree()) {
    Candidates in_order;
    for (const TreeRow& row : TreeOrder(query, matching)) {
      if (in_order.size() < limit) in_order.push_back(matching[row.index]);
    }
    matching = std::move(in_order);
  } else {
    KeepFirst(
        limit,
        [&query](const v1::Process& a, const v1::Process& b) { return ComesBefore(query, a, b); },
        matching);
  }
  for (const v1::Process* process : matching) {
    if (!AddIfItFits(TrimForQuery(query, *process), byte_budget, *view.mutable_processes())) break;
  }
}

v1::ProcessCensus CensusFor(std::optional<uint32_t> only_user, v1::ProcessCensus census,
                            const std::vector<v1::Process>& processes) {
  const auto shows_channel = [&](const v1::Process& process) {
    return !IsOfAnotherUser(process, only_user) &&
           process.wait_channel() == census.stuck_wait_channel();
  };
  if (only_user && std::ranges::none_of(processes, shows_channel))
    census.clear_stuck_wait_channel();
  return census;
}

}  // namespace jobtop
