#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "accounting/line_reader.h"
#include "accounting/run_details.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/job_options.h"
#include "client/shared/long_output.h"
#include "client/shared/past_runs.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/users.h"
#include "gather/assess_report.h"
#include "model/job_script.h"
#include "schedulers/registry/registry.h"
#include "views/suggestion.h"

namespace jobtop {
namespace {

constexpr double kSuggestLookBackSeconds = 90 * 86400;

struct SuggestOptions {
  std::vector<std::string> scripts;
  std::optional<std::string> name;
  std::optional<std::string> user;
  PeriodOptions period;
  AccountingFiles files;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareSuggest(OptionList& list, SuggestOptions& options) {
  list.SetArguments(
      {"SCRIPT", OptionList::Arguments::Count::kOne,
       "Name a job's script. If there is no such file, SCRIPT is taken as a job's name."},
      options.scripts);
  list.AddText(
      {"--name", "NAME",
       "Looks for runs with this name. Use it if you name the job when you submit it, and not "
       "in its script."},
      options.name);
  list.AddText({"-u,--user", "USER", "Goes by this user's runs, and not by your own."},
               options.user);
  AddPeriodOptions(list, options.period);
  AddFromOptions(list, options.files);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckNoClusterForFiles(options.cluster, options.files); });
}

// Returns nothing if there is no such file.
absl::StatusOr<std::optional<JobScript>> ReadJobScript(const std::string& path) {
  constexpr size_t kMostLines = 10'000;
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 && errno == ENOENT && path.find('/') == std::string::npos)
    return std::nullopt;
  // A folder often has the name of the job that works in it.
  if (S_ISDIR(file.st_mode)) return std::nullopt;
  ASSIGN_OR_RETURN(const std::unique_ptr<LineReader> lines, LineReader::Open(path));
  JobScript script{.path = path, .change_time = static_cast<double>(file.st_mtime)};
  bool has_commands = false;
  for (auto line = lines->Next(); line && lines->line_number() <= kMostLines;
       line = lines->Next()) {
    const absl::string_view words = absl::StripAsciiWhitespace(*line);
    has_commands = has_commands || !(words.empty() || words.front() == '#');
    // sbatch and PBS's qsub read no further than the first command, unlike the other schedulers.
    const bool is_too_late =
        has_commands && (absl::StartsWith(*line, "#SBATCH") || absl::StartsWith(*line, "#PBS"));
    if (absl::StartsWith(*line, "#") && !is_too_late) script.comment_lines.emplace_back(*line);
  }
  if (!lines->status().ok())
    return absl::UnavailableError(
        absl::StrCat("cannot read ", path, ": ", lines->status().message()));
  return script;
}

// Every scheduler names a job after its script's file, unless it is told otherwise.
std::string NameOfSuggestedJob(const SuggestOptions& options,
                               const std::optional<JobScript>& script) {
  if (options.name || !script) return options.name.value_or(options.scripts[0]);
  for (const SchedulerModule& module : SchedulerModules()) {
    if (const auto name = JobNameInScript(script->comment_lines, module.traits)) return *name;
  }
  return std::filesystem::path(script->path).filename();
}

absl::StatusOr<ListedReport> FindEarlierRuns(const Cluster& cluster, const SuggestOptions& options,
                                             const std::string& name, ProgressLine& progress) {
  PastSearch search{.period = options.period};
  // The name is not a pattern.
  search.filter.add_names(absl::StrReplaceAll(name, {{"[", "[[]"}, {"*", "[*]"}, {"?", "[?]"}}));
  RETURN_IF_ERROR(CheckFilter(search.filter));
  if (!options.files.paths.empty())
    return RunsInFiles(cluster, options.files, search, options.user.value_or(UserName(getuid())),
                       {}, progress);
  if (!cluster.archive().exists())
    return absl::FailedPreconditionError(
        "jobtop has no archive of finished jobs here; save the output of 'sacct --json -S "
        "now-90days', or "
        "another scheduler's accounting, and name that file with --from");
  if (!search.period.is_given())
    search.period.since_time = Instant::Now().wall - kSuggestLookBackSeconds;
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs({.user = options.user}));
  return RunsInArchive(cluster, options.user ? owner : getuid(), search, progress);
}

