#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/commands/child.h"
#include "client/commands/commands.h"
#include "client/commands/private_daemon.h"
#include "client/output.h"
#include "common/status.h"
#include "rpc/dial.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// As shells have them.
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

// Opened before the command runs, so that a bad path costs no run, and emptied only afterwards.
absl::StatusOr<UniqueFd> OpenSummaryFile(const std::optional<std::string>& path) {
  if (!path) return UniqueFd();
  UniqueFd file(open(path->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file.valid()) return file;
  return absl::InvalidArgumentError(absl::StrCat("--summary-file: cannot write ", *path, ": ",
                                                 ErrnoText(errno), "; choose another path"));
}

// /dev/stdout may lead to a file that holds the command's output.
absl::Status WriteSummaryFile(int fd, const std::string& path, const std::string& summary) {
  const bool is_stream = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                         path.starts_with("/proc/self/fd/");
  if (!is_stream && ftruncate(fd, 0) != 0 && errno != EINVAL) return SystemError(path);
  return WriteAll(fd, summary, path);
}

uint32_t UsableCpus() {
  std::vector<cpu_set_t> sets(16);
  const size_t bytes = sets.size() * sizeof(cpu_set_t);
  return sched_getaffinity(0, bytes, sets.data()) == 0 ? CPU_COUNT_S(bytes, sets.data()) : 1;
}

// Plays the scheduler's part.
void AddFacts(const ClientOptions::Run& options, const ChildOutcome& outcome, v1::Run& run) {
  run.set_facts_inferred(false);
  run.set_wall_seconds(outcome.wall_seconds);
  v1::Facts& facts = *run.mutable_facts();
  facts.set_name(absl::StrJoin(options.arguments, " "));
  facts.set_state(outcome.wait_status == 0 ? v1::JOB_STATE_COMPLETED : v1::JOB_STATE_FAILED);
  if (WIFEXITED(outcome.wait_status)) facts.set_exit_code(WEXITSTATUS(outcome.wait_status));
  if (WIFSIGNALED(outcome.wait_status)) facts.set_exit_signal(WTERMSIG(outcome.wait_status));
  v1::Resources& allocation = *facts.mutable_allocation();
  allocation.set_cpus(options.cpus.value_or(UsableCpus()));
  if (options.memory_bytes) allocation.set_memory_bytes(*options.memory_bytes);
  *run.mutable_nodes(0)->mutable_allocation() = allocation;
}

absl::StatusOr<std::string> Summarize(const PrivateDaemon& daemon, const ChildOutcome& outcome,
                                      const ClientOptions& options, Config config) {
  RETURN_IF_ERROR(daemon.Finish(outcome.usage));
  config.auth = {};
  config.network.timeout_seconds = 10;  // There is one chance, perhaps on an overloaded machine.
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, Cluster::AtSocket(daemon.socket(), config));
  ASSIGN_OR_RETURN(JobReport report, ReportJob(*cluster, kRunJobId, nullptr));
  AddFacts(options.run, outcome, report.runs.front().run);
  AssessReport(*cluster, report);
  return FormatSummary(report, options);
}

// Sends the summary where the user wants it.
absl::Status Deliver(const absl::StatusOr<std::string>& summary, const UniqueFd& file,
                     const ClientOptions::Run& options) {
  if (!summary.ok()) {
    return absl::UnavailableError(
        absl::StrCat("there is no summary: ", summary.status().message()));
  }
  if (options.summary_file) {
    absl::Status written = WriteSummaryFile(file.get(), *options.summary_file, *summary);
    if (written.ok()) return written;
    PrintWarnings({std::string(written.message())});
  }
  return WriteAll(STDERR_FILENO, *summary, "the summary");
}

// A shell stops a loop or a script at Ctrl-C only if its child died of it.
void DieOfInterrupt() {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
  static_cast<void>(raise(SIGINT));
}

}  // namespace

absl::StatusOr<int> RunAsJobCommand(const ClientOptions& options) {
  // A fault in the site's file must not keep a user's command from running.
  const absl::StatusOr<Config> config = LoadConfig(options.config_path, CheckSchedulerName);
  if (options.config_path) RETURN_IF_ERROR(config.status());
  if (options.socket) RETURN_IF_ERROR(UnixAddress(*options.socket).status());
  ASSIGN_OR_RETURN(const UniqueFd file, OpenSummaryFile(options.run.summary_file));

  // The command runs even if it cannot be measured.
  std::unique_ptr<PrivateDaemon> daemon;
  if (auto started = PrivateDaemon::Start(options.socket, options.run.interval_seconds);
      started.ok()) {
    daemon = *std::move(started);
  } else {
    PrintWarnings(
        {absl::StrCat("the command will run, but is not measured: ", started.status().message())});
  }
  const ChildOutcome outcome = RunChild(options.run.arguments, daemon ? daemon->pid() : 0);
  if (outcome.start_error != 0) {
    PrintError(absl::StrCat("cannot run '", options.run.arguments.front(),
                            "': ", ErrnoText(outcome.start_error),
                            "; check that the name is right and that the file is executable"));
    return outcome.start_error == ENOENT ? kExitNotFound : kExitCannotExecute;
  }
  if (daemon != nullptr) {
    const absl::Status delivered =
        Deliver(Summarize(*daemon, outcome, options, config.value_or(Config())), file, options.run);
    if (!delivered.ok()) PrintWarnings({std::string(delivered.message())});
    daemon.reset();
  }

  if (WIFEXITED(outcome.wait_status)) return WEXITSTATUS(outcome.wait_status);
  if (outcome.interrupted_at_terminal && WTERMSIG(outcome.wait_status) == SIGINT) DieOfInterrupt();
  return kExitSignalBase + WTERMSIG(outcome.wait_status);
}

}  // namespace jobtop
