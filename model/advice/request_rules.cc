#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/host_list.h"
#include "common/units.h"
#include "model/advice/memory_words.h"
#include "model/advice/rules.h"

namespace jobtop {
namespace {

constexpr double kFatal = 3;

std::string OnEachNode(const Ask& ask) { return ask.nodes > 1 ? " on each node" : ""; }

MaybeFinding IdleNodes(const Evidence& evidence, const Needs& needs) {
  if (needs.idle_nodes == 0) return std::nullopt;
  std::vector<std::string> idle;
  for (const NodeUse& use : evidence.nodes) {
    if (use.is_idle()) idle.push_back(use.node->name());
  }
  const std::string list = CompressHostList(idle);
  const std::string cpus = needs.fewer_cpus && !needs.ask.whole_nodes
                               ? absl::StrCat(" with ", FormatCount(needs.ask.cpus_per_node, "CPU"),
                                              needs.ask.nodes > 1 ? " each" : "")
                               : "";
  Finding finding{.text = absl::StrCat("ask for ", FormatCount(needs.ask.nodes, "node"), cpus, ": ",
                                       idle.size(), " of its ", needs.held.nodes, " nodes ",
                                       idle.size() == 1 ? "was" : "were", " idle",
                                       list.size() <= 30 ? " (" + list + ")" : "",
                                       ". Or give every node work to do."),
                  .saving = 1 + 1.0 * needs.idle_nodes / needs.held.nodes,
                  .shrinks = true};
  AddShape(evidence, needs, finding.change);
  return finding;
}

MaybeFinding FewerCpus(const Evidence& evidence, const Needs& needs) {
  if (!needs.fewer_cpus) return std::nullopt;
  const Ask& ask = needs.ask;
  const Ask& held = needs.held;
  const std::string wish =
      ask.whole_nodes ? FormatCount(ask.nodes, "node")
                      : absl::StrCat(FormatCount(ask.cpus_per_node, "CPU"), OnEachNode(ask),
                                     held.whole_nodes ? ", not for whole nodes" : "");
  const double busy = evidence.Sum(&NodeUse::busy_cpus);
  const bool is_serial = ask.cpus_per_node == 1 && ask.nodes == 1 && busy > 0.85;
  Finding finding{
      .text =
          absl::StrFormat("ask for %s: %.1f of its %.0f CPUs were busy on average%s.", wish, busy,
                          evidence.Sum(&NodeUse::cpus), is_serial ? ", as with serial code" : ""),
      .saving = 1 - 1.0 * ask.nodes * ask.cpus_per_node / (held.nodes * held.cpus_per_node),
      .shrinks = true};
  if (needs.idle_nodes > 0) finding.saving = 0;  // The advice on those covers it.
  AddShape(evidence, needs, finding.change);
  if (finding.change.has_memory_per_node_bytes() || finding.change.has_memory_per_cpu_bytes())
    finding.text += " Then ask for its memory too.";
  return finding;
}

MaybeFinding LessMemory(const Evidence& evidence, const Needs& needs) {
  const Ask& held = needs.held;
  const double saved = held.memory_bytes - needs.ask.memory_bytes;
  const double peak = evidence.Max(&NodeUse::need_bytes);
  if (saved < static_cast<double>(evidence.settings.min_memory_saving_bytes) ||
      !evidence.ended_well() || peak >= evidence.settings.memory_efficiency * held.memory_bytes ||
      held.memory_bytes <= evidence.DefaultMemory(held.cpus_per_node)) {
    return std::nullopt;
  }
  const double held_share =
      std::max(held.memory_bytes / evidence.Max(&NodeUse::node_memory_bytes),
               evidence.Max(&NodeUse::cores) / evidence.Max(&NodeUse::node_cores));
  Finding finding{
      .text = absl::StrCat(
          "ask for ", FormatSize(needs.ask.memory_bytes),
          evidence.facts.request().memory_is_virtual() ? " of virtual memory" : " of memory",
          OnEachNode(needs.ask), ": ", ReasonForAmount(evidence, needs)),
      .saving = saved / evidence.Max(&NodeUse::node_memory_bytes) / held_share,
      .shrinks = true};
  AddMemory(evidence, needs, finding.change);
  // Fewer CPUs may have saved that memory already.
  if (static_cast<double>(finding.change.memory_per_cpu_bytes()) >=
      held.memory_bytes / held.cpus_per_node)
    return std::nullopt;
  return finding;
}

std::string DescribeKill(const v1::Run& run) {
  const v1::RunNode* first = nullptr;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.has_first_oom_kill() && (first == nullptr || node.first_oom_kill().kill_time() <
                                                              first->first_oom_kill().kill_time()))
      first = &node;
  }
  if (first == nullptr) return "It ran out of memory";
  const v1::OomKill& kill = first->first_oom_kill();
  std::string who = kill.command_is_certain() ? kill.command() : "a process";
  if (!kill.command_is_certain() && !kill.command().empty()) who += ", probably " + kill.command();
  return absl::StrCat("Memory ran out on ", first->name(), " at ",
                      FormatLocalTime(kill.kill_time()), ", and the kernel killed ", who);
}

