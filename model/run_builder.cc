#include "model/run_builder.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "common/units.h"
#include "model/ending.h"
#include "model/events.h"
#include "model/facts_merge.h"
#include "model/inferred_run.h"
#include "model/job_states.h"
#include "model/run_totals.h"
#include "model/stall.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Returns the scheduler's name for a node, even if the node was asked under another name, such as
// its address.
const std::string* NameOf(const NodeAnswer& answer, const std::set<absl::string_view>& hosts) {
  const std::string& own = answer.report->node().name();
  return !hosts.contains(answer.name) && hosts.contains(own) ? &own : &answer.name;
}

// Removes and returns the parts of the attempt that `facts` describe. `parts` must have the
// attempt's job id and be in order of start.
NodeParts ExtractPartsOf(const v1::Facts& facts, NodeParts& parts) {
  const auto belongs = [&facts](const NodePart& each) {
    return each.part().scheduler() == facts.scheduler() && BelongsTo(facts, each.part());
  };
  // Clocks differ, so a part can seem to start after its attempt's end. But a second part that runs
  // the script always belongs to the next attempt.
  double next_start_time = INFINITY;
  bool has_script = false;
  for (const NodePart& each : parts) {
    if (!belongs(each) || each.part().role() != v1::ROLE_LEADER) continue;
    if (std::exchange(has_script, true) && facts.has_end_time() &&
        each.part().start_time() >= facts.end_time())
      next_start_time = std::min({next_start_time, each.part().start_time(), facts.end_time() + 1});
  }
  const auto others = std::stable_partition(parts.begin(), parts.end(), [&](const NodePart& each) {
    return belongs(each) && each.part().start_time() < next_start_time;
  });
  NodeParts taken(parts.begin(), others);
  parts.erase(parts.begin(), others);
  return taken;
}

void CompleteFromLeader(const NodePart& script, v1::Facts& facts) {
  const v1::Part& leader = script.part();
  if (facts.start_time() == 0) facts.set_start_time(leader.start_time());
  // While a job completes, Slurm no longer lists the nodes that it has left.
  if (facts.hosts_incomplete() && facts.hosts().empty() && leader.claims().node_count() == 1) {
    facts.add_hosts(*script.node);
    facts.add_host_cpus(facts.allocation().cpus());
    facts.clear_hosts_incomplete();
  }
  if (!facts.hosts_incomplete() || !HasEnded(facts.state()) || !leader.claims().has_node_count() ||
      leader.claims().node_count() != static_cast<uint32_t>(facts.hosts_size()))
    return;
  facts.clear_hosts_incomplete();
  if (facts.hosts_size() == 1 && facts.host_cpus().empty())
    facts.add_host_cpus(facts.allocation().cpus());
}

bool WatchedThroughout(const v1::NodeInfo& node, const v1::Facts& facts) {
  // Schedulers round times down, so the job may have started up to a second later.
  const double start = facts.start_time() + 1;
  return node.complete_since_time() <= start ||
         std::ranges::any_of(node.complete_periods(), [&](const v1::Period& period) {
           return facts.has_end_time() && period.start_time() <= start &&
                  period.end_time() >= facts.end_time();
         });
}

void MarkMissing(absl::string_view problem, v1::RunNode& node) {
  node.set_status(v1::NODE_STATUS_MISSING);
  node.set_problem(std::string(problem));
}

}  // namespace

std::vector<v1::Facts> StoredFacts(const std::vector<NodeAnswer>& answers) {
  std::vector<v1::Facts> stored;
  for (const NodeAnswer& answer : answers) {
    if (answer.report.ok())
      stored.insert(stored.end(), answer.report->facts().begin(), answer.report->facts().end());
  }
  return stored;
}

RunBuilder::RunBuilder(const std::vector<NodeAnswer>& answers) : answers_(answers) {
  std::set<absl::string_view> hosts;
  for (const NodeAnswer& answer : answers) {
    if (!answer.report.ok()) continue;
    for (const v1::Facts& facts : answer.report->facts()) {
      stored_facts_.emplace(facts.job_id(), &facts);
      hosts.insert(facts.hosts().begin(), facts.hosts().end());
    }
  }
  // Two names can lead to one daemon, and the archive has copies of what nodes have.
  absl::flat_hash_set<std::tuple<absl::string_view, absl::string_view, uint64_t>> seen;
  seen.reserve(answers.size());
  answer_of_node_.reserve(answers.size());
  for (const NodeAnswer& answer : answers) {
    const std::string* name = answer.report.ok() ? NameOf(answer, hosts) : &answer.name;
    answer_of_node_.emplace(*name, &answer);
    if (!answer.report.ok()) continue;
    for (const v1::PartView& view : answer.report->parts()) {
      const v1::Part& part = view.part();
      if (seen.emplace(part.node(), part.boot_id(), part.sequence()).second)
        parts_of_job_[part.job_id()].push_back({.node = name, .view = &view});
    }
  }
  for (auto& [job_id, parts] : parts_of_job_) {
    std::ranges::stable_sort(parts, {}, [](const NodePart& p) { return p.part().start_time(); });
  }
}

