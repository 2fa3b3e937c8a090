#include "client/options.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/history_options.h"
#include "client/perflog_options.h"
#include "common/clock.h"
#include "common/command_line.h"
#include "common/config.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "common/version.h"

namespace jobtop {
namespace {

using Text = std::optional<std::string>;

// The options that have yet to be parsed. jobtop's own parsers give clearer errors than CLI11's.
struct Typed {
  Text format, nodes, sort, filter, limit, frames, delay, cpus, memory, interval, exit_status;
  bool reverse = false;
  TypedHistory history;
  TypedPerfLog perflog;
};

template <typename T>
absl::StatusOr<T> ParseChoice(const std::string& text, const std::map<std::string, T>& choices) {
  if (const auto found = choices.find(text); found != choices.end()) return found->second;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text, "' is not one of ",
      absl::StrJoin(choices, ", ", [](std::string* out, const auto& c) { *out += c.first; })));
}

absl::StatusOr<uint32_t> ParseCount(const std::string& text) {
  if (const std::optional<uint32_t> count = ParseUnsigned32(text); count > 0U) return *count;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a whole number above 0"));
}

absl::StatusOr<uint32_t> ParseExitStatus(const std::string& text) {
  if (const std::optional<uint32_t> status = ParseUnsigned32(text); status && *status <= 255)
    return *status;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number from 0 to 255"));
}

absl::StatusOr<uint64_t> ParseMemory(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(text));
  if (bytes == 0) return absl::InvalidArgumentError("the size must be above 0");
  return bytes;
}

absl::StatusOr<std::vector<std::string>> ParseNodes(const std::string& text) {
  ASSIGN_OR_RETURN(std::vector<std::string> nodes, ExpandHostList(text));
  if (nodes.empty()) return absl::InvalidArgumentError("name at least one node, as in n[1-4]");
  return nodes;
}

// Parses `text`, if it was given, into `target`.
template <typename Parser, typename Target>
absl::Status Take(const char* option, const Text& text, Parser parse, Target& target) {
  if (!text) return absl::OkStatus();
  ASSIGN_OR_RETURN(target, ForOption(option, parse(*text)));
  return absl::OkStatus();
}

absl::Status TakeProcessQuery(const Typed& typed, v1::ProcessQuery& query) {
  const auto parse_sort = [](const std::string& text) {
    return ParseChoice<v1::ProcessSort>(text, {{"cpu", v1::PROCESS_SORT_CPU},
                                               {"memory", v1::PROCESS_SORT_MEMORY},
                                               {"time", v1::PROCESS_SORT_TIME},
                                               {"pid", v1::PROCESS_SORT_PID},
                                               {"name", v1::PROCESS_SORT_NAME}});
  };
  v1::ProcessSort sort = v1::PROCESS_SORT_UNSPECIFIED;
  uint32_t limit = 0;
  RETURN_IF_ERROR(Take("--sort", typed.sort, parse_sort, sort));
  RETURN_IF_ERROR(Take("--limit", typed.limit, ParseCount, limit));
  query.set_sort(sort);
  query.set_limit(limit);
  query.set_reverse(typed.reverse);
  query.set_filter(typed.filter.value_or(""));
  return absl::OkStatus();
}

std::map<std::string, Format> FormatsOf(ClientOptions::Command command) {
  using Command = ClientOptions::Command;
  std::map<std::string, Format> formats = {{"text", Format::kText}, {"json", Format::kJson}};
  if (command == Command::kSummary || command == Command::kRun || command == Command::kEpilogue)
    formats.insert({{"csv", Format::kCsv}, {"seff", Format::kSeff}, {"html", Format::kHtml}});
  if (command == Command::kAcct) formats.insert({{"csv", Format::kCsv}, {"html", Format::kHtml}});
  return formats;
}

