#include "gather/kept_stacks_fetcher.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "gather/run_outline.h"
#include "model/kept_stacks.h"

namespace jobtop {
namespace {

AnswerSink AppendAnswersTo(std::vector<NodeAnswer>& answers) {
  return [&answers](std::vector<NodeAnswer> more) {
    std::ranges::move(more, std::back_inserter(answers));
  };
}

// Names only the hosts that the scheduler has named, and that have answered about the run.
v1::Facts AttemptOnMeasuredHosts(const v1::Run& run) {
  v1::Facts facts = FactsToAskWith(OutlineOf(run.facts()));
  for (int i = 0; i < std::min(run.nodes_size(), run.facts().hosts_size()); ++i) {
    if (run.nodes(i).status() == v1::NODE_STATUS_MEASURED) facts.add_hosts(run.nodes(i).name());
  }
  return facts;
}

}  // namespace

void KeptStacksFetcher::AddTo(std::vector<v1::Run>& runs) {
  std::vector<v1::Run*> wanted;
  std::vector<std::string> archived_ids;
  for (v1::Run& run : runs) {
    // A node that only waited for the others cannot know that the job ended well.
    if (run.facts().state() == v1::JOB_STATE_COMPLETED) run.clear_stacks_were_kept();
    if (!run.stacks_were_kept() || runs_left_ == 0) continue;
    --runs_left_;
    wanted.push_back(&run);
    if (records_.HasParts(JobRecords::kArchive, run.facts().job_id()))
      archived_ids.push_back(run.facts().job_id());
  }
  std::vector<NodeAnswer> archived;
  if (!archived_ids.empty())
    sources_.AskArchiveForKeptStacks(archived_ids, AppendAnswersTo(archived));
  std::vector<v1::Facts> attempts;
  for (const v1::Run* run : wanted) {
    if (!HoldsClosedPartsOf(archived, *run) &&
        records_.HasParts(JobRecords::kNodes, run->facts().job_id()))
      attempts.push_back(AttemptOnMeasuredHosts(*run));
  }
  // The nodes' answers may be pooled, so they must prevail over the archive's.
  std::vector<NodeAnswer> answers;
  if (!attempts.empty()) sources_.AskNodesForKeptStacks(attempts, AppendAnswersTo(answers));
  AppendAnswersTo(answers)(std::move(archived));
  for (v1::Run* run : wanted) FillKeptStacks(answers, *run);
}

}  // namespace jobtop