// Many people call all their scripts job.sh, so the runs in the script's own folder, or in the
// current one, come first. Returns the indices of the runs to go by, and sets the folders of those
// runs.
std::vector<size_t> ChooseRunsToGoBy(const RunList& runs, Suggestion& suggestion) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  std::set<fs::path> own = {fs::current_path(unknown)};
  if (suggestion.script)
    own.insert(fs::weakly_canonical(fs::absolute(suggestion.script->path, unknown), unknown)
                   .parent_path());
  std::map<std::string, std::vector<size_t>> runs_in_folder;
  for (size_t i = 0; i < runs.size(); ++i)
    runs_in_folder[KindOfRun(runs.Load(i).run).work_dir].push_back(i);
  const auto is_own = [&](const auto& entry) {
    return entry.first.empty() || own.contains(fs::weakly_canonical(entry.first, unknown));
  };
  suggestion.is_from_elsewhere = std::ranges::none_of(runs_in_folder, is_own);
  std::vector<size_t> chosen;
  for (const auto& entry : runs_in_folder) {
    if (!suggestion.is_from_elsewhere && !is_own(entry)) continue;
    chosen.insert(chosen.end(), entry.second.begin(), entry.second.end());
    if (!entry.first.empty()) suggestion.folders.push_back(entry.first);
  }
  std::ranges::sort(chosen);
  return chosen;
}

absl::Status RunSuggest(const SuggestOptions& options) {
  Suggestion suggestion;
  ASSIGN_OR_RETURN(suggestion.script, ReadJobScript(options.scripts[0]));
  const std::string name = NameOfSuggestedJob(options, suggestion.script);
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  ProgressLine progress("Looking for jobs");
  ASSIGN_OR_RETURN(const ListedReport listed, FindEarlierRuns(*cluster, options, name, progress));
  PrintCaveats(listed.report, progress);
  if (listed.runs.size() == 0) {
    const bool is_recent = options.files.paths.empty() && !options.period.is_given();
    return absl::NotFoundError(absl::StrCat(
        suggestion.script || options.name ? "" : "no file has that name, and ",
        "there is too little to go by: ", options.user.value_or(UserName(getuid())),
        " has no finished job named '", name, "'", is_recent ? " in the last 90 days" : "",
        "; run it once with a generous request, or give the name of its earlier runs with --name"));
  }
  const std::vector<size_t> chosen = ChooseRunsToGoBy(listed.runs, suggestion);
  KindReport& kind = suggestion.kind;
  kind.runs = {chosen.size(), [&](size_t index) { return listed.runs.Reader().at(chosen[index]); }};
  const v1::Run latest = kind.runs.at(chosen.size() - 1)->run;
  kind.kind = {.name = name,
               .work_dir = suggestion.folders.size() == 1 ? suggestion.folders[0] : "",
               .user = KindOfRun(latest).user};
  JudgeTogether(*cluster, PlainRuns(kind.runs), Selection::kByKind, kind.report);
  RETURN_IF_ERROR(listed.runs.status());
  return PrintPieces(progress, [&](const TextSink& out) {
    if (options.format == Format::kText)
      return out(SuggestionText(suggestion, TraitsOf(latest.facts())));
    const std::vector<KindReport> kinds = {kind};
    WriteKindsJson({.kinds = ReaderOf(kinds), .shortfalls = listed.report.shortfalls}, out);
  });
}

}  // namespace

const Subcommand kSuggestCommand = {
    .name = "suggest",
    .summary = "Says what a script should ask for, from your earlier runs of it.",
    .details =
        "It finds your jobs of the last 90 days that have the name which the script gives its job, "
        "and "
        "prints the lines to change. It never edits the script.",
    .set_up = WithOptions<SuggestOptions, DeclareSuggest, RunSuggest>,
};

}  // namespace jobtop