absl::Status TakeTyped(const Typed& typed, ClientOptions& options) {
  const std::map<std::string, Format> formats = FormatsOf(options.command);
  const auto parse_format = [&formats](const std::string& text) {
    return ParseChoice(text, formats);
  };
  for (const auto& [name, format] : formats) {
    if (absl::EndsWith(options.run.summary_file.value_or(""), "." + name)) options.format = format;
  }
  RETURN_IF_ERROR(Take("--format", typed.format, parse_format, options.format));
  RETURN_IF_ERROR(Take("--nodes", typed.nodes, ParseNodes, options.nodes));
  RETURN_IF_ERROR(Take("-n", typed.frames, ParseCount, options.watch.frames));
  RETURN_IF_ERROR(Take("-d", typed.delay, ParseInterval, options.watch.delay_seconds));
  RETURN_IF_ERROR(Take("--limit", typed.limit, ParseCount, options.lustre.limit));
  RETURN_IF_ERROR(Take("--cpus", typed.cpus, ParseCount, options.run.cpus));
  RETURN_IF_ERROR(Take("--memory", typed.memory, ParseMemory, options.run.memory_bytes));
  RETURN_IF_ERROR(Take("--interval", typed.interval, ParseInterval, options.run.interval_seconds));
  RETURN_IF_ERROR(
      Take("--exit-status", typed.exit_status, ParseExitStatus, options.summary.exit_status));
  RETURN_IF_ERROR(TakeHistory(typed.history, Instant::Now().wall, options));
  RETURN_IF_ERROR(TakePerfLog(typed.perflog, options.perflog));
  return TakeProcessQuery(typed, options.processes);
}

std::string FormatsHelp(const std::string& command) {
  if (command == "summary" || command == "run" || command == "epilogue")
    return "text, json, csv, html or seff";
  return command == "acct" ? "text, json, csv or html" : "text or json";
}

void AddCommonOptions(CLI::App& app, Typed& typed, ClientOptions& options) {
  app.add_option("--format", typed.format, FormatsHelp(app.get_name()))->type_name("FORMAT");
  app.add_option("--config", options.config_path, "Configuration (/etc/jobtop/jobtop.toml)")
      ->type_name("FILE");
}

void AddClusterOptions(CLI::App& app, Typed& typed, ClientOptions& options) {
  AddCommonOptions(app, typed, options);
  app.add_option("--nodes", typed.nodes, "Ask these nodes, such as n[1-4], and no scheduler")
      ->type_name("LIST");
  app.add_option("--socket", options.socket, "Ask the one daemon at this socket, and no scheduler")
      ->type_name("PATH");
  app.add_option("-M,--cluster", options.cluster, "Ask this Slurm cluster ($SLURM_CLUSTERS)")
      ->type_name("NAME");
}

void AddProcessOptions(CLI::App& app, Typed& typed) {
  app.add_option("--sort", typed.sort, "cpu (default), memory, time, pid or name")
      ->type_name("KEY");
  app.add_flag("--reverse", typed.reverse, "Reverse the order");
  app.add_option("--filter", typed.filter, "Only processes whose command holds this text");
  app.add_option("--limit", typed.limit, "At most this many processes")->type_name("N");
}

void AddUserOptions(CLI::App& app, ClientOptions& options) {
  app.add_option("-u,--user", options.jobs.user, "List this user's jobs")->type_name("USER");
  app.add_flag("-a,--all", options.jobs.all_users, "List everybody's jobs");
}

CLI::Option* AddJobId(CLI::App& app, ClientOptions& options) {
  return app
      .add_option("JOBID", options.job_id,
                  "As the scheduler writes it, such as 123, 123_4, 123[4] or 123.4")
      ->type_name("");
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* description,
                     ClientOptions::Command command, ClientOptions& options) {
  return *app.add_subcommand(name, description)->callback([&options, command] {
    options.command = command;
  });
}

void AddVerbose(CLI::App& app, ClientOptions& options) {
  app.add_flag("-v,--verbose", options.summary.verbose,
               "All the advice, and tables of nodes, steps and commands");
}

