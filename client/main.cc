#include <cstdlib>
#include <iostream>

#include "client/commands/commands.h"
#include "client/output.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::Status RunClusterCommand(const ClientOptions& options) {
  if (options.command == ClientOptions::Command::kAcct) return AcctCommand(options);
  if (options.command == ClientOptions::Command::kLustre) return LustreCommand(options);
  ASSIGN_OR_RETURN(Cluster cluster, OpenCluster(options));
  switch (options.command) {
    case ClientOptions::Command::kWatch:
      return WatchCommand(std::make_shared<const Cluster>(std::move(cluster)), options);
    case ClientOptions::Command::kPs:
      return PsCommand(cluster, options);
    case ClientOptions::Command::kSummary:
      return SummaryCommand(cluster, options);
    default:
      return JobsCommand(cluster, options);
  }
}

absl::StatusOr<int> ClientMain(int argc, char** argv) {
  ASSIGN_OR_RETURN(const std::optional<ClientOptions> options, ParseClientOptions(argc, argv));
  if (!options) return kExitDone;
  if (options->command == ClientOptions::Command::kRun) return RunAsJobCommand(*options);
  if (options->command == ClientOptions::Command::kEpilogue) {
    EpilogueCommand(*options);
    return kExitDone;
  }
  RETURN_IF_ERROR(RunClusterCommand(*options));
  return kExitDone;
}

}  // namespace

absl::StatusOr<Cluster> OpenCluster(const ClientOptions& options) {
  ASSIGN_OR_RETURN(const Config config, LoadConfig(options.config_path));
  return options.socket ? Cluster::AtSocket(*options.socket, config)
                        : Cluster::Open(config, options.nodes);
}

}  // namespace jobtop

int main(int argc, char** argv) {
  const absl::StatusOr<int> status = jobtop::ClientMain(argc, argv);
  if (!status.ok()) jobtop::PrintError(status.status().message());
  std::cout.flush();
  // A thread may still be waiting for a name server, so static objects must not be destroyed.
  if (argc > 1 && absl::string_view(argv[1]) == "epilogue") std::_Exit(jobtop::kExitDone);
  std::_Exit(status.value_or(jobtop::ExitStatusFor(status.status())));
}
