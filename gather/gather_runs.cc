#include "gather/gather_runs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/job_records.h"
#include "gather/kept_stacks_fetcher.h"
#include "gather/run_outline.h"
#include "model/facts_merge.h"
#include "model/job_states.h"
#include "model/run_builder.h"
#include "model/submissions.h"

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

bool WasCancelledUnstarted(const v1::Facts& facts) {
  return facts.state() == v1::JOB_STATE_CANCELLED && !facts.has_start_time();
}

// One call of GatherRuns. Each Ask method adds what a source says, and Merge builds the runs anew
// from all that has been said. Only their outlines are kept, so the runs of a large array are built
// once more at the end.
class Gathering {
 public:
  Gathering(const WantedJob& wanted, JobSources& sources, size_t memory_bytes,
            ProgressSink progress)
      : wanted_(wanted),
        sources_(sources),
        progress_(std::move(progress)),
        choice_(wanted),
        records_(memory_bytes) {}

  const absl::Status& status() const { return records_.status(); }

  GatheredRuns Gather(const RunSink& sink) {
    AskController();
    const bool has_controller = !absl::IsUnimplemented(result_.controller);
    if (!has_controller) Search();
    if (has_controller ? LacksAttempts() || MayHaveForgottenTasks() : !records_.has_live_parts()) {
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
    NoteMissingTasks();
    NoteCancelledTasks();
    result_.has_broken_answer = !broken_answer_.empty();
    // Accounting also has the jobs that were cancelled while they waited.
    if (runs_.empty() && choice_.current().empty() && last_accounted_ &&
        !last_accounted_->has_start_time())
      result_.unstarted = {*last_accounted_};
    result_.answers = WithArchived(records_.answers(JobRecords::kNodes),
                                   records_.answers(JobRecords::kArchive), {});
    if (status().ok()) SendRuns(sink);
    return std::move(result_);
  }

 private:
  // The runs of a batch of jobs, the oldest first, and what they were built from.
  struct BuiltRuns {
    std::vector<v1::Run> runs;
    std::vector<NodeAnswer> answers;
  };

  void ShowProgress(const char* stage, size_t done, size_t total) const {
    if (progress_) progress_(stage, done, total);
  }

  void AskController() {
    JobSources::FactsList answer = sources_.AskController();
    result_.controller = answer.status();
    if (!answer.ok())
      answer = HasFailed(answer.status()) ? sources_.EarlierAnswer() : std::vector<v1::Facts>();
    for (v1::Facts& facts : *answer) {
      if (!choice_.IsOwners(facts)) continue;
      if (choice_.AddCurrent(facts)) result_.unstarted.push_back(facts);
      if (!result_.controller.ok()) {
        // The limit can have been raised since, and the job suspended.
        facts.clear_time_limit_seconds();
        facts.clear_wall_seconds();
      }
      records_.AddFacts(JobRecords::kController, facts);
    }
  }

  void AskAccounting() {
    if (std::exchange(has_asked_accounting_, true)) return;
    std::vector<std::string> job_ids;
    result_.accounting = sources_.AskAccounting([&](v1::Facts facts) {
      if (!choice_.IsOwners(facts)) return;
      records_.AddFacts(JobRecords::kAccounting, facts);
      job_ids.push_back(facts.job_id());
      if (WasCancelledUnstarted(facts)) cancel_times_[facts.display_id()] = facts.end_time();
      last_accounted_ = std::move(facts);
      ShowProgress("Asking the scheduler", job_ids.size(), 0);
    });
    if (!result_.accounting.ok()) {
      records_.ForgetAccounting();
      last_accounted_.reset();
      return;
    }
    for (const std::string& id : job_ids) choice_.AddNamed(id);
    is_merged_ = false;
  }

  bool HasArchived() const { return !records_.answers(JobRecords::kArchive).empty(); }

  void AskArchive(std::vector<std::string> job_ids) {
    std::erase_if(job_ids, [this](const std::string& id) {
      return records_.HasParts(JobRecords::kArchive, id) || !archive_asked_.insert(id).second;
    });
    if (job_ids.empty() || HasFailed(result_.archive)) return;
    bool has_begun = false;
    result_.archive = sources_.ReadArchive(job_ids, [&](std::vector<NodeAnswer> answers) {
      if (answers.empty()) return;
      has_begun = true;
      is_merged_ = false;
      records_.AddAnswers(JobRecords::kArchive, std::move(answers));
      ShowProgress("Asking the archive", records_.job_count(), 0);
    });
    if (has_begun && !result_.archive.ok()) broken_answer_ = CauseOf(result_.archive);
  }

  // The wanted attempts, except for those of which the archive has all.
  std::vector<PlacedAttempt> AttemptsToAskAbout() {
    std::vector<PlacedAttempt> attempts;
    if (!HasArchived()) {
      attempts = KnownAttempts();
      KeepWanted(attempts);
      return attempts;
    }
    Merge();
    for (const RunOutline& run : runs_) {
      if (!run.is_complete || !run.outline.end_time) attempts.push_back(run);
    }
    return attempts;
  }

  // Asks each host of an attempt once.
  void AskNodes() {
    constexpr size_t kAttemptsOfCall = 2000;
    const std::vector<PlacedAttempt> attempts = AttemptsToAskAbout();
    // A node that is down would cost a timeout in every call.
    std::set<std::string> failed;
    const AnswerSink add = [&](std::vector<NodeAnswer> answers) {
      for (const NodeAnswer& answer : answers) {
        if (!answer.report.ok()) failed.insert(answer.name);
      }
      AddLive(std::move(answers));
    };
    std::vector<v1::Facts> call;
    for (size_t index = 0; index < attempts.size(); ++index) {
      v1::Facts facts = FactsToAskWith(attempts[index].outline);
      for (const std::string& host : attempts[index].hosts) {
        if (!searched_hosts_.contains(host) && asked_.emplace(facts.job_id(), host).second &&
            !failed.contains(host))
          facts.add_hosts(host);
      }
      if (!facts.hosts().empty()) call.push_back(std::move(facts));
      if (call.size() < kAttemptsOfCall && index + 1 < attempts.size()) continue;
      if (!call.empty()) sources_.AskNodes(std::exchange(call, {}), add);
      ShowProgress("Asking the nodes", index + 1, attempts.size());
    }
  }

  void Search() {
    std::optional<uid_t> owner = wanted_.owner;
    if (!choice_.current().empty() && choice_.current().front().uid)
      owner = choice_.current().front().uid;
    sources_.SearchNodes(owner, [this](std::vector<NodeAnswer> answers) {
      for (const NodeAnswer& answer : answers) {
        if (!searched_hosts_.insert(answer.name).second && !answer.report.ok())
          broken_answer_ = absl::StrCat(answer.name, ": ", CauseOf(answer.report.status()));
      }
      AddLive(std::move(answers));
      ShowProgress("Asking the nodes", records_.job_count(), 0);
    });
  }

  void AddLive(std::vector<NodeAnswer> answers) {
    is_merged_ = is_merged_ && answers.empty();
    records_.AddAnswers(JobRecords::kNodes, std::move(answers));
  }

  // Asks the sources that were not needed to find the job, for what its runs turn out to lack.
  void FillGaps() {
    std::set<std::string> lacking;
    absl::flat_hash_map<std::string, uint32_t> attempts;
    for (const RunOutline& run : runs_) ++attempts[run.outline.job_id];
    bool needs_accounting = false;
    for (const RunOutline& run : runs_) {
      const AttemptOutline& attempt = run.outline;
      const bool lacks_attempts = attempt.restarts >= attempts[attempt.job_id];
      if (lacks_attempts || (attempt.end_time && (!run.is_complete || run.has_unknown_ending)))
        lacking.insert(attempt.job_id);
      needs_accounting =
          needs_accounting || lacks_attempts || run.lacks_canceller || run.has_unknown_ending;
    }
    if (needs_accounting) AskAccounting();
    AskArchive({lacking.begin(), lacking.end()});
    if (is_merged_) return;
    AskNodes();
    Merge();
  }

  void SettleSharedHosts() {
    const auto found = std::ranges::find_if(runs_, &RunOutline::may_share_hosts);
    if (found == runs_.end()) return;
    owners_jobs_ = sources_.ListJobsOf(found->outline.uid.value_or(0));
    is_merged_ = owners_jobs_.empty();
    Merge();
  }

  // Merges the facts of all sources, best first: the controller is the most recent, and a job's
  // first node is more complete than accounting.
  std::vector<v1::Facts> KnownFacts(const JobRecords::Batch& batch) const {
    std::vector<v1::Facts> all;
    if (result_.controller.ok()) all = batch.current;
    AppendFacts(StoredFacts(batch.live), all);
    AppendFacts(StoredFacts(batch.archived), all);
    AppendFacts(AttemptsInRecords(batch.accounted), all);
    if (!result_.controller.ok()) AppendFacts(batch.current, all);
    return MergeFacts(std::move(all));
  }

  std::vector<PlacedAttempt> KnownAttempts() const {
    std::vector<PlacedAttempt> attempts;
    records_.ForEachBatch(/*with_parts=*/false, [&](const JobRecords::Batch& batch) {
      for (const v1::Facts& facts : KnownFacts(batch)) attempts.push_back(PlacedAttemptOf(facts));
    });
    return attempts;
  }

  BuiltRuns Build(JobRecords::Batch batch) {
    std::vector<v1::Facts> known = KnownFacts(batch);
    for (v1::Facts& facts : known) {
      if (choice_.IsWanted(OutlineOf(facts))) AddDetails(facts);
      MarkSharedHosts(owners_jobs_, facts);
    }
    BuiltRuns built{.answers = std::move(batch.live)};
    if (HasArchived())
      built.answers = WithArchived(std::move(built.answers), std::move(batch.archived), known);
    built.runs = RunBuilder(built.answers).BuildAll(known);
    return built;
  }

  void Merge() {
    if (std::exchange(is_merged_, true)) return;
    runs_.clear();
    size_t batches = 0;
    records_.ForEachBatch(/*with_parts=*/true, [&](JobRecords::Batch batch) {
      only_batch_.reset();
      BuiltRuns built = Build(std::move(batch));
      for (const v1::Run& run : built.runs) {
        runs_.push_back(RunOutlineOf(run, runs_.size()));
        if (std::ranges::count(run.aliases(), wanted_.job.node_id) > 0)
          choice_.AddNamed(run.facts().job_id());
      }
      if (++batches == 1) only_batch_ = std::move(built);
      ShowProgress("Joining records", runs_.size(), std::max(runs_.size(), records_.job_count()));
    });
    std::ranges::stable_sort(
        runs_, {}, [](const RunOutline& run) { return run.outline.start_time.value_or(0); });
    DropInheritedIds(runs_);
    KeepWanted(runs_);
  }

  void SendRuns(const RunSink& sink) {
    std::ranges::sort(runs_, {}, &RunOutline::position);
    size_t position = 0;
    size_t sent = 0;
    KeptStacksFetcher kept_stacks(sources_, records_);
    const auto send = [&](BuiltRuns built) {
      std::vector<v1::Run> kept;
      for (v1::Run& run : built.runs) {
        if (sent == runs_.size() || runs_[sent].position != position++) continue;
        run.mutable_facts()->set_display_id(runs_[sent++].outline.display_id);
        if (run.facts_inferred()) AddDetails(*run.mutable_facts());
        kept.push_back(std::move(run));
      }
      for (v1::Run& run : kept) NoteUnanswered(run);
      kept_stacks.AddTo(kept);
      if (!kept.empty()) sink(std::move(kept), built.answers);
      ShowProgress("Grading", sent, runs_.size());
    };
    if (only_batch_) return send(*std::move(only_batch_));
    records_.ForEachBatch(/*with_parts=*/true,
                          [&](JobRecords::Batch batch) { send(Build(std::move(batch))); });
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

  template <typename Attempt>
  void KeepWanted(std::vector<Attempt>& attempts) const {
    std::vector<const AttemptOutline*> outlines;
    outlines.reserve(attempts.size());
    for (const Attempt& each : attempts) outlines.push_back(&each.outline);
    size_t count = 0;
    for (const size_t index : choice_.Choose(outlines)) {
      if (index != count) attempts[count] = std::move(attempts[index]);
      ++count;
    }
    attempts.resize(count);
  }

  bool LacksAttempts() const { return choice_.current().empty() || choice_.WaitsToRunAgain(); }

  bool HasUnknownHosts() const {
    return (LacksAttempts() && !last_accounted_ && !HasArchived()) ||
           std::ranges::any_of(KnownAttempts(), &PlacedAttempt::hosts_incomplete);
  }

  bool MayHaveForgottenTasks() const {
    if (!choice_.forgotten_ids().empty()) return true;
    return sources_.scheduler() != nullptr && sources_.scheduler()->forgets_ended_tasks() &&
           std::ranges::any_of(choice_.current(),
                               std::bind_front(&AttemptChoice::IsTaskOfWantedArray, &choice_));
  }

  // Whether a task that has just ended can be known to nobody but its node.
  bool AccountingLags() const {
    return MayHaveForgottenTasks() && sources_.scheduler()->forgets_ended_jobs();
  }

  // How many tasks of the array no source has named. Their environment says how many there are.
  uint64_t CountMissingTasks() {
    if (!choice_.forgotten_ids().empty()) {
      Merge();
      absl::flat_hash_set<std::string> missing = choice_.forgotten_ids();
      for (const RunOutline& run : runs_) missing.erase(run.outline.job_id);
      return missing.size();
    }
    const bool has_current = !choice_.current().empty();
    const bool has_all = sources_.scheduler() != nullptr &&
                         (sources_.scheduler()->forgets_ended_tasks()
                              ? last_accounted_ && !sources_.scheduler()->forgets_ended_jobs()
                              : has_current);
    if (has_all || (has_current && !MayHaveForgottenTasks())) return 0;
    Merge();
    absl::flat_hash_set<absl::string_view> job_ids;
    uint64_t size = 0;
    for (const RunOutline& run : runs_) {
      if (!choice_.IsTaskOfWantedArray(run.outline)) continue;
      job_ids.insert(run.outline.job_id);
      size = std::max<uint64_t>(size, records_.ArraySizeOf(run.outline.job_id));
    }
    uint64_t known = job_ids.size();
    for (const v1::Facts& facts : result_.unstarted) known += std::max(facts.task_count(), 1U);
    return Excess(size, known);
  }

  void NoteMissingTasks() {
    const absl::Status& history =
        HasFailed(result_.accounting) ? result_.accounting : result_.archive;
    const std::string cause =
        broken_answer_.empty() && HasFailed(history) ? CauseOf(history) : broken_answer_;
    const auto is_task = [this](const RunOutline& run) {
      return choice_.IsTaskOfWantedArray(run.outline);
    };
    if (const uint64_t count = CountMissingTasks(); count > 0) {
      result_.missing_tasks = absl::StrCat("nothing is known of ", count, " of this array's tasks",
                                           cause.empty() ? "" : ": ", cause);
    } else if (!broken_answer_.empty() && !last_accounted_ && std::ranges::any_of(runs_, is_task)) {
      result_.missing_tasks =
          "some of this array's tasks may be missing, because an answer broke off: " + cause;
    }
  }

  void NoteCancelledTasks() {
    if (runs_.empty() || !choice_.IsTaskOfWantedArray(runs_.front().outline)) return;
    for (const v1::Facts& facts : result_.unstarted) {
      if (WasCancelledUnstarted(facts)) result_.cancelled_ids.push_back(facts.display_id());
    }
    // Accounting can also have an earlier array that had the same id.
    const AttemptOutline& first = runs_.front().outline;
    for (const auto& [id, time] : cancel_times_) {
      if (time >= first.submit_time.value_or(first.start_time.value_or(0)))
        result_.cancelled_ids.push_back(id);
    }
  }

  void NoteUnanswered(v1::Run& run) const {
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

  const WantedJob& wanted_;
  JobSources& sources_;
  const ProgressSink progress_;
  GatheredRuns result_;

  AttemptChoice choice_;
  JobRecords records_;
  std::optional<v1::Facts> last_accounted_;
  std::map<std::string, double> cancel_times_;  // Of the unstarted tasks in accounting, by id.
  std::vector<v1::Facts> owners_jobs_;
  absl::Status details_;
  // The key is the queue, the QOS and the number of hosts.
  std::map<std::tuple<std::string, std::string, int>, v1::QueueLimits> limits_of_queue_;
  std::string broken_answer_;  // Why a search of nodes or the archive failed after its first page.

  std::vector<RunOutline> runs_;         // The wanted runs, the oldest first.
  std::optional<BuiltRuns> only_batch_;  // The runs themselves, if one batch held them all.
  bool is_merged_ = false;               // The runs hold all that has been said.

  std::set<std::pair<std::string, std::string>> asked_;  // By job id and host.
  std::set<std::string> searched_hosts_;
  std::set<std::string> archive_asked_;
  bool has_asked_accounting_ = false;
};

}  // namespace

absl::Status JobSources::ReadArchive(const std::vector<std::string>& job_ids,
                                     const AnswerSink& sink) {
  ASSIGN_OR_RETURN(std::vector<NodeAnswer> answers, AskArchive(job_ids));
  sink(std::move(answers));
  return absl::OkStatus();
}

GatheredRuns GatherRuns(const WantedJob& wanted, JobSources& sources) {
  std::vector<v1::Run> runs;
  GatheredRuns gathered =
      Gathering(wanted, sources, Spool::kNeverUseFile, nullptr)
          .Gather([&runs](std::vector<v1::Run> more, const std::vector<NodeAnswer>& /*answers*/) {
            std::ranges::move(more, std::back_inserter(runs));
          });
  std::ranges::stable_sort(runs, {}, [](const v1::Run& run) { return run.facts().start_time(); });
  gathered.runs = std::move(runs);
  return gathered;
}

absl::StatusOr<GatheredRuns> StreamRuns(const WantedJob& wanted, JobSources& sources,
                                        const RunSink& sink, const ProgressSink& progress) {
  Gathering gathering(wanted, sources, Spool::kUsualMemoryBytes, progress);
  GatheredRuns gathered = gathering.Gather(sink);
  RETURN_IF_ERROR(gathering.status());
  return gathered;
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
