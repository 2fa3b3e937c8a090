#include "accounting/run_details.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "model/ending.h"
#include "model/job_kinds.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

// A command with less of a run's CPU time, such as the script's shell, is not listed by name.
constexpr double kLeastCommandShare = 0.01;

void AddNames(const v1::Facts& facts, const SchedulerTraits& scheduler,
              store::RunDetails& details) {
  details.set_name(facts.name());
  if (const JobKind kind = KindOf(facts, "", scheduler); kind.name != facts.name())
    details.set_kind(kind.name);
}

void AddCommands(absl::Span<const ProgramTime> programs, store::RunDetails& details) {
  std::map<absl::string_view, double> seconds_of_name;
  double all = 0;
  for (const ProgramTime& program : programs) {
    seconds_of_name[program.name] += program.cpu_seconds;
    all += program.cpu_seconds;
  }
  const auto add = [&](absl::string_view name, double seconds) {
    store::RunDetails::Share& share = *details.add_commands();
    share.set_name(std::string(name));
    share.set_of_cpu_time(static_cast<float>(seconds / all));
  };
  double rest = 0;
  for (const auto& [name, seconds] : seconds_of_name) {
    if (!name.empty() && seconds > kLeastCommandShare * all) {
      add(name, seconds);
    } else {
      rest += seconds;
    }
  }
  if (rest > 0) add("(other)", rest);
}

// Returns each node's share of a figure, or `otherwise` unless all nodes have the figure.
template <typename Figure>
std::vector<float> SharesOfNodes(const v1::Run& run, Figure figure, std::vector<float> otherwise) {
  double all = 0;
  for (int i = 0; i < run.nodes_size(); ++i) all += figure(i).value_or(NAN);
  for (int i = 0; i < run.nodes_size() && all > 0; ++i)
    otherwise[i] = static_cast<float>(figure(i).value_or(0) / all);
  return otherwise;
}

void AddNodes(const v1::Run& run, store::RunDetails& details) {
  const auto cpus = [&run](int i) -> std::optional<double> {
    if (run.facts().host_cpus_size() == run.nodes_size()) return run.facts().host_cpus(i);
    const v1::Resources& held = run.nodes(i).allocation();
    return held.has_cpus() ? std::optional<double>(held.cpus()) : std::nullopt;
  };
  const auto cpu_seconds = [&run](int i) -> std::optional<double> {
    const v1::RunNode& node = run.nodes(i);
    const bool is_known = node.usage().has_cpu_seconds() || node.status() == v1::NODE_STATUS_IDLE;
    return is_known ? std::optional(node.usage().cpu_seconds()) : std::nullopt;
  };
  const std::vector<float> even(run.nodes_size(),
                                1.0F / static_cast<float>(std::max(run.nodes_size(), 1)));
  const std::vector<float> of_cpus = SharesOfNodes(run, cpus, even);
  const std::vector<float> of_cpu_time = SharesOfNodes(run, cpu_seconds, of_cpus);
  for (int i = 0; i < run.nodes_size(); ++i) {
    store::RunDetails::Share& share = *details.add_nodes();
    share.set_name(run.nodes(i).name());
    share.set_of_cpus(of_cpus[i]);
    share.set_of_cpu_time(of_cpu_time[i]);
  }
}

absl::string_view UpToFirstDot(absl::string_view host) { return host.substr(0, host.find('.')); }

}  // namespace

store::RunDetails DetailsOfRun(const v1::Run& run, const SchedulerTraits& scheduler) {
  store::RunDetails details;
  AddNames(run.facts(), scheduler, details);
  std::vector<ProgramTime> programs;
  for (const v1::Command& command : run.commands())
    programs.push_back({command.name(), command.cpu_seconds()});
  AddCommands(programs, details);
  AddNodes(run, details);
  details.set_ran_out_of_memory(RanOutOfMemory(run));
  return details;
}

store::RunDetails DetailsOfRecord(const JobRecord& record, const v1::Facts& facts,
                                  const SchedulerTraits& scheduler) {
  store::RunDetails details = DetailsOfRun(RunOfRecord(facts, scheduler), scheduler);
  AddCommands(record.programs, details);
  return details;
}

bool NeedsDetails(v1::UsageGrouping grouping) {
  return grouping == v1::USAGE_GROUPING_COMMAND || grouping == v1::USAGE_GROUPING_NAME ||
         grouping == v1::USAGE_GROUPING_NODE;
}

absl::Status CheckFilter(const v1::RunFilter& filter) {
  const auto is_long = [](const std::string& name) { return name.size() > 256; };
  if (filter.states_size() <= 32 && filter.names_size() <= 16 && filter.nodes_size() <= 1024 &&
      std::ranges::none_of(filter.names(), is_long))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a search can be for at most 32 states, 16 names of 256 bytes, and 1,024 nodes");
}

bool MatchesStateAndTime(const v1::RunFilter& filter, v1::JobState state, bool ran_out_of_memory,
                         double start_time, double end_time) {
  const auto is_its_state = [&](int wanted) {
    return wanted == state || (ran_out_of_memory && wanted == v1::JOB_STATE_OUT_OF_MEMORY);
  };
  if (!filter.states().empty() && std::ranges::none_of(filter.states(), is_its_state)) return false;
  if (filter.has_running_since_time() && end_time < filter.running_since_time()) return false;
  return !filter.has_running_until_time() ||
         (start_time > 0 && start_time <= filter.running_until_time());
}

bool MatchesDetails(const v1::RunFilter& filter, const store::RunDetails& details) {
  const auto matches_name = [&details](const std::string& pattern) {
    const auto matches = [&pattern](const std::string& name) {
      return name == pattern || fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
    };
    return matches(details.name()) || (!details.kind().empty() && matches(details.kind()));
  };
  const auto is_wanted = [&filter](const store::RunDetails::Share& node) {
    return std::ranges::count(filter.nodes(), UpToFirstDot(node.name()), UpToFirstDot) > 0;
  };
  return (filter.names().empty() || std::ranges::any_of(filter.names(), matches_name)) &&
         (filter.nodes().empty() || std::ranges::any_of(details.nodes(), is_wanted));
}

bool Matches(const v1::RunFilter& filter, const v1::Run& run, const SchedulerTraits& scheduler) {
  const v1::Facts& facts = run.facts();
  return MatchesStateAndTime(filter, facts.state(), RanOutOfMemory(run), facts.start_time(),
                             HasEnded(facts.state()) ? facts.end_time() : INFINITY) &&
         ((filter.names().empty() && filter.nodes().empty()) ||
          MatchesDetails(filter, DetailsOfRun(run, scheduler)));
}

}  // namespace jobtop
