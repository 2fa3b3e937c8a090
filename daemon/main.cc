#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/text.h"
#include "daemon/archive/copy_command.h"
#include "daemon/daemon.h"
#include "daemon/options.h"

namespace jobtop {
namespace {

void StartLog(const DaemonOptions& options) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("jobtopd"));
  // The journal adds the time itself.
  spdlog::set_pattern(Environment("JOURNAL_STREAM").empty() ? "%Y-%m-%d %T %l: %v" : "%l: %v");
  if (options.run_channel) spdlog::set_level(spdlog::level::err);
  if (options.verbose) spdlog::set_level(spdlog::level::debug);
}

absl::Status DaemonMain(int argc, char** argv) {
  ASSIGN_OR_RETURN(const std::optional<DaemonOptions> options, ParseDaemonOptions(argc, argv));
  if (!options) return absl::OkStatus();
  StartLog(*options);
  if (options->copies_to_database) return CopyArchiveToDatabase(options->config.archive);
  return RunDaemon(*options);
}

}  // namespace
}  // namespace jobtop

int main(int argc, char** argv) {
  // Debian builds Abseil with a search for deadlocks at every lock, which is slow.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Fast bins would be merged after every sample, and each further arena keeps its own free memory.
  mallopt(M_MXFAST, 0);     // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe)
  const absl::Status status = jobtop::DaemonMain(argc, argv);
  if (!status.ok()) std::cerr << "jobtopd: " << jobtop::EscapeForTerminal(status.message()) << '\n';
  std::cout.flush();
  // Threads that a job has stalled may still be running, so static objects must not be destroyed.
  std::_Exit(jobtop::ExitStatusFor(status));
}
