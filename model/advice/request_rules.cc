// Rules that each put one part of a RequestPlan into words.
#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/host_list.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/memory_words.h"
#include "model/advice/queue_limits.h"
#include "model/advice/request_change.h"
#include "model/advice/rules.h"
#include "model/advice/waiting_rules.h"
#include "model/ending.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

// The Finding::saving of advice on a limit that killed the job, which puts that advice near the
// top.
constexpr double kSavingOfKill = 3;

std::string OnEachNode(const ResourceRequest& suggested) {
  return suggested.nodes > 1 ? " on each node" : "";
}

std::string SizeOfRequest(double bytes) { return DirectiveSize(WholeNumber<uint64_t>(bytes)); }

// Names what limits a request. The limits of the partition and the QOS have been merged, so it is
// not known which of the two applies.
const char* QueueAllows(const v1::Facts& facts) {
  return facts.qos().empty() ? "the queue allows" : "the partition and the QOS allow";
}
const char* AnotherQueue(const v1::Facts& facts) {
  return facts.qos().empty() ? "another queue" : "another partition or QOS";
}

// Returns the memory that `change` gives the job on each node.
double MemoryAfter(const Evidence& evidence, const RequestPlan& plan, const v1::Change& change) {
  if (change.has_memory_per_cpu_bytes())
    return static_cast<double>(change.memory_per_cpu_bytes()) * plan.suggested.cpus_per_node;
  if (change.has_memory_per_gpu_bytes())
    return static_cast<double>(change.memory_per_gpu_bytes()) * GpusPerNode(evidence, plan);
  return static_cast<double>(change.memory_per_node_bytes());
}

// Describes the amount as the directive gives it: "3G of memory", or "800M of memory for each CPU
// (6400M in all)".
std::string DescribeMemory(const Evidence& evidence, const RequestPlan& plan,
                           const v1::Change& change) {
  const char* kind =
      evidence.facts.request().memory_is_virtual() ? " of virtual memory" : " of memory";
  const std::string total = SizeOfRequest(MemoryAfter(evidence, plan, change));
  if (change.has_memory_per_node_bytes())
    return absl::StrCat(total, kind, OnEachNode(plan.suggested));
  const bool is_per_cpu = change.has_memory_per_cpu_bytes();
  const std::string each =
      DirectiveSize(is_per_cpu ? change.memory_per_cpu_bytes() : change.memory_per_gpu_bytes());
  std::string text = absl::StrCat(each, kind, is_per_cpu ? " for each CPU" : " for each GPU");
  if (each == total) return text;
  const bool is_even =
      plan.fewer_cpus || evidence.Sum(&NodeUse::memory_bytes) >=
                             static_cast<double>(evidence.nodes.size()) * plan.held.memory_bytes;
  const char* where = is_even ? " on each node" : " on the node with the most";
  return absl::StrCat(text, " (", total, plan.suggested.nodes > 1 ? where : " in all", ")");
}

MaybeFinding IdleNodes(const Evidence& evidence, const RequestPlan& plan) {
  if (plan.idle_nodes == 0) return std::nullopt;
  std::vector<std::string> idle;
  for (const NodeUse& use : evidence.nodes) {
    if (use.is_idle()) idle.push_back(use.node->name());
  }
  const std::string list = CompressHostList(idle);
  Finding finding{.text = "ask for " + FormatCount(plan.suggested.nodes, "node"),
                  .saving = 1 + 1.0 * plan.idle_nodes / plan.held.nodes,
                  .shrinks = true};
  if (plan.fewer_cpus && !plan.suggested.whole_nodes)
    absl::StrAppend(&finding.text, " with ", FormatCount(plan.suggested.cpus_per_node, "CPU"),
                    plan.suggested.nodes > 1 ? " each" : "");
  if (idle.size() == plan.held.nodes) {
    absl::StrAppend(&finding.text, ". The job did almost no work on any of its ", idle.size(),
                    " nodes, so also check that it ran as you intended.");
  } else {
    absl::StrAppend(&finding.text, ", or give every node work to do. The job left ", idle.size(),
                    " of its ", plan.held.nodes, " nodes idle",
                    list.size() <= 30 ? " (" + list + ")" : "", ".");
  }
  if (plan.suggested.nodes > std::max<size_t>(plan.held.nodes - idle.size(), 1))
    absl::StrAppend(&finding.text, " That is the fewest nodes that ", QueueAllows(evidence.facts),
                    ".");
  AddShape(evidence, plan, finding.change);
  return finding;
}

