#include "model/run_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>

#include "model/commands.h"
#include "model/ending.h"
#include "model/equipment.h"
#include "model/merge.h"
#include "model/timeline.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using Parts = std::vector<NodePart>;

constexpr double kMaxClockSkewSeconds = 60;

bool SpansAttempt(const v1::Part& part) { return part.role() >= v1::ROLE_MEMBER; }

bool IsOwnedAsIn(const v1::Facts& facts, const v1::Part& part) {
  return !part.has_uid() || !facts.has_uid() || part.uid() == facts.uid();
}

bool EndedBefore(const v1::Facts& facts, const v1::Part& part) {
  if (!part.closed() || part.start_time() >= facts.start_time()) return false;
  // Schedulers round times down, so an earlier attempt can end within the second of the start.
  return part.end_time() < facts.start_time() + (facts.restarts() > 0 ? 1 : -kMaxClockSkewSeconds);
}

struct Span {
  double start = std::numeric_limits<double>::infinity();
  double end = -std::numeric_limits<double>::infinity();
  bool open = false;
  bool whole = false;  // It is known to last as long as the attempt.

  void Add(const v1::Part& part) {
    start = std::min(start, part.start_time());
    end = std::max(end, part.end_time());
    open = open || !part.closed();
    whole = whole || SpansAttempt(part);
  }
};

Span SpanOf(const Parts& parts) {
  Span span;
  for (const NodePart& each : parts) span.Add(each.part());
  return span;
}

// Parts that appear to be one attempt.
class Attempt {
 public:
  // `next` must not start before any part that was added.
  bool Admits(const NodePart& next) const {
    const v1::Part& part = next.part();
    if (part.role() == v1::ROLE_LEADER && has_leader_) return false;
    if (SpansAttempt(part) && spanned_nodes_.contains(*next.node)) return false;
    const bool overlaps = span_.open || part.start_time() <= span_.end;
    return overlaps || (!span_.whole && !SpansAttempt(part));
  }

  void Add(const NodePart& next) {
    parts_.push_back(next);
    span_.Add(next.part());
    has_leader_ = has_leader_ || next.part().role() == v1::ROLE_LEADER;
    if (SpansAttempt(next.part())) spanned_nodes_.insert(*next.node);
  }

  const Parts& parts() const { return parts_; }

 private:
  Parts parts_;
  Span span_;
  bool has_leader_ = false;
  std::set<std::string> spanned_nodes_;
};

// `parts` have one job id, and are in order of start.
std::vector<Attempt> GroupIntoAttempts(const Parts& parts) {
  std::vector<Attempt> attempts;
  std::map<std::optional<uint32_t>, size_t> latest_of_owner;
  for (const NodePart& next : parts) {
    const auto owner = next.part().has_uid() ? std::optional(next.part().uid()) : std::nullopt;
    // A node where the job ran nothing may not know the owner, and then joins any.
    auto latest = latest_of_owner.find(owner);
    if (latest == latest_of_owner.end()) latest = latest_of_owner.find(std::nullopt);
    std::optional<size_t> index;
    if (latest != latest_of_owner.end()) index = latest->second;
    if (!owner && !attempts.empty()) index = attempts.size() - 1;

    if (!index || !attempts[*index].Admits(next)) {
      index = attempts.size();
      attempts.emplace_back();
      latest_of_owner[owner] = *index;
    } else if (owner) {
      if (!latest->first) latest_of_owner.erase(latest);
      latest_of_owner[owner] = *index;
    }
    attempts[*index].Add(next);
  }
  return attempts;
}

void AddPart(const v1::Part& part, v1::RunNode& node, v1::Run& run) {
  node.set_status(v1::NODE_STATUS_MEASURED);
  node.add_part_sequences(part.sequence());
  node.mutable_allocation()->MergeFrom(part.confinement());
  *node.mutable_size() = part.node_size();
  if (part.has_survey()) AddSurvey(part.survey(), *node.mutable_survey());
  if (part.has_first_oom_kill() && !node.has_first_oom_kill())
    *node.mutable_first_oom_kill() = part.first_oom_kill();
  if (part.has_script_exit()) *run.mutable_script_exit() = part.script_exit();
  if (run.facts().has_request() &&
      run.facts().request().memory_form() == v1::MEMORY_FORM_UNSPECIFIED)
    run.mutable_facts()->mutable_request()->set_memory_form(part.claims().memory_form());
  AddOverTime(part.usage(), *node.mutable_usage());
  if (part.has_activity()) AddActivity(part.activity(), *node.mutable_activity());
  if (part.has_timeline()) AddOverTime(part.timeline(), *node.mutable_timeline());
  if (part.has_equipment()) AddEquipmentOfStay(part.equipment(), node);
  AddProvenance(part.provenance(), *run.mutable_provenance());
  AddSteps(part.steps(), *run.mutable_steps());
  for (const std::string& alias : part.aliases()) {
    if (std::ranges::count(run.aliases(), alias) == 0) run.add_aliases(alias);
  }
}

