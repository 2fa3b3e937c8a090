#include "model/node_answers.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/attempts.h"
#include "model/job_states.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// Joins two reports of one node. Duplicates may stay: RunBuilder drops the second copy of a part,
// and MergeFacts drops the second copy of facts.
void AddReport(v1::NodeReport more, v1::NodeReport& report) {
  for (v1::PartView& view : *more.mutable_parts()) *report.add_parts() = std::move(view);
  for (v1::Facts& facts : *more.mutable_facts()) *report.add_facts() = std::move(facts);
  v1::NodeInfo& node = *report.mutable_node();
  for (const v1::Period& period : more.node().complete_periods()) {
    const auto covers = [&period](const v1::Period& each) {
      return each.start_time() <= period.start_time() && each.end_time() >= period.end_time();
    };
    if (std::ranges::none_of(node.complete_periods(), covers))
      *node.add_complete_periods() = period;
  }
  if (!more.has_untracked()) return;
  if (!report.has_untracked()) report.mutable_untracked()->set_uid(more.untracked().uid());
  v1::UntrackedReport& untracked = *report.mutable_untracked();
  if (untracked.uid() != more.untracked().uid()) return;
  for (const v1::Part& part : more.untracked().stays()) {
    if (std::ranges::count(untracked.stays(), part.sequence(), &v1::Part::sequence) == 0)
      *untracked.add_stays() = part;
  }
  if (more.untracked().jobs().empty()) return;
  std::set<std::pair<std::string, double>> listed;
  for (const v1::Part& job : untracked.jobs()) listed.emplace(job.job_id(), job.start_time());
  for (const v1::Part& job : more.untracked().jobs()) {
    if (!listed.contains({job.job_id(), job.start_time()})) *untracked.add_jobs() = job;
  }
}

// True if a later part includes the checkpoint's figures. A daemon without a store forgets a
// running job when it restarts. It then finds the job again, and its new part has the cgroup's
// totals from the job's start.
bool IsSuperseded(const v1::Part& checkpoint, const v1::NodeReport& report) {
  return std::ranges::any_of(report.parts(), [&checkpoint](const v1::PartView& view) {
    const v1::Part& part = view.part();
    return part.job_id() == checkpoint.job_id() && part.sequence() > checkpoint.sequence() &&
           HasGap(part.provenance(), v1::GAP_START_UNSEEN) &&
           part.start_time() < checkpoint.end_time();
  });
}

void DropSuperseded(v1::NodeReport& report) {
  std::vector<uint64_t> sequences;
  for (const v1::PartView& view : report.parts()) {
    const v1::Part& part = view.part();
    if ((!part.closed() || HasGap(part.provenance(), v1::GAP_INTERRUPTED)) &&
        IsSuperseded(part, report))
      sequences.push_back(part.sequence());
  }
  auto& parts = *report.mutable_parts();
  const auto is_listed = [&sequences](const v1::PartView& view) {
    return std::ranges::count(sequences, view.part().sequence()) > 0;
  };
  parts.erase(std::remove_if(parts.begin(), parts.end(), is_listed), parts.end());
}

}  // namespace

void CloseAsInterrupted(v1::Part& checkpoint) {
  checkpoint.set_closed(true);
  checkpoint.clear_activity();
  AddGap(v1::GAP_INTERRUPTED, *checkpoint.mutable_provenance());
}

void AddAnswers(std::vector<NodeAnswer> more, std::vector<NodeAnswer>& answers) {
  std::map<std::string, size_t> index_of_node;
  for (size_t i = 0; i < answers.size(); ++i) index_of_node.emplace(answers[i].name, i);
  for (NodeAnswer& next : more) {
    const auto [entry, is_new] = index_of_node.emplace(next.name, answers.size());
    if (is_new) {
      answers.push_back(std::move(next));
      continue;
    }
    NodeAnswer& answer = answers[entry->second];
    if (!next.report.ok()) {
      answer.failure.Update(next.report.status());
    } else if (answer.report.ok()) {
      AddReport(*std::move(next.report), *answer.report);
    } else {
      answer.failure = answer.report.status();
      answer.report = std::move(next.report);
    }
  }
}

std::vector<NodeAnswer> WithArchived(std::vector<NodeAnswer> answers,
                                     std::vector<NodeAnswer> archived,
                                     const std::vector<v1::Facts>& facts) {
  std::multimap<std::string, const v1::Facts*> ended;
  for (const v1::Facts& each : facts) {
    if (HasEnded(each.state())) ended.emplace(each.job_id(), &each);
  }
  const auto has_ended = [&ended](const v1::Part& part) {
    const auto [first, last] = ended.equal_range(part.job_id());
    return std::any_of(first, last, [&part](const auto& entry) {
      return BelongsTo(*entry.second, part) && part.start_time() <= entry.second->end_time();
    });
  };
  std::set<std::string> asked;
  for (const NodeAnswer& answer : answers) asked.insert(answer.name);
  for (NodeAnswer& answer : archived) {
    if (!answer.report.ok()) continue;
    auto& parts = *answer.report->mutable_parts();
    for (v1::PartView& view : parts) {
      if (!view.part().closed() && has_ended(view.part())) CloseAsInterrupted(*view.mutable_part());
    }
    // A running job's checkpoint is minutes old, and must not pass for what its node says now.
    if (!asked.contains(answer.name)) continue;
    const auto is_open = [](const v1::PartView& view) { return !view.part().closed(); };
    parts.erase(std::remove_if(parts.begin(), parts.end(), is_open), parts.end());
  }
  AddAnswers(std::move(archived), answers);
  for (NodeAnswer& answer : answers) {
    if (answer.report.ok()) DropSuperseded(*answer.report);
  }
  return answers;
}

}  // namespace jobtop
