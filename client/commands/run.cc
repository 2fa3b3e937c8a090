#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/launch/child.h"
#include "client/launch/private_daemon.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/summaries.h"
#include "client/web/command_pages.h"
#include "common/config.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "rpc/dial.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// These exit statuses mean what they mean in a shell.
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

struct RunOptions {
  std::vector<std::string> arguments;
  std::optional<uint32_t> cpus;
  std::optional<uint64_t> memory_bytes;
  std::optional<std::string> summary_file;
  std::optional<Format> chosen_format;
  SummaryFormat style;
  double interval_seconds = 0.5;
  std::optional<std::string> socket;
  bool web = false;
  std::optional<std::string> config_path;
};

absl::StatusOr<uint64_t> ParseMemory(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(text));
  if (bytes == 0) return absl::InvalidArgumentError("the size must be above 0");
  return bytes;
}

// The format whose name is the file's extension, or else text.
Format FormatOfFile(const std::string& path) {
  for (const auto& [name, format] : SummaryFormats()) {
    if (path.ends_with("." + name)) return format;
  }
  return Format::kText;
}

void DeclareRun(OptionList& list, RunOptions& options) {
  list.SetArguments({"COMMAND", OptionList::Arguments::Count::kCommandLine,
                     "Give the command to run, and then its arguments."},
                    options.arguments);
  list.AddValue({"--cpus", "N",
                 "Grades the command as if it had asked for this many CPUs. The default is all "
                 "that it may use. This sets no limit."},
                ParseCount, options.cpus);
  list.AddValue({"--memory", "SIZE",
                 "Grades the command as if it had asked for this much memory, such as 4G. This "
                 "sets no limit."},
                ParseMemory, options.memory_bytes);
  AddVerboseOption(list, options.style);
  list.AddText(
      {"--summary-file", "FILE", "Writes the summary to this file instead of standard error."},
      options.summary_file);
  list.AddChoice("--format",
                 "Chooses the format of the summary. The default is the one that the summary "
                 "file's name ends in, such as .json, or else text.",
                 SummaryFormats(), options.chosen_format);
  list.AddValue({"--interval", "TIME", "Sets the time between samples. The default is 500ms."},
                ParseInterval, options.interval_seconds);
  list.AddText({"--socket", "PATH",
                "Serves the figures at this Unix socket, so that 'jobtop ps run --socket PATH' "
                "shows the command while it runs."},
               options.socket);
  list.AddFlag("--web",
               "Shows the command in a browser while it runs. Afterwards the page shows its "
               "summary, until you press Ctrl-C.",
               options.web);
  AddConfigOption(list, options.config_path);
  list.AddCheck([&options] {
    if (options.arguments.empty())
      return absl::InvalidArgumentError(
          "there is no command to run; write 'jobtop run -- COMMAND'");
    options.style.format =
        options.chosen_format.value_or(FormatOfFile(options.summary_file.value_or("")));
    return absl::OkStatus();
  });
}

// The file is opened before the command runs, so that a bad path does not waste a run. It is
// emptied only when there is a summary to put in it.
absl::StatusOr<UniqueFd> OpenSummaryFile(const std::optional<std::string>& path) {
  if (!path) return UniqueFd();
  UniqueFd file(open(path->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file.valid()) return file;
  return absl::InvalidArgumentError(absl::StrCat("--summary-file: cannot write ", *path, ": ",
                                                 ErrnoText(errno), "; choose another path"));
}

// Replaces the file's text with the summary. A path such as /dev/stdout may lead to a file that
// holds the command's output, so the summary is appended there.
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

// Fills in the request that a scheduler would know of a job.
void AddRequest(const RunOptions& options, v1::Run& run) {
  run.set_facts_inferred(false);
  v1::Facts& facts = *run.mutable_facts();
  facts.set_name(absl::StrJoin(options.arguments, " "));
  v1::Resources& allocation = *facts.mutable_allocation();
  allocation.set_cpus(options.cpus.value_or(UsableCpus()));
  if (options.memory_bytes) allocation.set_memory_bytes(*options.memory_bytes);
  for (v1::RunNode& node : *run.mutable_nodes()) *node.mutable_allocation() = allocation;
}

void AddOutcome(const ChildOutcome& outcome, v1::Run& run) {
  run.set_wall_seconds(outcome.wall_seconds);
  v1::Facts& facts = *run.mutable_facts();
  facts.set_state(outcome.wait_status == 0 ? v1::JOB_STATE_COMPLETED : v1::JOB_STATE_FAILED);
  if (WIFEXITED(outcome.wait_status)) facts.set_exit_code(WEXITSTATUS(outcome.wait_status));
  if (WIFSIGNALED(outcome.wait_status)) facts.set_exit_signal(WTERMSIG(outcome.wait_status));
}

Config ConfigForPrivateDaemon(Config config) {
  config.auth = {};
  // The last call cannot be repeated later, and the command may have left the machine overloaded.
  config.network.timeout_seconds = 10;
  return config;
}

absl::StatusOr<JobReport> Summarize(const PrivateDaemon& daemon, const ChildOutcome& outcome,
                                    const RunOptions& options, const Config& config) {
  RETURN_IF_ERROR(daemon.Finish(outcome.usage));
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, Cluster::AtSocket(daemon.socket(), config));
  ASSIGN_OR_RETURN(JobReport report, ReportJob(*cluster, kRunJobId, nullptr));
  AddRequest(options, report.runs.front().run);
  AddOutcome(outcome, report.runs.front().run);
  AssessReport(*cluster, report);
  return report;
}

