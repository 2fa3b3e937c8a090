#include <cstdlib>
#include <iostream>

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/version.h"
#include "rpc/grpc_setup.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// The portable build's ncurses cannot read the system's descriptions of terminals, and brings its
// own.
void UseOwnTerminfo() {
  const std::string folder = InstallPrefix() + "/lib/jobtop/terminfo";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
  if (access(folder.c_str(), F_OK) == 0) setenv("TERMINFO_DIRS", folder.c_str(), 1);
}

absl::Status RunClusterCommand(const ClientOptions& options) {
  if (options.command == ClientOptions::Command::kWatch) UseOwnTerminfo();
  if (options.command == ClientOptions::Command::kAcct) return AcctCommand(options);
  if (options.command == ClientOptions::Command::kLustre) return LustreCommand(options);
  if (options.command == ClientOptions::Command::kPerfLog) return PerfLogCommand(options);
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options));
  switch (options.command) {
    case ClientOptions::Command::kWatch:
      return WatchCommand(cluster, options);
    case ClientOptions::Command::kPs:
      return PsCommand(*cluster, options);
    case ClientOptions::Command::kSummary:
      return SummaryCommand(*cluster, options);
    default:
      return JobsCommand(*cluster, options);
  }
}

absl::StatusOr<int> ClientMain(int argc, char** argv) {
  ASSIGN_OR_RETURN(const std::optional<ClientOptions> options, ParseClientOptions(argc, argv));
  if (!options) return kExitDone;
  if (options->command == ClientOptions::Command::kRun) return RunAsJobCommand(*options);
  if (options->command == ClientOptions::Command::kDoctor) return DoctorCommand(*options);
  if (options->command == ClientOptions::Command::kEpilogue) {
    EpilogueCommand(*options);
    return kExitDone;
  }
  RETURN_IF_ERROR(RunClusterCommand(*options));
  return kExitDone;
}

}  // namespace

absl::StatusOr<Config> LoadClientConfig(const ClientOptions& options) {
  absl::StatusOr<Config> config = LoadConfig(options.config_path, CheckSchedulerName);
  const bool can_correct_it = options.config_path || !Environment("JOBTOP_CONFIG").empty() ||
                              geteuid() == 0 || options.command == ClientOptions::Command::kDoctor;
  if (config.ok() || can_correct_it) return config;
  return absl::Status(
      config.status().code(),
      absl::StrCat("the cluster's settings for jobtop have a mistake (", CauseOf(config.status()),
                   "); jobs are not affected, but tell the cluster's administrators"));
}

absl::StatusOr<Cluster::Shared> OpenCluster(const ClientOptions& options) {
  ASSIGN_OR_RETURN(Config config, LoadClientConfig(options));
  config.scheduler.cluster = options.cluster.value_or(ClusterInEnvironment());
  if (options.socket) return Cluster::AtSocket(*options.socket, config);
  ASSIGN_OR_RETURN(Cluster::Shared cluster, Cluster::Open(config, options.nodes));
  if (options.cluster) RETURN_IF_ERROR(CheckAsksOtherClusters(cluster->scheduler()));
  return cluster;
}

}  // namespace jobtop

int main(int argc, char** argv) {
  jobtop::KeepGrpcUntilExit();
  const absl::StatusOr<int> status = jobtop::ClientMain(argc, argv);
  if (!status.ok()) jobtop::PrintError(status.status().message());
  std::cout.flush();
  // A thread may still be waiting for a name server, so static objects must not be destroyed.
  if (argc > 1 && absl::string_view(argv[1]) == "epilogue") std::_Exit(jobtop::kExitDone);
  std::_Exit(status.value_or(jobtop::ExitStatusFor(status.status())));
}
