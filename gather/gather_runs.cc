#include "gather/gather_runs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/facts_merge.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/run_builder.h"
#include "model/submissions.h"
#include "model/untracked.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

void AppendFacts(std::vector<v1::Facts> more, std::vector<v1::Facts>& all) {
  std::ranges::move(more, std::back_inserter(all));
}

void AddUnanswered(const char* missing, const absl::Status& failure, v1::Run& run) {
  v1::Unanswered& entry = *run.add_unanswered();
  entry.set_missing(missing);
  entry.set_problem(CauseOf(failure));
}

bool HasUnknownEnding(const v1::Run& run) {
  return run.facts_inferred() || run.facts().state() == v1::JOB_STATE_ENDED;
}

// A job that an array's task submits inherits that task's id in its environment. It starts later
// than the task, and is a job of its own.
void DropInheritedIds(std::vector<v1::Run>& oldest_first) {
  std::map<std::string, const v1::Facts*> first_of_id;
  for (v1::Run& run : oldest_first) {
    const v1::Facts& first =
        *first_of_id.emplace(run.facts().display_id(), &run.facts()).first->second;
    if (run.facts_inferred() && first.job_id() != run.facts().job_id() &&
        GroupBySubmission({&first, &run.facts()}).size() == 1)
      run.mutable_facts()->set_display_id(run.facts().job_id());
  }
}

// One call of GatherRuns. Each Ask method adds what a source says, and Merge builds the runs anew
// from all that has been said.
class Gathering {
 public:
  Gathering(const WantedJob& wanted, JobSources& sources) : wanted_(wanted), sources_(sources) {}

  GatheredRuns Gather() && {
    AskController();
    const bool has_controller = !absl::IsUnimplemented(result_.controller);
    if (!has_controller) Search();
    if (has_controller ? LacksAttempts() || MayHaveForgottenTasks() : !HasParts()) {
      AskAccounting();
      AskArchive({wanted_.job.node_id});
    }
    AskNodes();
    if (has_controller && (HasUnknownHosts() || CountMissingTasks() > 0 || AccountingLags()))
      Search();
    // The job's first node can name nodes that the scheduler has forgotten.
    AskNodes();
    Merge();
    FillGaps();
    SettleSharedHosts();
    NoteWhatIsMissing();
    // Accounting also has the jobs that were cancelled while they waited.
    if (result_.runs.empty() && current_.empty() && !accounted_.empty() &&
        !accounted_.back().has_start_time())
      result_.unstarted = {accounted_.back()};
    result_.answers = merged_.empty() ? std::move(live_) : std::move(merged_);
    return std::move(result_);
  }

 private:
  bool IsOwners(const v1::Facts& facts) const {
    return !wanted_.owner || !facts.has_uid() || facts.uid() == *wanted_.owner;
  }

  void AskController() {
    JobSources::FactsList answer = sources_.AskController();
    result_.controller = answer.status();
    if (answer.ok()) current_ = *std::move(answer);
    if (HasFailed(result_.controller)) current_ = sources_.EarlierAnswer();
    std::erase_if(current_, [this](const v1::Facts& facts) { return !IsOwners(facts); });
    for (v1::Facts& facts : current_) {
      named_ids_.insert(facts.job_id());
      // Without job history, PBS still lists a task that has ended, but no longer says where it
      // ran.
      if (!facts.has_start_time() && facts.state() == v1::JOB_STATE_ENDED &&
          IsPartOfLargerJob(facts)) {
        forgotten_ids_.insert(facts.job_id());
      } else if (!facts.has_start_time()) {
        result_.unstarted.push_back(facts);
      }
      if (result_.controller.ok()) continue;
      // The limit can have been raised since, and the job suspended.
      facts.clear_time_limit_seconds();
      facts.clear_wall_seconds();
    }
  }

  void AskAccounting() {
    if (std::exchange(has_asked_accounting_, true)) return;
    JobSources::FactsList answer = sources_.AskAccounting();
    result_.accounting = answer.status();
    if (!answer.ok()) return;
    accounted_ = AttemptsInRecords(*std::move(answer));
    std::erase_if(accounted_, [this](const v1::Facts& facts) { return !IsOwners(facts); });
    for (const v1::Facts& facts : accounted_) named_ids_.insert(facts.job_id());
    is_merged_ = false;
  }