std::string WaysAroundMemoryLimit(const v1::QueueLimits& limits, const Ask& held) {
  const bool is_by_cpu =
      limits.has_max_memory_per_cpu_bytes() &&
      (!limits.has_max_memory_per_node_bytes() ||
       held.memory_bytes < static_cast<double>(limits.max_memory_per_node_bytes()));
  return is_by_cpu
             ? ". The queue allows no more for each CPU, so ask for more CPUs, as a guess twice as "
               "many."
             : ". The queue allows no more on a node, so split the work, or use another queue.";
}

MaybeFinding MoreMemory(const Evidence& evidence, const Needs& needs) {
  const Ask& held = needs.held;
  const bool was_killed =
      evidence.run.usage().oom_kills() > 0 || evidence.facts.state() == v1::JOB_STATE_OUT_OF_MEMORY;
  const bool grows = needs.ask.memory_bytes > held.memory_bytes;
  const double peak = evidence.Max(&NodeUse::need_bytes);
  if (!was_killed &&
      (!grows || needs.ask.nodes + needs.idle_nodes < held.nodes || peak < 0.9 * held.memory_bytes))
    return std::nullopt;
  const std::string wish =
      absl::StrCat(FormatSize(needs.ask.memory_bytes),
                   evidence.facts.request().memory_is_virtual() ? " of virtual memory" : "",
                   OnEachNode(needs.ask));
  Finding finding{.saving = was_killed ? kFatal : 0.5};
  if (!was_killed) {
    finding.text = absl::StrCat("Ask for ", wish, ": it came close to its limit of ",
                                FormatSize(held.memory_bytes), ".");
  } else if (grows) {
    finding.text = absl::StrCat(
        DescribeKill(evidence.run), ". Its need is unknown; as a guess, try ", wish,
        needs.ask.memory_bytes >= 2 * held.memory_bytes ? ", twice the limit."
                                                        : ", the most that the queue allows.");
  } else {
    finding.text =
        DescribeKill(evidence.run) +
        (held.memory_bytes > 0 ? WaysAroundMemoryLimit(evidence.facts.limits(), held) : ".");
  }
  if (grows) AddMemory(evidence, needs, finding.change);
  // An amount for each CPU is right only together with their number.
  if (finding.change.has_memory_per_cpu_bytes() && needs.fewer_cpus)
    AddShape(evidence, needs, finding.change);
  return finding;
}

MaybeFinding ShorterTime(const Evidence& evidence, const Needs& needs) {
  if (needs.ask.seconds >= needs.held.seconds) return std::nullopt;
  Finding finding{
      .text = absl::StrCat("ask for a time limit of ", FormatClockTime(needs.ask.seconds),
                           ": it took ", FormatDuration(evidence.wall_seconds), " of ",
                           FormatClockTime(needs.held.seconds), ", and shorter jobs start sooner."),
      // Time that is not used costs nothing but the wait.
      .saving = 0.25 * (1 - needs.ask.seconds / needs.held.seconds),
      .shrinks = true};
  if (needs.held.seconds >= 10 * evidence.wall_seconds)
    finding.bad_practice = absl::StrFormat("the time limit was %.0f times the run time",
                                           needs.held.seconds / evidence.wall_seconds);
  finding.change.set_time_limit_seconds(needs.ask.seconds);
  return finding;
}

MaybeFinding LongerTime(const Evidence& evidence, const Needs& needs) {
  const bool timed_out = evidence.facts.state() == v1::JOB_STATE_TIMEOUT;
  const std::string limit = FormatClockTime(needs.held.seconds);
  if (needs.ask.seconds <= needs.held.seconds) {
    const v1::QueueLimits& limits = evidence.facts.limits();
    if (!timed_out || evidence.facts.request().interactive() || !limits.has_max_seconds() ||
        needs.held.seconds < limits.max_seconds())
      return std::nullopt;
    return Finding{.text = absl::StrCat("It was killed at ", limit,
                                        ", the most that the queue allows. Save checkpoints, "
                                        "split the work, or use another queue."),
                   .saving = 1};
  }
  const std::string wish = FormatClockTime(needs.ask.seconds);
  Finding finding{.text = timed_out
                              ? absl::StrCat("It was killed at its limit of ", limit,
                                             ". Its need is unknown; as a guess, try ", wish, ".")
                              : absl::StrCat("Ask for a time limit of ", wish,
                                             ": it came close to ", limit, "."),
                  .saving = timed_out ? kFatal : 0.5};
  finding.change.set_time_limit_seconds(needs.ask.seconds);
  return finding;
}

}  // namespace

std::span<const RequestRule> RequestRules() {
  static constexpr auto kRules = std::to_array<RequestRule>({{"more-memory", MoreMemory},
                                                             {"longer-time", LongerTime},
                                                             {"idle-nodes", IdleNodes},
                                                             {"fewer-cpus", FewerCpus},
                                                             {"less-memory", LessMemory},
                                                             {"shorter-time", ShorterTime}});
  return kRules;
}

}  // namespace jobtop