MaybeFinding FewerCpus(const Evidence& evidence, const RequestPlan& plan) {
  if (!plan.fewer_cpus) return std::nullopt;
  const ResourceRequest& suggested = plan.suggested;
  const ResourceRequest& held = plan.held;
  const std::string wanted =
      suggested.whole_nodes
          ? FormatCount(suggested.nodes, "node")
          : absl::StrCat(FormatCount(suggested.cpus_per_node, "CPU"), OnEachNode(suggested),
                         held.whole_nodes ? " instead of whole nodes" : "");
  const double busy = evidence.Sum(&NodeUse::busy_cpus);
  const double usable = evidence.Sum(&NodeUse::usable_cpus);
  const bool is_serial = suggested.cpus_per_node == 1 && suggested.nodes == 1 && busy > 0.85;
  Finding finding{.text = absl::StrFormat(
                      "ask for %s. On average, the job kept %.1f of its %.0f %s busy%s.", wanted,
                      busy, usable, usable < evidence.Sum(&NodeUse::cpus) ? "usable CPUs" : "CPUs",
                      is_serial ? ", as a program with one thread does" : ""),
                  .saving = 1 - 1.0 * suggested.nodes * suggested.cpus_per_node /
                                    (held.nodes * held.cpus_per_node),
                  .shrinks = true};
  if (plan.idle_nodes > 0) finding.saving = 0;  // The advice on idle nodes covers this saving.
  AddShape(evidence, plan, finding.change);
  if (ChangesMemory(finding.change))
    absl::StrAppend(&finding.text, " With that change, also ask for ",
                    DescribeMemory(evidence, plan, finding.change), ".");
  return finding;
}

MaybeFinding LessMemory(const Evidence& evidence, const RequestPlan& plan) {
  const ResourceRequest& held = plan.held;
  const double saved = held.memory_bytes - plan.suggested.memory_bytes;
  const double need = evidence.Max(&NodeUse::need_bytes);
  if (saved < static_cast<double>(evidence.settings.min_memory_saving_bytes) ||
      !evidence.ended_well() || need >= evidence.settings.memory_efficiency * held.memory_bytes ||
      held.memory_bytes <= evidence.DefaultMemory(held.cpus_per_node)) {
    return std::nullopt;
  }
  const double held_share =
      std::max(held.memory_bytes / evidence.Max(&NodeUse::node_memory_bytes),
               evidence.Max(&NodeUse::cores) / evidence.Max(&NodeUse::node_cores));
  Finding finding{.saving = saved / evidence.Max(&NodeUse::node_memory_bytes) / held_share,
                  .shrinks = true};
  AddMemory(evidence, plan, finding.change);
  // Fewer CPUs or GPUs may have saved that memory already.
  if (std::max(static_cast<double>(finding.change.memory_per_cpu_bytes()) * held.cpus_per_node,
               static_cast<double>(finding.change.memory_per_gpu_bytes()) *
                   HeldGpusPerNode(evidence.facts)) >= held.memory_bytes)
    return std::nullopt;
  finding.text = absl::StrCat("ask for ", DescribeMemory(evidence, plan, finding.change), ". ",
                              ReasonForAmount(evidence, plan));
  return finding;
}

std::string DescribeKill(const v1::Run& run) {
  const v1::RunNode* first = NodeOfFirstOomKill(run);
  if (first == nullptr) {
    return run.from_accounting() && run.facts().state() != v1::JOB_STATE_OUT_OF_MEMORY
               ? "A step of the job was killed because it ran out of memory."
               : "The job ran out of memory.";
  }
  const v1::OomKill& kill = first->first_oom_kill();
  std::string who = kill.command_is_certain() ? kill.command() : "a process";
  if (!kill.command_is_certain() && !kill.command().empty()) who += ", probably " + kill.command();
  return absl::StrCat("The job ran out of memory on ", first->name(), " at ",
                      FormatLocalTime(kill.kill_time()), ", and the kernel killed ", who, ".");
}

// Returns the advice for a job that already has all the memory that it may ask for.
std::string WaysAroundMemoryLimit(const v1::Facts& facts, const ResourceRequest& held) {
  const auto allows = [](uint32_t limit, double cpus) { return limit == 0 || cpus <= limit; };
  const double cpus = 2.0 * facts.allocation().cpus();
  const bool more_cpus_help =
      MostMemory(facts, held, held.nodes, 2.0 * held.cpus_per_node) > held.memory_bytes &&
      allows(facts.limits().max_cpus(), cpus) &&
      allows(facts.limits().max_cpus_per_node(), cpus / held.nodes);
  const std::string lead =
      absl::StrCat(" It already has the most memory that ", QueueAllows(facts));
  return more_cpus_help ? lead + " for each CPU, so ask for more CPUs. Try twice as many."
                        : absl::StrCat(lead, ", so split the work into smaller jobs, or use ",
                                       AnotherQueue(facts), ".");
}

// `wanted` is the new limit in words. The text says "twice the limit" only if that is still true
// after rounding.
std::string DescribeGuess(const v1::Facts& facts, double held, double asked,
                          const std::string& wanted) {
  if (asked == 2 * held) return absl::StrCat("Try twice the limit: ", wanted, ".");
  if (asked > 2 * held) return absl::StrCat("Try ", wanted, ".");
  return absl::StrCat("Try ", wanted, ", the most that ", QueueAllows(facts), ".");
}