// Gives `run` a node for each host of its facts and of `parts`, with confinement as allocation.
void AddNodes(const Parts& parts, v1::Run& run) {
  std::map<std::string, v1::RunNode*> nodes;
  const auto node_named = [&](const std::string& name) -> v1::RunNode& {
    v1::RunNode*& node = nodes[name];
    if (node == nullptr) {
      node = run.add_nodes();
      node->set_name(name);
    }
    return *node;
  };
  for (const std::string& host : run.facts().hosts()) node_named(host);
  CommandTable commands;
  for (const NodePart& each : parts) {
    AddPart(each.part(), node_named(*each.node), run);
    for (const v1::Command& command : each.part().commands()) commands.Add(command);
  }
  *run.mutable_commands() = commands.Rows(commands.cpu_seconds());
  std::stable_sort(
      run.mutable_steps()->pointer_begin(), run.mutable_steps()->pointer_end(),
      [](const v1::Step* a, const v1::Step* b) { return a->start_time() < b->start_time(); });
}

void AddUpNodes(v1::Run& run) {
  for (const v1::RunNode& node : run.nodes()) {
    AddOverNodes(node.usage(), *run.mutable_usage());
    if (node.has_activity()) AddActivity(node.activity(), *run.mutable_activity());
    if (node.has_timeline()) AddOverNodes(node.timeline(), *run.mutable_timeline());
  }
  AddUpEquipment(run);
}

// Each total is known only if it is for every node.
v1::Resources TotalAllocation(const v1::Run& run) {
  const auto all = [&run](bool (v1::Resources::*has)() const) {
    return std::ranges::all_of(
        run.nodes(), [has](const v1::RunNode& node) { return (node.allocation().*has)(); });
  };
  v1::Resources total;
  for (const v1::RunNode& node : run.nodes()) {
    total.set_cpus(total.cpus() + node.allocation().cpus());
    total.set_cores(total.cores() + node.allocation().cores());
    total.set_memory_bytes(total.memory_bytes() + node.allocation().memory_bytes());
  }
  if (!all(&v1::Resources::has_cpus)) total.clear_cpus();
  if (!all(&v1::Resources::has_cores)) total.clear_cores();
  if (!all(&v1::Resources::has_memory_bytes)) total.clear_memory_bytes();
  return total;
}

// A cpuset is the allocation only if the scheduler's count agrees: sites need not confine jobs.
void SettleAllocation(v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const v1::Resources confined = TotalAllocation(run);
  const bool cpusets_agree = confined.has_cpus() && confined.cpus() == facts.allocation().cpus();
  for (int i = 0; i < run.nodes_size(); ++i) {
    v1::Resources& share = *run.mutable_nodes(i)->mutable_allocation();
    if (i < facts.host_cpus_size()) {
      if (share.cpus() != facts.host_cpus(i)) share.clear_cores();
      share.set_cpus(facts.host_cpus(i));
    } else if (!cpusets_agree) {
      share.clear_cpus();
      share.clear_cores();
    }
    if (i < facts.host_memory_bytes_size()) share.set_memory_bytes(facts.host_memory_bytes(i));
    if (run.nodes_size() == 1 && !facts.hosts_incomplete() &&
        facts.allocation().has_memory_bytes()) {
      share.set_memory_bytes(facts.allocation().memory_bytes());
    }
  }
  if (const v1::Resources total = TotalAllocation(run); total.has_cores()) {
    run.mutable_facts()->mutable_allocation()->set_cores(total.cores());
  }
}

// The scheduler counts whole seconds, which is too coarse for a short job, but it alone knows of
// suspension and of time in which nothing ran.
void SettleWallTime(const Parts& parts, v1::Run& run) {
  if (run.facts().has_wall_seconds()) run.set_wall_seconds(run.facts().wall_seconds());
  if (parts.empty()) return;
  const Span span = SpanOf(parts);
  const double measured = std::max(0.0, span.end - span.start);
  if (!run.has_wall_seconds() || std::abs(measured - run.wall_seconds()) <= (span.whole ? 3 : 1)) {
    run.set_wall_seconds(measured);
  }
}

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
  const Span span = SpanOf(parts);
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

bool BelongsTo(const v1::Facts& facts, const v1::Part& part) {
  return facts.has_start_time() && IsOwnedAsIn(facts, part) && !EndedBefore(facts, part) &&
         (!facts.has_end_time() || part.start_time() <= facts.end_time() + kMaxClockSkewSeconds);
}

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
  const Span span = SpanOf(parts);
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
    for (const Attempt& attempt : GroupIntoAttempts(parts)) {
      const v1::Facts* facts = StoredFactsOf(attempt.parts().front().part());
      if (facts == nullptr) {
        v1::Run& run = runs.emplace_back(InferRun(attempt.parts()));
        AddUnusedNodes(attempt.parts(), run);
        AddUntracked(attempt.parts(), run);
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
  for (const Attempt& attempt : GroupIntoAttempts(parts)) runs.push_back(InferRun(attempt.parts()));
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