const NodeParts& RunBuilder::PartsWithId(const std::string& job_id) const {
  static const NodeParts kNone;
  const auto found = parts_of_job_.find(job_id);
  return found == parts_of_job_.end() ? kNone : found->second;
}

void RunBuilder::DescribeEmptyNode(const v1::Facts& facts, bool seen_elsewhere,
                                   v1::RunNode& node) const {
  const auto found = answer_of_node_.find(node.name());
  if (found == answer_of_node_.end()) return MarkMissing("it was not asked", node);
  const absl::StatusOr<v1::NodeReport>& report = found->second->report;
  if (!report.ok() || !WatchedThroughout(report->node(), facts)) {
    const absl::Status failure = report.ok() ? found->second->failure : report.status();
    if (!failure.ok() && facts.state() == v1::JOB_STATE_NODE_FAIL)
      return MarkMissing("the node failed at " + FormatLocalTime(facts.end_time()), node);
    if (!failure.ok()) return MarkMissing(failure.message(), node);
    return MarkMissing("its jobtopd has no records from when the job started", node);
  }
  if (report->unattributed()) {
    return MarkMissing("the job left before jobtopd could see whose it was", node);
  }
  // If the daemons did not even see the job's script, they may have missed its steps too.
  if (node.name() == facts.script_host() || (!seen_elsewhere && !facts.script_host().empty())) {
    return MarkMissing("its jobtopd has not seen the job", node);
  }
  node.set_status(v1::NODE_STATUS_IDLE);
  v1::Usage& usage = *node.mutable_usage();
  usage.set_cpu_seconds(0);
  usage.set_memory_peak_bytes(0);
  usage.set_memory_peak_upper_bytes(0);
}

// Adds the nodes that have no parts to an inferred run, which starts with only the nodes that have
// some. The job's environment says how many nodes there should be.
void RunBuilder::AddOtherNodes(const NodeParts& parts, v1::Run& run) const {
  const uint32_t count = NodeCountInEnvironment(parts);
  if (count == static_cast<uint32_t>(run.nodes_size())) return;
  const std::set<std::string> used(run.facts().hosts().begin(), run.facts().hosts().end());
  // If as many nodes were asked as the job has, those are the job's nodes.
  const bool asked_exactly_its_nodes = count == answers_.size();
  for (const NodeAnswer& answer : answers_) {
    if (used.contains(answer.name) || (answer.report.ok() && !asked_exactly_its_nodes)) continue;
    if (answer.report.ok()) run.mutable_facts()->add_hosts(answer.name);
    run.add_nodes()->set_name(answer.name);
    DescribeEmptyNode(run.facts(), /*seen_elsewhere=*/true, *run.mutable_nodes()->rbegin());
  }
  InferAllocation(parts, run);
}

void RunBuilder::AddUntracked(const NodeParts& parts, v1::Run& run) const {
  const v1::Facts& facts = run.facts();
  const PartSpan span = SpanOf(parts);
  v1::Period period;
  period.set_start_time(span.spans_attempt ? span.start : facts.start_time());
  period.set_end_time(!facts.has_end_time() ? INFINITY
                                            : (span.spans_attempt ? span.end : facts.end_time()));
  for (v1::RunNode& node : *run.mutable_nodes()) {
    const auto answer = answer_of_node_.find(node.name());
    if (answer == answer_of_node_.end() || node.status() == v1::NODE_STATUS_MISSING ||
        !answer->second->report.ok())
      continue;
    const v1::NodeReport& report = *answer->second->report;
    if (!report.has_untracked() || !facts.has_uid() || report.untracked().uid() != facts.uid())
      continue;
    *node.mutable_untracked() =
        UntrackedDuring(report.untracked(), facts, period,
                        std::ranges::count(facts.shared_hosts(), node.name()) > 0);
  }
  AddUpUntracked(run);
}