  void AskArchive(std::vector<std::string> job_ids) {
    std::erase_if(job_ids, [this](const auto& id) { return !archived_ids_.insert(id).second; });
    if (job_ids.empty() || HasFailed(result_.archive)) return;
    absl::StatusOr<std::vector<NodeAnswer>> answers = sources_.AskArchive(job_ids);
    result_.archive = answers.status();
    if (!answers.ok() || answers->empty()) return;
    for (const NodeAnswer& answer : *answers) {
      for (const v1::PartView& view : answer.report->parts())
        archived_ids_.insert(view.part().job_id());
    }
    AddAnswers(*std::move(answers), archived_);
    is_merged_ = false;
  }

  // Asks each host of an attempt once, unless the archive has all of that attempt.
  void AskNodes() {
    std::vector<v1::Facts> attempts;
    if (archived_.empty()) {
      attempts = KnownFacts();
      KeepWanted(attempts, [](const v1::Facts& facts) -> const v1::Facts& { return facts; });
    } else {
      Merge();
      for (const v1::Run& run : result_.runs) {
        if (!IsComplete(run) || !run.facts().has_end_time()) attempts.push_back(run.facts());
      }
    }
    for (v1::Facts& facts : attempts) {
      auto& hosts = *facts.mutable_hosts();
      const auto was_asked = [&](const std::string& host) {
        return searched_hosts_.contains(host) || !asked_.emplace(facts.job_id(), host).second;
      };
      hosts.erase(std::remove_if(hosts.begin(), hosts.end(), was_asked), hosts.end());
    }
    std::erase_if(attempts, [](const v1::Facts& facts) { return facts.hosts().empty(); });
    if (!attempts.empty()) AddLive(sources_.AskNodes(attempts));
  }

  void Search() {
    std::optional<uid_t> owner = wanted_.owner;
    if (!current_.empty() && current_.front().has_uid()) owner = current_.front().uid();
    std::vector<NodeAnswer> answers = sources_.SearchNodes(owner);
    for (const NodeAnswer& answer : answers) searched_hosts_.insert(answer.name);
    AddLive(std::move(answers));
  }

  void AddLive(std::vector<NodeAnswer> answers) {
    is_merged_ = is_merged_ && answers.empty();
    AddAnswers(std::move(answers), live_);
  }

  // Asks the sources that were not needed to find the job, for what its runs turn out to lack.
  void FillGaps() {
    std::set<std::string> lacking;
    std::multiset<std::string> attempts;
    for (const v1::Run& run : result_.runs) attempts.insert(run.facts().job_id());
    bool needs_accounting = false;
    for (const v1::Run& run : result_.runs) {
      const v1::Facts& facts = run.facts();
      const bool lacks_attempts = facts.restarts() >= attempts.count(facts.job_id());
      if (lacks_attempts || (facts.has_end_time() && (!IsComplete(run) || HasUnknownEnding(run))))
        lacking.insert(facts.job_id());
      const bool lacks_canceller = TraitsOf(facts).only_accounting_names_canceller &&
                                   facts.cancelled_by().empty() &&
                                   facts.state() == v1::JOB_STATE_CANCELLED;
      needs_accounting =
          needs_accounting || lacks_attempts || lacks_canceller || HasUnknownEnding(run);
    }
    if (needs_accounting) AskAccounting();
    AskArchive({lacking.begin(), lacking.end()});
    if (is_merged_) return;
    AskNodes();
    Merge();
  }

  void SettleSharedHosts() {
    const auto has_work = [](const v1::Run& run) {
      return run.nodes_size() > 1 && run.facts().has_uid() && HasUntrackedWork(run);
    };
    const auto found = std::ranges::find_if(result_.runs, has_work);
    if (found == result_.runs.end()) return;
    owners_jobs_ = sources_.ListJobsOf(found->facts().uid());
    is_merged_ = owners_jobs_.empty();
    Merge();
  }

  // Merges the facts of all sources, best first: the controller is the most recent, and a job's
  // first node is more complete than accounting.
  std::vector<v1::Facts> KnownFacts() const {
    std::vector<v1::Facts> all;
    if (result_.controller.ok()) all = current_;
    AppendFacts(StoredFacts(live_), all);
    AppendFacts(StoredFacts(archived_), all);
    AppendFacts(accounted_, all);
    if (!result_.controller.ok()) AppendFacts(current_, all);
    return MergeFacts(std::move(all));
  }