// Writes the summary to its file, or to standard error if there is no file or the write fails.
absl::Status Deliver(const absl::StatusOr<JobReport>& report, const UniqueFd& file,
                     const RunOptions& options) {
  if (!report.ok())
    return absl::UnavailableError(absl::StrCat("there is no summary: ", report.status().message()));
  const std::string summary = FormatSummary(*report, options.style);
  if (options.summary_file) {
    absl::Status written = WriteSummaryFile(file.get(), *options.summary_file, summary);
    if (written.ok()) return written;
    PrintWarnings({std::string(written.message())});
  }
  return WriteAll(STDERR_FILENO, summary, "the summary");
}

// Ends this process by SIGINT. At Ctrl-C, a shell stops its loop or its script only if its child
// was killed by that signal.
void DieOfInterrupt() {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
  static_cast<void>(raise(SIGINT));
}

// The command runs even if it cannot be measured, and the result is then null.
std::unique_ptr<PrivateDaemon> StartMeasuring(const RunOptions& options, const Config& config) {
  const PrivateDaemon::Sources sources{
      .profile = config.daemon.profile && Environment("JOBTOP_PROFILE") != "off",
      .gpus = config.gpu.enabled};
  auto started = PrivateDaemon::Start(options.socket, options.interval_seconds, sources);
  if (started.ok()) return *std::move(started);
  PrintWarnings(
      {absl::StrCat("the command will run, but is not measured: ", started.status().message())});
  return nullptr;
}

// Whoever sends one of these signals wants the whole of `jobtop run` to end.
bool WasToldToStop(const ChildOutcome& outcome) {
  const int number = WIFSIGNALED(outcome.wait_status) ? WTERMSIG(outcome.wait_status) : 0;
  return number == SIGTERM || number == SIGHUP;
}

absl::StatusOr<int> RunAsJob(const RunOptions& options) {
  // A mistake in the site's file must not keep a user's command from running.
  const absl::StatusOr<Config> loaded = LoadConfig(options.config_path, CheckSchedulerName);
  if (options.config_path) RETURN_IF_ERROR(loaded.status());
  const Config config = ConfigForPrivateDaemon(loaded.value_or(Config()));
  if (options.socket) RETURN_IF_ERROR(UnixAddress(*options.socket).status());
  ASSIGN_OR_RETURN(const UniqueFd file, OpenSummaryFile(options.summary_file));
  std::unique_ptr<CommandPages> pages;
  if (options.web) {
    ASSIGN_OR_RETURN(pages, CommandPages::Start(config, std::bind_front(AddRequest, options)));
  }
  std::unique_ptr<PrivateDaemon> daemon = StartMeasuring(options, config);
  if (pages != nullptr && daemon != nullptr) pages->ShowDaemon(daemon->socket());
  const ChildOutcome outcome = RunChild(options.arguments, daemon ? daemon->pid() : 0);
  if (outcome.start_error != 0) {
    PrintError(absl::StrCat("cannot run '", options.arguments.front(),
                            "': ", ErrnoText(outcome.start_error),
                            "; check that the name is right and that the file is executable"));
    return outcome.start_error == ENOENT ? kExitNotFound : kExitCannotExecute;
  }
  if (daemon != nullptr) {
    const absl::StatusOr<JobReport> report = Summarize(*daemon, outcome, options, config);
    absl::Status delivered = Deliver(report, file, options);
    daemon.reset();
    if (delivered.ok() && pages != nullptr && !WasToldToStop(outcome))
      delivered = pages->ShowSummary(*report);
    if (!delivered.ok()) PrintWarnings({std::string(delivered.message())});
  }

  if (WIFEXITED(outcome.wait_status)) return WEXITSTATUS(outcome.wait_status);
  if (outcome.interrupted_at_terminal && WTERMSIG(outcome.wait_status) == SIGINT) DieOfInterrupt();
  return kExitSignalBase + WTERMSIG(outcome.wait_status);
}

}  // namespace

const Subcommand kRunCommand = {
    .name = "run",
    .summary = "Runs a command on this machine, and says what it used.",
    .details =
        "It needs no scheduler and no root. The summary goes to standard error, and jobtop exits "
        "with the command's exit status.",
    .set_up = WithOptions<RunOptions, DeclareRun, RunAsJob>,
};

}  // namespace jobtop