v1::Run RunBuilder::Build(const v1::Facts& facts) const {
  v1::Facts completed = facts;
  const auto [first, last] = stored_facts_.equal_range(facts.job_id());
  for (auto stored = first; stored != last; ++stored) {
    if (facts.has_start_time() && IsSameAttempt(*stored->second, facts))
      FillFacts(*stored->second, completed);
  }
  NodeParts parts = PartsWithId(facts.job_id());
  return BuildFromParts(std::move(completed), ExtractPartsOf(facts, parts));
}

v1::Run RunBuilder::BuildFromParts(v1::Facts facts, const NodeParts& parts) const {
  for (const NodePart& each : parts) {
    FillFactsFromClaims(each.part().claims(), facts);
    if (each.part().role() == v1::ROLE_LEADER) CompleteFromLeader(each, facts);
  }
  v1::Run run;
  *run.mutable_facts() = std::move(facts);
  AddNodes(parts, run);
  for (v1::RunNode& node : *run.mutable_nodes()) {
    if (node.status() != v1::NODE_STATUS_MEASURED)
      DescribeEmptyNode(run.facts(), !parts.empty(), node);
  }
  ReconcileAllocation(run);
  ReconcileWallTime(parts, run);
  AddUpNodes(run);
  AddStalls(parts, run);
  AddUntracked(parts, run);
  if (run.facts().state() == v1::JOB_STATE_ENDED &&
      (run.has_script_exit() || run.facts().coming_state() != v1::JOB_STATE_UNSPECIFIED))
    InferEnding(run.facts().end_time(), /*being_killed=*/false, run);
  AddEvents(parts, run);
  return run;
}

void RunBuilder::InferAttempts(const NodeParts& parts, std::vector<v1::Run>& runs) const {
  std::map<std::string, NodeParts> parts_of_scheduler;
  for (const NodePart& each : parts) parts_of_scheduler[each.part().scheduler()].push_back(each);
  for (const auto& [scheduler, scheduler_parts] : parts_of_scheduler) {
    for (const NodeParts& attempt : GroupIntoAttempts(scheduler_parts)) {
      v1::Run& run = runs.emplace_back(InferRun(attempt));
      AddOtherNodes(attempt, run);
      AddUntracked(attempt, run);
      AddEvents(attempt, run);
    }
  }
}

std::vector<v1::Run> RunBuilder::BuildAll(const std::vector<v1::Facts>& known) const {
  // The first parts of one attempt can look like the last parts of the attempt before, so the later
  // attempt chooses its parts first.
  std::vector<const v1::Facts*> latest_first;
  latest_first.reserve(known.size());
  for (const v1::Facts& facts : known) latest_first.push_back(&facts);
  std::ranges::stable_sort(latest_first, std::greater(), &v1::Facts::start_time);

  std::map<std::string, NodeParts> left = parts_of_job_;
  std::vector<v1::Run> runs;
  runs.reserve(known.size());
  for (const v1::Facts* facts : latest_first)
    runs.push_back(BuildFromParts(*facts, ExtractPartsOf(*facts, left[facts->job_id()])));
  for (const auto& [job_id, parts] : left) InferAttempts(parts, runs);
  std::ranges::stable_sort(runs, {}, [](const v1::Run& run) { return run.facts().start_time(); });
  return runs;
}

std::vector<v1::Run> RunBuilder::Infer() const {
  return BuildAll(MergeFacts(StoredFacts(answers_)));
}

std::vector<v1::Run> RunBuilder::InferEarlier(const v1::Facts& facts) const {
  NodeParts parts;
  std::ranges::copy_if(
      PartsWithId(facts.job_id()), std::back_inserter(parts), [&facts](const NodePart& each) {
        return HasSameOwner(facts, each.part()) && each.part().scheduler() == facts.scheduler() &&
               (!facts.has_start_time() || EndedBefore(facts, each.part()));
      });
  std::vector<v1::Run> runs;
  for (const NodeParts& attempt : GroupIntoAttempts(parts)) runs.push_back(InferRun(attempt));
  // Any more belong to a job that had this id before.
  if (runs.size() > facts.restarts()) runs.erase(runs.begin(), runs.end() - facts.restarts());
  return runs;
}

NodeParts RunBuilder::PartsOf(const v1::Run& run) const {
  absl::flat_hash_set<std::pair<absl::string_view, uint64_t>> keys;
  keys.reserve(run.nodes_size());
  for (const v1::RunNode& node : run.nodes()) {
    for (const uint64_t sequence : node.part_sequences()) keys.emplace(node.name(), sequence);
  }
  NodeParts parts;
  for (const NodePart& each : PartsWithId(run.facts().job_id())) {
    if (keys.contains(std::pair<absl::string_view, uint64_t>(*each.node, each.part().sequence())))
      parts.push_back(each);
  }
  return parts;
}

}  // namespace jobtop