  void Merge() {
    if (std::exchange(is_merged_, true)) return;
    std::vector<v1::Facts> known = KnownFacts();
    for (v1::Facts& facts : known) {
      if (IsWanted(facts)) AddDetails(facts);
      MarkSharedHosts(owners_jobs_, facts);
    }
    if (!archived_.empty()) merged_ = WithArchived(live_, archived_, known);
    result_.runs = RunBuilder(archived_.empty() ? live_ : merged_).BuildAll(known);
    DropInheritedIds(result_.runs);
    for (v1::Run& run : result_.runs) {
      if (std::ranges::count(run.aliases(), wanted_.job.node_id) > 0)
        named_ids_.insert(run.facts().job_id());
    }
    KeepWanted(result_.runs, [](const v1::Run& run) -> const v1::Facts& { return run.facts(); });
    for (v1::Run& run : result_.runs) {
      if (run.facts_inferred()) AddDetails(*run.mutable_facts());
    }
  }

  // The tasks of an array share one lookup of their queue's limits, or its failure.
  void AddDetails(v1::Facts& facts) {
    if (!details_.ok() || HasFailed(result_.controller)) return;
    const std::tuple key(facts.queue(), facts.qos(), facts.hosts_size());
    const bool had_limits = facts.has_limits();
    if (const auto known = limits_of_queue_.find(key);
        known != limits_of_queue_.end() && !had_limits)
      *facts.mutable_limits() = known->second;
    details_ = sources_.AddDetails(facts);
    if (facts.has_limits() && !had_limits) limits_of_queue_.emplace(key, facts.limits());
  }

  // Nodes and the archive take an id for an array's as well, so they can answer with other jobs.
  bool IsWanted(const v1::Facts& facts) const {
    if (!IsOwners(facts)) return false;
    if (named_ids_.contains(facts.job_id())) return true;
    const std::string& id = wanted_.job.node_id;
    // An id such as 42.1-9 stands for only those tasks that the scheduler has named.
    if (!named_ids_.empty() && wanted_.job.id != id) return false;
    return facts.job_id() == id || facts.display_id() == id ||
           WholeJobId(facts.display_id()) == id || WholeJobId(facts.job_id()) == id;
  }

  template <typename Attempt, typename FactsOf>
  void KeepWanted(std::vector<Attempt>& attempts, FactsOf facts_of) const {
    if (wanted_.every_submission) return;
    std::erase_if(attempts, [&](const Attempt& each) { return !IsWanted(facts_of(each)); });
    std::vector<const v1::Facts*> all;
    all.reserve(attempts.size() + current_.size());
    for (const Attempt& each : attempts) all.push_back(&facts_of(each));
    for (const v1::Facts& facts : current_) {
      if (!forgotten_ids_.contains(facts.job_id())) all.push_back(&facts);
    }
    if (all.empty()) return;
    // The id means the job that the controller holds, and otherwise the latest that had it.
    const std::vector<std::vector<size_t>> groups = GroupBySubmission(all);
    const auto is_current = [&](const auto& group) { return group.back() >= attempts.size(); };
    const auto current = std::ranges::find_if(groups, is_current);
    std::set<absl::string_view> unstarted;
    for (const v1::Facts& facts : result_.unstarted) {
      if (!WaitsToRunAgain()) unstarted.insert(facts.job_id());
    }
    std::vector<Attempt> kept;
    for (const size_t index : current == groups.end() ? groups.front() : *current) {
      // Among an array's tasks, the earlier attempts of one that waits do not stand for it.
      if (index < attempts.size() && !unstarted.contains(all[index]->job_id()))
        kept.push_back(std::move(attempts[index]));
    }
    attempts = std::move(kept);
  }

  bool HasParts() const {
    return std::ranges::any_of(live_, [](const NodeAnswer& answer) {
      return answer.report.ok() && !answer.report->parts().empty();
    });
  }

  // Whether the id is that of one job, which has been requeued and waits to run again.
  bool WaitsToRunAgain() const {
    return current_.size() == 1 && !current_[0].has_start_time() && current_[0].restarts() > 0;
  }

  bool LacksAttempts() const { return current_.empty() || WaitsToRunAgain(); }

  bool HasUnknownHosts() const {
    return (LacksAttempts() && accounted_.empty() && archived_.empty()) ||
           std::ranges::any_of(KnownFacts(), &v1::Facts::hosts_incomplete);
  }

  bool IsTaskOfWantedArray(const v1::Facts& facts) const {
    return IsPartOfLargerJob(facts) && !absl::StrContains(facts.display_id(), '+') &&
           WholeJobId(facts.display_id()) == wanted_.job.node_id && !wanted_.job.id.empty();
  }

  bool MayHaveForgottenTasks() const {
    if (!forgotten_ids_.empty()) return true;
    return sources_.scheduler() != nullptr && sources_.scheduler()->forgets_ended_tasks() &&
           std::ranges::any_of(current_, std::bind_front(&Gathering::IsTaskOfWantedArray, this));
  }

