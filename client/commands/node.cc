#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "common/host_list.h"
#include "common/status.h"
#include "gather/cluster_plan.h"
#include "gather/job_locator.h"
#include "views/node_load.h"

namespace jobtop {
namespace {

struct NodeOptions {
  std::vector<std::string> names;  // There is exactly one.
  bool verbose = false;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareNode(OptionList& list, NodeOptions& options) {
  list.SetArguments(
      {"NAME", OptionList::Arguments::Count::kOne, "Give the scheduler's name for the node."},
      options.names);
  list.AddFlag("-v,--verbose", "Also lists the processes of system services that are idle.",
               options.verbose);
  AddFormatOption(list, BasicFormats(), options.format);
  AddConfigOption(list, options.cluster.config_path);
  list.AddText({"--socket", "PATH", "Asks the node's daemon at this Unix socket."},
               options.cluster.socket);
  AddClusterNameOption(list, options.cluster);
}

// A node does not know that a job is suspended, nor always its name or its CPUs there. Without the
// scheduler's word, the list only lacks those.
void AddSchedulersFacts(const Cluster& cluster, std::optional<uid_t> owner, ShownNode& shown) {
  if (cluster.scheduler() == nullptr || shown.jobs.empty()) return;
  const absl::StatusOr<JobPlan> plan = JobLocator(cluster).LocateJobs(owner, shown.name);
  if (!plan.ok()) return;
  for (AssessedRun& job : shown.jobs) {
    v1::Facts& facts = *job.run.mutable_facts();
    const auto told = std::ranges::find(plan->question.started, facts.job_id(), &v1::Facts::job_id);
    if (told == plan->question.started.end()) continue;
    facts.set_name(told->name());
    facts.set_state(told->state());
    if (told->has_wall_seconds()) job.run.set_wall_seconds(told->wall_seconds());
    const auto place = std::ranges::find(told->hosts(), shown.name) - told->hosts().begin();
    if (place < told->host_cpus_size())
      facts.mutable_allocation()->set_cpus(told->host_cpus(static_cast<int>(place)));
  }
}

absl::Status RunNode(const NodeOptions& options) {
  const std::string& name = options.names[0];
  if (name.starts_with('-') || !ParseHostPort(name).ok())
    return absl::InvalidArgumentError(
        absl::StrCat("'", name.substr(0, 100), "' is not the name of one node, such as n1"));
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  const NodeAddress node = options.cluster.socket
                               ? cluster->fixed_nodes().front()
                               : JobLocator(*cluster).AddressesOf({name}).front();
  ShownNode shown{.name = name, .has_all_users = CallerSeesAll(cluster->config())};
  if (shown.has_all_users) {
    const absl::StatusOr<v1::NodeLoad> load = cluster->nodes().GetLoad(node);
    if (load.ok()) shown.load = *load;
    if (absl::IsUnimplemented(load.status()))
      PrintError(absl::StrCat("jobtopd on ", name, " is too old to list what runs outside jobs"));
    else if (!load.ok())
      return {load.status().code(),
              absl::StrCat("cannot see ", name, ": ", load.status().message())};
  }
  const std::optional<uid_t> owner = shown.has_all_users ? std::nullopt : std::optional(geteuid());
  const std::vector<NodeAnswer> answers = cluster->nodes().ListParts({node}, owner);
  RETURN_IF_ERROR(CheckSomeNodeAnswered("the jobs", answers));
  shown.time = Instant::Now().wall;
  shown.jobs = LatestAttempts(RunBuilder(answers));
  SortByDisplayId(shown.jobs);
  AddSchedulersFacts(*cluster, owner, shown);
  return Print(options.format == Format::kJson ? NodeJson(shown)
                                               : NodeText(shown, options.verbose, OutputWidth()));
}

}  // namespace

const Subcommand kNodeCommand = {
    .name = "node",
    .summary = "Shows what loads one node.",
    .details =
        "It lists the jobs there, with their figures on that node. Root and support staff see "
        "everybody's, and also what runs outside jobs: processes that ended jobs have left behind, "
        "ssh sessions and system services.",
    .set_up = WithOptions<NodeOptions, DeclareNode, RunNode>,
};

}  // namespace jobtop