std::string NearLimit(bool is_over, const std::string& limit) {
  return absl::StrCat("The job ", is_over ? "went over" : "came close to", " its limit of ", limit,
                      ".");
}

MaybeFinding MoreMemory(const Evidence& evidence, const RequestPlan& plan) {
  const ResourceRequest& held = plan.held;
  const bool was_killed = HadOomKill(evidence.run);
  const bool grows = plan.suggested.memory_bytes > held.memory_bytes;
  const double need = evidence.Max(&NodeUse::need_bytes);
  if (!was_killed && (!grows || plan.suggested.nodes + plan.idle_nodes < held.nodes ||
                      need < 0.9 * held.memory_bytes))
    return std::nullopt;
  Finding finding{.saving = was_killed ? kSavingOfKill : 0.5};
  if (!grows) {
    finding.text = DescribeKill(evidence.run) +
                   (held.memory_bytes > 0 ? WaysAroundMemoryLimit(evidence.facts, held) : "");
    return finding;
  }
  AddMemory(evidence, plan, finding.change);
  // An amount for each CPU or GPU is right only together with their number.
  if (!finding.change.has_memory_per_node_bytes() && plan.fewer_cpus)
    AddShape(evidence, plan, finding.change);
  const std::string wanted = DescribeMemory(evidence, plan, finding.change);
  const bool is_over = std::ranges::any_of(evidence.nodes, &NodeUse::is_over_memory_limit);
  finding.text =
      was_killed ? absl::StrCat(DescribeKill(evidence.run), " We cannot tell how much it needs. ",
                                DescribeGuess(evidence.facts, held.memory_bytes,
                                              MemoryAfter(evidence, plan, finding.change), wanted))
                 : absl::StrCat("Ask for ", wanted, ". ",
                                NearLimit(is_over, SizeOfRequest(held.memory_bytes)));
  return finding;
}

MaybeFinding ShorterTime(const Evidence& evidence, const RequestPlan& plan) {
  if (plan.suggested.seconds >= plan.held.seconds) return std::nullopt;
  Finding finding{
      .text = absl::StrCat("ask for a time limit of ", FormatClockTime(plan.suggested.seconds),
                           ". The job took ", FormatDuration(evidence.wall_seconds), " of its ",
                           FormatClockTime(plan.held.seconds),
                           ", and jobs with shorter limits start sooner."),
      // Unused time costs nothing but a longer wait in the queue, so it weighs less.
      .saving = 0.25 * (1 - plan.suggested.seconds / plan.held.seconds),
      .shrinks = true};
  if (plan.held.seconds >= 10 * evidence.wall_seconds)
    finding.bad_practice = absl::StrFormat("the time limit was %.0f times the run time",
                                           plan.held.seconds / evidence.wall_seconds);
  finding.change.set_time_limit_seconds(plan.suggested.seconds);
  return finding;
}

MaybeFinding LongerTime(const Evidence& evidence, const RequestPlan& plan) {
  const v1::Facts& facts = evidence.facts;
  if (plan.explained.long_run || facts.request().interactive()) return std::nullopt;
  const bool timed_out = facts.state() == v1::JOB_STATE_TIMEOUT;
  const std::string limit = FormatClockTime(plan.held.seconds);
  const std::string killed = "The job was killed at its time limit of " + limit;
  if (plan.suggested.seconds <= plan.held.seconds) {
    if (!timed_out || plan.held.seconds < MostSeconds(facts, plan.held)) return std::nullopt;
    return Finding{.text = absl::StrCat(killed, ", the most that ", QueueAllows(facts),
                                        ". Have it save checkpoints to restart from, split the "
                                        "work into smaller jobs, or use ",
                                        AnotherQueue(facts), "."),
                   .saving = 1};
  }
  const std::string wanted = FormatClockTime(plan.suggested.seconds);
  Finding finding{
      .text = timed_out ? absl::StrCat(killed, ". We cannot tell how much time it needs. ",
                                       DescribeGuess(facts, plan.held.seconds,
                                                     plan.suggested.seconds, wanted))
                        : absl::StrCat("Ask for a time limit of ", wanted, ". ",
                                       NearLimit(evidence.wall_seconds > plan.held.seconds, limit)),
      .saving = timed_out ? kSavingOfKill : 0.5};
  finding.change.set_time_limit_seconds(plan.suggested.seconds);
  return finding;
}

}  // namespace

std::span<const RequestRule> RequestRules() {
  static constexpr auto kRules = std::to_array<RequestRule>({{"more-memory", MoreMemory},
                                                             {"longer-time", LongerTime},
                                                             {"idle-nodes", IdleNodes},
                                                             {"fewer-cpus", FewerCpus},
                                                             {"less-memory", LessMemory},
                                                             {"shorter-time", ShorterTime},
                                                             {kRankImbalanceRuleId, RankImbalance},
                                                             {kPoorScalingRuleId, PoorScaling},
                                                             {kOpenMpWaitRuleId, OpenMpWait}});
  return kRules;
}

}  // namespace jobtop
