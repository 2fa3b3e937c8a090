#include "model/run_builder.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "model/ending.h"
#include "model/run_totals.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

v1::Facts InferFacts(const Parts& parts) {
  v1::Facts facts;
  facts.set_scheduler(parts.front().part().scheduler());
  facts.set_job_id(parts.front().part().job_id());
  facts.set_display_id(facts.job_id());
  std::set<std::string> hosts;
  for (const NodePart& each : parts) {
    const v1::Part& part = each.part();
    hosts.insert(*each.node);
    if (part.has_uid()) facts.set_uid(part.uid());
    if (part.role() == v1::ROLE_LEADER) facts.set_script_host(*each.node);
    if (facts.name().empty()) facts.set_name(part.claims().name());
    if (!part.claims().display_id().empty()) facts.set_display_id(part.claims().display_id());
  }
  facts.mutable_hosts()->Assign(hosts.begin(), hosts.end());
  const PartSpan span = SpanOf(parts);
  facts.set_state(span.open ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_ENDED);
  facts.set_start_time(span.start);
  if (!span.open) facts.set_end_time(span.end);
  return facts;
}

v1::Run InferRun(const Parts& parts) {
  v1::Run run;
  run.set_facts_inferred(true);
  *run.mutable_facts() = InferFacts(parts);
  AddNodes(parts, run);
  *run.mutable_facts()->mutable_allocation() = TotalAllocation(run);
  SettleWallTime(parts, run);
  AddUpNodes(run);
  return run;
}

void CompleteFromLeader(const v1::Part& leader, v1::Facts& facts) {
  if (facts.start_time() == 0) facts.set_start_time(leader.start_time());
  if (!facts.hosts_incomplete() || facts.state() < v1::JOB_STATE_ENDED ||
      !leader.claims().has_node_count() ||
      leader.claims().node_count() != static_cast<uint32_t>(facts.hosts_size()))
    return;
  facts.clear_hosts_incomplete();
  if (facts.hosts_size() == 1 && facts.host_cpus().empty())
    facts.add_host_cpus(facts.allocation().cpus());
}