  // Whether a task that has just ended can be known to nobody but its node.
  bool AccountingLags() const {
    return MayHaveForgottenTasks() && sources_.scheduler()->forgets_ended_jobs();
  }

  // How many tasks of the array no source has named. Their environment says how many there are.
  uint64_t CountMissingTasks() {
    if (!forgotten_ids_.empty()) {
      Merge();
      std::set<std::string> missing = forgotten_ids_;
      for (const v1::Run& run : result_.runs) missing.erase(run.facts().job_id());
      return missing.size();
    }
    const bool has_all = sources_.scheduler() != nullptr &&
                         (sources_.scheduler()->forgets_ended_tasks()
                              ? !accounted_.empty() && !sources_.scheduler()->forgets_ended_jobs()
                              : !current_.empty());
    if (has_all || (!current_.empty() && !MayHaveForgottenTasks())) return 0;
    Merge();
    std::set<std::string> job_ids;
    for (const v1::Run& run : result_.runs) {
      if (IsTaskOfWantedArray(run.facts())) job_ids.insert(run.facts().job_id());
    }
    uint64_t size = 0;
    for (const NodeAnswer& answer : archived_.empty() ? live_ : merged_) {
      if (!answer.report.ok()) continue;
      for (const v1::PartView& view : answer.report->parts()) {
        if (job_ids.contains(view.part().job_id()))
          size = std::max<uint64_t>(size, view.part().claims().array_size());
      }
    }
    uint64_t known = job_ids.size();
    for (const v1::Facts& facts : result_.unstarted) known += std::max(facts.task_count(), 1U);
    return Excess(size, known);
  }

  void NoteWhatIsMissing() {
    const absl::Status& history =
        HasFailed(result_.accounting) ? result_.accounting : result_.archive;
    if (const uint64_t count = CountMissingTasks(); count > 0) {
      result_.missing_tasks = absl::StrCat("nothing is known of ", count, " of this array's tasks",
                                           HasFailed(history) ? ": " + CauseOf(history) : "");
    }
    for (v1::Run& run : result_.runs) {
      const bool is_final = !HasUnknownEnding(run) && HasKnownEnding(run.facts().state());
      if (!is_final && HasFailed(result_.controller)) {
        AddUnanswered("the job's time limit, any suspension, and the scheduler's word on its state",
                      result_.controller, run);
      } else if (HasUnknownEnding(run) && HasFailed(result_.accounting)) {
        AddUnanswered("the scheduler's record of the job", result_.accounting, run);
      } else if (!run.facts().has_limits() && !details_.ok()) {
        AddUnanswered("the limits of the job's queue", details_, run);
      }
    }
  }

  const WantedJob& wanted_;
  JobSources& sources_;
  GatheredRuns result_;

  std::vector<v1::Facts> current_;
  std::vector<v1::Facts> accounted_;
  std::vector<v1::Facts> owners_jobs_;
  std::vector<NodeAnswer> live_;
  std::vector<NodeAnswer> archived_;
  std::vector<NodeAnswer> merged_;  // live_ and archived_ together, if the archive gave any.
  absl::Status details_;
  // The key is the queue, the QOS and the number of hosts.
  std::map<std::tuple<std::string, std::string, int>, v1::QueueLimits> limits_of_queue_;
  bool is_merged_ = false;  // The runs hold all that has been said.

  std::set<std::string> named_ids_;      // The jobs that the scheduler says the id covers.
  std::set<std::string> forgotten_ids_;  // The named jobs of which it says nothing more.
  std::set<std::pair<std::string, std::string>> asked_;  // By job id and host.
  std::set<std::string> searched_hosts_;
  std::set<std::string> archived_ids_;
  bool has_asked_accounting_ = false;
};

}  // namespace

GatheredRuns GatherRuns(const WantedJob& wanted, JobSources& sources) {
  return Gathering(wanted, sources).Gather();
}

bool HasFailed(const absl::Status& source) {
  return !source.ok() && !absl::IsUnimplemented(source);
}

void MarkSharedHosts(const std::vector<v1::Facts>& others, v1::Facts& facts) {
  std::set<std::string> shared;
  for (const v1::Facts& other : others) {
    const bool came_later = facts.has_end_time() && other.start_time() >= facts.end_time() - 2;
    if (other.job_id() != facts.job_id() && !came_later)
      shared.insert(other.hosts().begin(), other.hosts().end());
  }
  for (const std::string& host : facts.hosts()) {
    if (shared.contains(host) && std::ranges::count(facts.shared_hosts(), host) == 0)
      facts.add_shared_hosts(host);
  }
}

}  // namespace jobtop
