#include "model/kept_stacks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "model/stacks.h"

namespace jobtop {
namespace {

constexpr double kOneMomentSeconds = 90;

// Returns one copy of each of the run's parts that `answers` hold. A node can have another name in
// the run than in its answer, but sequence numbers count microseconds, and so tell a job's attempts
// apart by themselves.
std::vector<const v1::PartView*> ViewsOfRun(const std::vector<NodeAnswer>& answers,
                                            const v1::Run& run) {
  std::set<uint64_t> sequences;
  for (const v1::RunNode& node : run.nodes())
    sequences.insert(node.part_sequences().begin(), node.part_sequences().end());
  std::set<std::pair<absl::string_view, uint64_t>> seen;
  std::vector<const v1::PartView*> views;
  for (const NodeAnswer& answer : answers) {
    if (!answer.report.ok()) continue;
    for (const v1::PartView& view : answer.report->parts()) {
      const v1::Part& part = view.part();
      if (part.job_id() == run.facts().job_id() && sequences.contains(part.sequence()) &&
          seen.emplace(part.node(), part.sequence()).second)
        views.push_back(&view);
    }
  }
  return views;
}

}  // namespace

void AddKeptStacks(const KeptStacks& addend, KeptStacks& total) {
  for (const v1::Stacks& stacks : addend) {
    if (!v1::StackReason_IsValid(stacks.reason())) continue;
    const auto same = std::ranges::find(total, stacks.reason(), &v1::Stacks::reason);
    v1::Stacks& sum = same == total.end() ? *total.Add() : *same;
    // A node that had to guess the limit, or a step that ended earlier, shows another moment.
    if (stacks.reason() == v1::STACK_REASON_TIME_LIMIT) {
      if (stacks.take_time() < sum.take_time() - kOneMomentSeconds) continue;
      if (stacks.take_time() > sum.take_time() + kOneMomentSeconds) sum.Clear();
    }
    AddStacks(stacks, StackNodes::kDifferent, sum);
  }
}

void FillKeptStacks(const std::vector<NodeAnswer>& answers, v1::Run& run) {
  run.clear_kept_stacks();
  for (const v1::PartView* view : ViewsOfRun(answers, run)) {
    AddKeptStacks(view->part().kept_stacks(), *run.mutable_kept_stacks());
    AddKeptStacks(view->pooled().kept_stacks(), *run.mutable_kept_stacks());
  }
  if (run.kept_stacks().empty() || run.progress().has_stalled_since_time()) return;
  // A node that only waits for the others takes that for a hang, and one that does not know the
  // time limit guesses it.
  const auto is_mistaken = [&facts = run.facts()](const v1::Stacks& stacks) {
    return stacks.reason() == v1::STACK_REASON_HANG ||
           (facts.state() != v1::JOB_STATE_TIMEOUT && facts.has_time_limit_seconds() &&
            stacks.take_time() <
                facts.start_time() + facts.time_limit_seconds() - kOneMomentSeconds);
  };
  KeptStacks& kept = *run.mutable_kept_stacks();
  kept.erase(std::remove_if(kept.begin(), kept.end(), is_mistaken), kept.end());
  run.set_stacks_were_kept(!kept.empty());
}

bool HoldsClosedPartsOf(const std::vector<NodeAnswer>& answers, const v1::Run& run) {
  ptrdiff_t parts = 0;
  for (const v1::RunNode& node : run.nodes()) parts += node.part_sequences_size();
  const auto is_closed = [](const v1::PartView* view) { return view->part().closed(); };
  return std::ranges::count_if(ViewsOfRun(answers, run), is_closed) >= parts;
}

const v1::Stacks* FindKeptStacks(const v1::Run& run, v1::StackReason reason) {
  const auto found = std::ranges::find(run.kept_stacks(), reason, &v1::Stacks::reason);
  return found == run.kept_stacks().end() ? nullptr : &*found;
}

void WithholdKeptStacks(v1::NodeReport& report) {
  for (v1::PartView& view : *report.mutable_parts()) view.mutable_part()->clear_kept_stacks();
}

}  // namespace jobtop