void AddRunOptions(CLI::App& run, Typed& typed, ClientOptions& options) {
  AddCommonOptions(run, typed, options);
  AddVerbose(run, options);
  run.add_option("--cpus", typed.cpus, "CPUs to measure against (all that it may use)")
      ->type_name("N");
  run.add_option("--memory", typed.memory, "Memory to measure against, such as 4G")
      ->type_name("SIZE");
  run.add_option("--summary-file", options.run.summary_file,
                 "Write the summary here, not to stderr")
      ->type_name("FILE");
  run.add_option("--interval", typed.interval, "Time between samples (500ms)")->type_name("TIME");
  run.add_option("--socket", options.socket, "Serve here, for 'jobtop ps run --socket PATH'")
      ->type_name("PATH");
  run.add_option("CMD", options.run.arguments, "The command and its arguments, after --")
      ->type_name("");
}

void AddLustreOptions(CLI::App& lustre, Typed& typed, ClientOptions& options) {
  lustre.add_option("FILE", options.lustre.paths, "Files, gzipped or not (standard input)")
      ->type_name("");
  lustre.add_option("--job", options.job_id, "Only this job, under all its ids")
      ->type_name("JOBID");
  lustre.add_option("--limit", typed.limit, "At most this many jobs")->type_name("N");
  lustre.add_option("--format", typed.format, "text or json")->type_name("FORMAT");
}

void DescribeAdminCommands(CLI::App& app, Typed& typed, ClientOptions& options) {
  using Command = ClientOptions::Command;
  CLI::App& perflog =
      AddCommand(app, "perflog", "Turn jobtopd's performance log on or off, or read it",
                 Command::kPerfLog, options);
  AddPerfLogOptions(perflog, typed.perflog, options.perflog);
  AddClusterOptions(perflog, typed, options);
  AddClusterOptions(
      AddCommand(app, "doctor", "Check the installation, on the whole cluster or on some nodes",
                 Command::kDoctor, options),
      typed, options);
}

void DescribeCommands(CLI::App& app, Typed& typed, ClientOptions& options) {
  using Command = ClientOptions::Command;
  app.set_version_flag("--version", "jobtop " + Version());
  app.require_subcommand(0, 1);
  AddJobId(app, options);
  AddClusterOptions(app, typed, options);
  app.add_flag("-b,--batch", options.watch.batch, "Print one frame after another");
  app.add_option("-n,--iterations", typed.frames, "Stop after this many frames")->type_name("N");
  app.add_option("-d,--delay", typed.delay, "Time between frames (every sample)")
      ->type_name("TIME");
  app.add_flag("--no-fold", options.watch.unfolded, "Give each rank a row of its own");
  app.add_flag("--tree", options.watch.tree, "Show processes below their parents");
  app.add_flag("-H,--threads", options.watch.threads, "Show each process's threads");
  AddProcessOptions(app, typed);
  AddUserOptions(app, options);

  CLI::App& ps =
      AddCommand(app, "ps", "List a job's processes, on all its nodes", Command::kPs, options);
  AddJobId(ps, options)->required();
  AddClusterOptions(ps, typed, options);
  AddProcessOptions(ps, typed);

  CLI::App& jobs = AddCommand(app, "jobs", "List your jobs", Command::kJobs, options);
  AddClusterOptions(jobs, typed, options);
  AddUserOptions(jobs, options);
  AddTimeOptions(jobs, typed.history);

  CLI::App& summary = AddCommand(app, "summary", "Say what a running or finished job used",
                                 Command::kSummary, options);
  summary.add_option("JOBID", options.summary.job_ids, "One or more; in a job's script, none")
      ->type_name("");
  AddClusterOptions(summary, typed, options);
  AddVerbose(summary, options);
  summary.add_flag("--all-attempts", options.summary.all_attempts,
                   "Also show the attempts before a requeue");
  summary
      .add_option("--exit-status", typed.exit_status,
                  "As the last line of a job's script: how its work ended, from $?")
      ->type_name("N");

  AddPastSummaryOptions(summary, typed.history, options);

  CLI::App& acct =
      AddCommand(app, "acct", "Report usage, from the archive or from accounting files",
                 Command::kAcct, options);
  AddCommonOptions(acct, typed, options);
  AddAcctOptions(acct, typed.history, options);

  AddLustreOptions(
      AddCommand(app, "lustre", "Digest the text of Lustre's job_stats", Command::kLustre, options),
      typed, options);

  DescribeAdminCommands(app, typed, options);

  CLI::App& epilogue =
      AddCommand(app, "epilogue", "Print the summary of the job that is ending; for hooks",
                 Command::kEpilogue, options);
  AddCommonOptions(epilogue, typed, options);
  epilogue.add_option("--socket", options.socket, "The local daemon's socket")->type_name("PATH");

  AddRunOptions(
      AddCommand(app, "run", "Run a command, and say what it used", Command::kRun, options), typed,
      options);
}