bool WatchedThroughout(const v1::NodeInfo& node, const v1::Facts& facts) {
  // Schedulers round times down.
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

void KeepHosts(const v1::Facts& earlier, v1::Facts& facts) {
  if (earlier.has_lustre() && !facts.has_lustre()) *facts.mutable_lustre() = earlier.lustre();
  for (const std::string& host : earlier.shared_hosts()) {
    if (std::ranges::count(facts.shared_hosts(), host) == 0) facts.add_shared_hosts(host);
  }
  if (!facts.hosts_incomplete() || earlier.hosts_incomplete()) return;
  facts.clear_hosts_incomplete();
  *facts.mutable_hosts() = earlier.hosts();
  *facts.mutable_host_cpus() = earlier.host_cpus();
  *facts.mutable_host_memory_bytes() = earlier.host_memory_bytes();
}

RunBuilder::RunBuilder(const std::vector<NodeAnswer>& answers) : answers_(answers) {
  // Two names can lead to one daemon.
  std::set<std::tuple<std::string, std::string, uint64_t>> seen;
  for (const NodeAnswer& answer : answers) {
    answer_of_node_.emplace(answer.name, &answer);
    if (!answer.report.ok()) continue;
    for (const v1::Facts& facts : answer.report->facts())
      stored_facts_.emplace(facts.job_id(), &facts);
    for (const v1::PartView& view : answer.report->parts()) {
      const v1::Part& part = view.part();
      if (seen.emplace(part.node(), part.boot_id(), part.sequence()).second) {
        parts_of_job_[part.job_id()].push_back({.node = &answer.name, .view = &view});
      }
    }
  }
  for (auto& [job_id, parts] : parts_of_job_) {
    std::ranges::stable_sort(parts, {}, [](const NodePart& p) { return p.part().start_time(); });
  }
}

const std::vector<NodePart>& RunBuilder::PartsWithId(const std::string& job_id) const {
  static const Parts kNone;
  const auto found = parts_of_job_.find(job_id);
  return found == parts_of_job_.end() ? kNone : found->second;
}

void RunBuilder::DescribeEmptyNode(const v1::Facts& facts, bool seen_elsewhere,
                                   v1::RunNode& node) const {
  const auto found = answer_of_node_.find(node.name());
  if (found == answer_of_node_.end()) return MarkMissing("it was not asked", node);
  const absl::StatusOr<v1::NodeReport>& report = found->second->report;
  if (!report.ok()) return MarkMissing(report.status().message(), node);
  if (!WatchedThroughout(report->node(), facts)) {
    return MarkMissing("its jobtopd has no records from when the job started", node);
  }
  if (report->unattributed()) {
    return MarkMissing("the job left before jobtopd could see whose it was", node);
  }
  // If not even the job's script was seen, nothing says that its steps would have been.
  if (node.name() == facts.script_host() || (!seen_elsewhere && !facts.script_host().empty())) {
    return MarkMissing("its jobtopd has not seen the job", node);
  }
  node.set_status(v1::NODE_STATUS_IDLE);
  v1::Usage& usage = *node.mutable_usage();
  usage.set_cpu_seconds(0);
  usage.set_memory_peak_bytes(0);
  usage.set_memory_peak_upper_bytes(0);
}

v1::Facts RunBuilder::WithStored(v1::Facts facts) const {
  const auto [first, last] = stored_facts_.equal_range(facts.job_id());
  for (auto stored = first; stored != last; ++stored) {
    if (std::abs(stored->second->start_time() - facts.start_time()) <= kMaxClockSkewSeconds &&
        stored->second->uid() == facts.uid())
      KeepHosts(*stored->second, facts);
  }
  return facts;
}

// If as many nodes were asked as the job says that it has, they are its nodes.
void RunBuilder::AddUnusedNodes(const Parts& parts, v1::Run& run) const {
  const auto says_so = [this](const NodePart& each) {
    return each.part().claims().node_count() == answers_.size();
  };
  if (std::ranges::none_of(parts, says_so)) return;
  const std::set<std::string> used(run.facts().hosts().begin(), run.facts().hosts().end());
  for (const NodeAnswer& answer : answers_) {
    if (!answer.report.ok() || used.contains(answer.name)) continue;
    run.mutable_facts()->add_hosts(answer.name);
    run.mutable_facts()->clear_allocation();
    run.add_nodes()->set_name(answer.name);
    DescribeEmptyNode(run.facts(), /*seen_elsewhere=*/true, *run.mutable_nodes()->rbegin());
  }
}

void RunBuilder::AddUntracked(const Parts& parts, v1::Run& run) const {
  const v1::Facts& facts = run.facts();
  const PartSpan span = SpanOf(parts);
  v1::Period period;
  period.set_start_time(span.whole ? span.start : facts.start_time());
  period.set_end_time(!facts.has_end_time() ? INFINITY
                                            : (span.whole ? span.end : facts.end_time()));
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
  Parts parts;
  std::ranges::copy_if(PartsWithId(facts.job_id()), std::back_inserter(parts),
                       [&facts](const NodePart& each) { return BelongsTo(facts, each.part()); });
  v1::Run run;
  *run.mutable_facts() = WithStored(facts);
  for (const NodePart& each : parts) {
    if (each.part().role() == v1::ROLE_LEADER)
      CompleteFromLeader(each.part(), *run.mutable_facts());
  }
  AddNodes(parts, run);
  for (v1::RunNode& node : *run.mutable_nodes()) {
    if (node.status() != v1::NODE_STATUS_MEASURED)
      DescribeEmptyNode(run.facts(), !parts.empty(), node);
  }
  SettleAllocation(run);
  SettleWallTime(parts, run);
  AddUpNodes(run);
  AddUntracked(parts, run);
  if (facts.state() == v1::JOB_STATE_ENDED && run.has_script_exit())
    SettleEnding(facts.end_time(), /*being_killed=*/false, run);
  return run;
}

const v1::Facts* RunBuilder::StoredFactsOf(const v1::Part& part) const {
  const auto [first, last] = stored_facts_.equal_range(part.job_id());
  const auto found = std::find_if(first, last, [&part](const auto& entry) {
    return BelongsTo(*entry.second, part) && part.start_time() < entry.second->end_time() + 1;
  });
  return found == last ? nullptr : found->second;
}

std::vector<v1::Run> RunBuilder::Infer() const {
  std::vector<v1::Run> runs;
  for (const auto& [job_id, parts] : parts_of_job_) {
    std::set<const v1::Facts*> built;
    for (const Parts& attempt : GroupIntoAttempts(parts)) {
      const v1::Facts* facts = StoredFactsOf(attempt.front().part());
      if (facts == nullptr) {
        v1::Run& run = runs.emplace_back(InferRun(attempt));
        AddUnusedNodes(attempt, run);
        AddUntracked(attempt, run);
      } else if (built.insert(facts).second) {
        runs.push_back(Build(*facts));
      }
    }
  }
  for (const NodeAnswer& answer : answers_) {
    if (answer.report.ok()) continue;
    for (v1::Run& run : runs) {
      if (!run.facts_inferred()) continue;
      v1::RunNode& node = *run.add_nodes();
      node.set_name(answer.name);
      MarkMissing(answer.report.status().message(), node);
    }
  }
  std::ranges::stable_sort(runs, {}, [](const v1::Run& run) { return run.facts().start_time(); });
  return runs;
}

std::vector<v1::Run> RunBuilder::InferEarlier(const v1::Facts& facts) const {
  Parts parts;
  std::ranges::copy_if(PartsWithId(facts.job_id()), std::back_inserter(parts),
                       [&facts](const NodePart& each) {
                         return IsOwnedAsIn(facts, each.part()) &&
                                (!facts.has_start_time() || EndedBefore(facts, each.part()));
                       });
  std::vector<v1::Run> runs;
  for (const Parts& attempt : GroupIntoAttempts(parts)) runs.push_back(InferRun(attempt));
  // Any more belong to a job that had this id before.
  if (runs.size() > facts.restarts()) runs.erase(runs.begin(), runs.end() - facts.restarts());
  return runs;
}

std::vector<NodePart> RunBuilder::PartsOf(const v1::Run& run) const {
  std::set<std::pair<absl::string_view, uint64_t>> keys;
  for (const v1::RunNode& node : run.nodes()) {
    for (const uint64_t sequence : node.part_sequences()) keys.emplace(node.name(), sequence);
  }
  Parts parts;
  for (const NodePart& each : PartsWithId(run.facts().job_id())) {
    if (keys.contains({*each.node, each.part().sequence()})) parts.push_back(each);
  }
  return parts;
}

}  // namespace jobtop
