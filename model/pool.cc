#include "model/pool.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "model/kept_stacks.h"
#include "model/merge.h"
#include "model/part_roles.h"
#include "model/process_query.h"
#include "model/run_totals.h"
#include "model/stacks.h"
#include "model/timeline.h"
#include "model/timeline_digest.h"

namespace jobtop {
namespace {

// Whether no two of a node's parts of one job can belong to the same attempt.
bool AreOfDifferentAttempts(const std::vector<v1::PartView*>& views) {
  const auto is_whole_attempt = [&views](const v1::PartView* view) {
    const v1::Part& part = view->part();
    return SpansAttempt(part.role()) && (part.closed() || view == views.back()) &&
           !HasGap(part.provenance(), v1::GAP_INTERRUPTED) &&
           !HasGap(part.provenance(), v1::GAP_START_UNSEEN);
  };
  return views.size() == 1 || std::ranges::all_of(views, is_whole_attempt);
}

// Many nodes can be asked about a small job, which must still be judged by its whole timelines.
bool IsOfSmallJob(const v1::PartView* view) {
  const v1::Claims& claims = view->part().claims();
  return claims.has_node_count() && claims.node_count() <= kMostNodesWithoutDigests;
}

v1::PartView* FindView(uint64_t sequence, NodeAnswer* answer) {
  if (answer == nullptr || !answer->report.ok()) return nullptr;
  for (v1::PartView& view : *answer->report->mutable_parts()) {
    if (view.part().sequence() == sequence) return &view;
  }
  return nullptr;
}

}  // namespace

PoolBuilder::Sums& PoolBuilder::SumsFor(const std::string& node, const v1::Part& part) {
  const std::optional<uint32_t> owner = part.has_uid() ? std::optional(part.uid()) : std::nullopt;
  const auto [entry, is_new] =
      sums_.try_emplace({std::floor(part.start_time()), part.scheduler(), owner});
  if (!is_new) return entry->second;
  entry->second.parts.set_node(node);
  v1::Part& first = *entry->second.parts.mutable_first();
  first.set_sequence(part.sequence());
  first.set_scheduler(part.scheduler());
  first.set_job_id(part.job_id());
  first.set_start_time(part.start_time());
  if (owner) first.set_uid(*owner);
  return entry->second;
}

void PoolBuilder::TakeProcesses(const std::string& node, v1::PartView& view, Sums& sums) {
  for (const v1::ProcessFold& fold : view.folds()) sums.folds.Add(node, fold);
  view.clear_folds();
  if (query_.limit() == 0) return;
  for (v1::Process& process : *view.mutable_processes()) {
    v1::PooledProcess& row = processes_.emplace_back();
    row.set_node(node);
    row.set_sequence(view.part().sequence());
    row.set_start_time(view.part().start_time());
    *row.mutable_process() = std::move(process);
  }
  view.clear_processes();
}

void PoolBuilder::TakeFrom(const std::string& node, bool keeps_processes, v1::NodeReport& report) {
  std::vector<v1::PartView*> views;
  for (v1::PartView& view : *report.mutable_parts()) {
    if (view.part().job_id() == job_id_) views.push_back(&view);
  }
  if (!AreOfDifferentAttempts(views) || std::ranges::any_of(views, IsOfSmallJob)) return;
  for (v1::PartView* view : views) {
    v1::Part& part = *view->mutable_part();
    Sums& sums = SumsFor(node, part);
    if (part.has_timeline()) {
      // This is the node's timeline in a run, which leaves out what is malformed.
      v1::Timeline timeline;
      AddOverTime(part.timeline(), timeline);
      AddOverNodes(timeline, *sums.parts.mutable_timeline());
      *view->mutable_timeline_digest() =
          DigestOf(timeline, part.has_first_oom_kill() ? &part.first_oom_kill() : nullptr);
    }
    AddCommandsOfJob(part.commands(), sums.commands);
    AddSteps(part.steps(), *sums.parts.mutable_steps());
    AddKeptStacks(part.kept_stacks(), *sums.parts.mutable_kept_stacks());
    part.clear_kept_stacks();
    part.clear_timeline();
    part.clear_commands();
    sums.phases.AddAlongside(part.phases());
    part.clear_phases();
    part.clear_steps();
    if (!keeps_processes) TakeProcesses(node, *view, sums);
    if (view->has_stacks()) {
      AddStacks(view->stacks(), StackNodes::kDifferent, *sums.parts.mutable_stacks());
      // The empty message that stays behind shows that the node has taken stacks.
      view->mutable_stacks()->Clear();
    }
    if (!view->has_census()) continue;
    for (v1::LiveRanks& ranks : *view->mutable_census()->mutable_ranks()) {
      sums.ranks.Add(ranks);
      ranks.clear_numbers();
    }
  }
}

void PoolBuilder::Add(const v1::Pool& pool) {
  for (const v1::PooledParts& parts : pool.parts()) {
    Sums& sums = SumsFor(parts.node(), parts.first());
    if (parts.has_timeline()) AddOverNodes(parts.timeline(), *sums.parts.mutable_timeline());
    for (const v1::Command& command : parts.commands()) sums.commands.Add(command);
    sums.phases.AddAlongside(parts.phases());
    AddSteps(parts.steps(), *sums.parts.mutable_steps());
    AddKeptStacks(parts.kept_stacks(), *sums.parts.mutable_kept_stacks());
    for (const v1::PooledFold& fold : parts.folds()) sums.folds.Add(fold);
    for (const v1::PooledRanks& ranks : parts.ranks()) sums.ranks.Add(ranks);
    if (parts.has_stacks())
      AddStacks(parts.stacks(), StackNodes::kDifferent, *sums.parts.mutable_stacks());
  }
  processes_.insert(processes_.end(), pool.processes().begin(), pool.processes().end());
}

v1::Pool PoolBuilder::Build() {
  v1::Pool pool;
  for (auto& [key, sums] : sums_) {
    v1::PooledParts& parts = *pool.add_parts() = std::move(sums.parts);
    *parts.mutable_commands() = sums.commands.Rows(sums.commands.cpu_seconds(), SIZE_MAX);
    *parts.mutable_phases() = sums.phases.AllRows();
    for (v1::PooledFold& fold : sums.folds.TakeFolds()) *parts.add_folds() = std::move(fold);
    for (v1::PooledRanks& ranks : sums.ranks.Groups()) *parts.add_ranks() = std::move(ranks);
  }
  // A report lists its parts' rows in order of the parts' starts, and then sorts them, unless they
  // form trees.
  std::ranges::stable_sort(processes_, {}, &v1::PooledProcess::start_time);
  if (!query_.tree()) {
    std::ranges::stable_sort(processes_, [this](const auto& a, const auto& b) {
      return ComesBefore(query_, a.process(), b.process());
    });
  }
  processes_.resize(std::min<size_t>(processes_.size(), query_.limit()));
  for (v1::PooledProcess& row : processes_) *pool.add_processes() = std::move(row);
  return pool;
}

void Unpool(const v1::Pool& pool, std::vector<NodeAnswer>& answers) {
  absl::flat_hash_map<absl::string_view, NodeAnswer*> answer_of_node;
  for (const v1::PooledParts& parts : pool.parts()) answer_of_node[parts.node()] = nullptr;
  for (const v1::PooledProcess& row : pool.processes()) answer_of_node[row.node()] = nullptr;
  for (NodeAnswer& answer : answers) {
    if (const auto found = answer_of_node.find(answer.name); found != answer_of_node.end())
      found->second = &answer;
  }
  for (const v1::PooledParts& parts : pool.parts()) {
    if (v1::PartView* view = FindView(parts.first().sequence(), answer_of_node[parts.node()]))
      *view->mutable_pooled() = parts;
  }
  for (const v1::PooledProcess& row : pool.processes()) {
    if (v1::PartView* view = FindView(row.sequence(), answer_of_node[row.node()]))
      *view->add_processes() = row.process();
  }
}

}  // namespace jobtop