// Where the command of `run` starts, with or without "--" before it. All arguments for the others.
int CountOwnArguments(int argc, char** argv) {
  const auto skip_options = [argc, argv](int index) {
    while (index < argc && argv[index][0] == '-') {
      const absl::string_view option = argv[index];
      if (option == "--") break;
      const bool takes_next = absl::StartsWith(option, "--") && option != "--help" &&
                              option != "--verbose" && !absl::StrContains(option, '=') &&
                              index + 1 < argc && absl::string_view(argv[index + 1]) != "--";
      index += takes_next ? 2 : 1;
    }
    return index;
  };
  const int command = skip_options(1);
  return command < argc && absl::string_view(argv[command]) == "run" ? skip_options(command + 1)
                                                                     : argc;
}

// Otherwise a mistyped command is taken for a job id, and the real id is blamed.
absl::Status CheckCommandName(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.empty() || !std::ranges::all_of(word, absl::ascii_islower) ||
      std::ranges::count(names, word) > 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", word, "' is not a job id or a command; the commands are ", absl::StrJoin(names, ", ")));
}

absl::Status CheckCombination(const ClientOptions& options) {
  if (options.socket && !options.nodes.empty()) {
    return absl::InvalidArgumentError(
        "--socket and --nodes cannot be used together; give only one");
  }
  if (options.cluster && (options.socket || !options.nodes.empty())) {
    return absl::InvalidArgumentError(
        "--cluster cannot be used with --nodes or --socket, which ask no scheduler; give only one");
  }
  if (options.cluster && (options.cluster->empty() || *options.cluster == "all" ||
                          absl::StrContains(*options.cluster, ','))) {
    return absl::InvalidArgumentError("--cluster takes the name of one cluster");
  }
  if (options.cluster && (options.history.has_times() || !options.history.files.paths.empty())) {
    return absl::InvalidArgumentError(
        "--cluster cannot be used with --since, --until, --last-month or --from; leave it out");
  }
  if (options.summary.exit_status &&
      (!options.summary.job_ids.empty() || options.history.has_times() ||
       !options.history.files.paths.empty())) {
    return absl::InvalidArgumentError(
        "--exit-status works only as the last line of a job's script; leave it out, or give no job "
        "id, time or file");
  }
  if (options.jobs.user && options.jobs.all_users) {
    return absl::InvalidArgumentError("--user and --all cannot be used together; give only one");
  }
  if (options.command == ClientOptions::Command::kRun && options.run.arguments.empty()) {
    return absl::InvalidArgumentError("there is no command to run; write 'jobtop run -- CMD'");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<ClientOptions>> ParseClientOptions(int argc, char** argv) {
  CLI::App app("Shows what a batch job is doing on all its nodes, and what it used.", "jobtop");
  ClientOptions options;
  Typed typed;
  DescribeCommands(app, typed, options);
  app.footer(
      "With JOBID alone, it shows that job live. With nothing, it lists your jobs, and opens one.");

  // CLI11 must not see the command of `run`, whose options it would take for its own.
  const int own_count = CountOwnArguments(argc, argv);
  RETURN_IF_ERROR(CheckCommandName(app, argc > 1 ? argv[1] : ""));
  ASSIGN_OR_RETURN(const bool proceed, ParseArguments(app, own_count, argv));
  if (!proceed) return std::nullopt;
  const bool has_dashes = own_count < argc && absl::string_view(argv[own_count]) == "--";
  options.run.arguments.assign(argv + own_count + (has_dashes ? 1 : 0), argv + argc);
  RETURN_IF_ERROR(TakeTyped(typed, options));
  RETURN_IF_ERROR(CheckCombination(options));
  return options;
}

}  // namespace jobtop
