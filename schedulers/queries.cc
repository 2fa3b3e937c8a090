#include "schedulers/queries.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

constexpr absl::string_view kUseNodes = "name the job's nodes with --nodes";

}  // namespace

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string ReadSettings(const std::string& path) {
  std::string text(64 * kKiB, '\0');
  std::ifstream file(path);
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(file.gcount());
  return text;
}

std::string SettingIn(absl::string_view text, absl::string_view name) {
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<absl::string_view, absl::string_view> setting =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    if (absl::StripAsciiWhitespace(setting.first) != name) continue;
    return std::string(absl::StripSuffix(
        absl::StripPrefix(absl::StripAsciiWhitespace(setting.second), "\""), "\""));
  }
  return "";
}

std::optional<std::string> SchedulerCommands::Find(const std::string& name) const {
  if (std::optional<std::string> path = FindProgram(name)) return path;
  for (const std::string& folder : setup_.folders ? setup_.folders() : Words()) {
    std::string path = absl::StrCat(folder, "/", name);
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::StatusOr<CommandResult> SchedulerCommands::Run(
    Words arguments, std::function<void(std::string&)> consume) const {
  const std::string name = arguments.front();
  arguments.front() = Find(name).value_or(name);
  Command command{.arguments = std::move(arguments),
                  .unset_prefixes = setup_.unset_prefixes,
                  .variables = setup_.variables,
                  .timeout_seconds = setup_.timeout_seconds,
                  .consume = std::move(consume)};
  command.variables.emplace_back("LC_ALL=C");
  absl::StatusOr<CommandResult> result = RunCommand(command);
  // A missing command must not pass for a missing job.
  if (!result.ok()) return absl::UnavailableError(result.status().message());
  if (result->timed_out) return Failure(name, *result);
  return result;
}

absl::StatusOr<CommandResult> SchedulerCommands::RunChecked(const Words& arguments) const {
  ASSIGN_OR_RETURN(CommandResult result, Run(arguments));
  const auto was_printed = [&result](absl::string_view words) { return Printed(result, words); };
  // This is how a shell says that a wrapper's own command is missing.
  const bool is_broken = was_printed("command not found") || was_printed(": not found");
  if (result.succeeded || (!is_broken && std::ranges::any_of(setup_.refusals, was_printed)))
    return result;
  return Failure(arguments.front(), result);
}

absl::StatusOr<std::string> SchedulerCommands::Output(const Words& arguments) const {
  ASSIGN_OR_RETURN(const CommandResult result, RunChecked(arguments));
  return result.succeeded ? result.output : "";
}

absl::StatusOr<std::string> SchedulerCommands::CachedOutput(const Words& arguments,
                                                            double life_seconds,
                                                            absl::string_view key) const {
  ASSIGN_OR_RETURN(const CommandResult result,
                   cache_.Get(absl::StrCat(absl::StrJoin(arguments, " "), "\n", key), life_seconds,
                              [&] { return RunChecked(arguments); }));
  return result.succeeded ? result.output : "";
}

std::string SchedulerCommands::Version() const {
  const CommandResult result =
      cache_.Get("version", 600, [this] { return Run(setup_.version_command); })
          .value_or(CommandResult());
  // Some schedulers print their version on standard error.
  const std::string text = result.output + result.errors;
  return std::string(
      absl::StripAsciiWhitespace(text.substr(0, std::min<size_t>(text.find('\n'), 80))));
}

absl::Status SchedulerCommands::Failure(absl::string_view command,
                                        const CommandResult& result) const {
  if (result.timed_out) {
    return absl::UnavailableError(
        absl::StrCat(setup_.title, " did not answer ", command, " within ", setup_.timeout_seconds,
                     " s, so it may be down or very busy; try again later, or ", kUseNodes));
  }
  if (absl::StrContains(result.errors, "Munge encode failed")) {
    return absl::UnavailableError(absl::StrCat(
        "cannot ask ", setup_.title,
        ", because munged is not running on this host; please tell the administrators"));
  }
  // The last line can be a bare "fatal", with the cause in the one before.
  const std::string& text = result.errors.empty() ? result.output : result.errors;
  std::vector<absl::string_view> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  if (lines.size() > 2) lines.erase(lines.begin(), lines.end() - 2);
  const std::string reason = absl::StrJoin(lines, " / ").substr(0, 300);
  return absl::UnavailableError(absl::StrCat(setup_.title, "'s ", command, " failed (",
                                             reason.empty() ? "it gave no reason" : reason,
                                             "); try again later, or ", kUseNodes));
}

absl::Status SchedulerCommands::NotUnderstood(absl::string_view command,
                                              const absl::Status& cause) const {
  const std::string version = Version();
  return absl::InternalError(absl::StrCat(
      "cannot understand what ", command, " printed (",
      version.empty() ? "unknown version" : "version '" + version + "'", "): ", cause.message(),
      "; please tell the administrators, and until then ", kUseNodes));
}

}  // namespace jobtop
