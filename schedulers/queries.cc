#include "schedulers/queries.h"

#include <unistd.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr absl::string_view kUseNodes = "name the job's nodes with --nodes";

}  // namespace

absl::Status QueryFailure(absl::string_view scheduler, absl::string_view command,
                          const CommandResult& result, double timeout_seconds) {
  if (result.timed_out) {
    return absl::UnavailableError(
        absl::StrCat(scheduler, " did not answer ", command, " within ", timeout_seconds,
                     " s, so its controller may be down; try again later, or ", kUseNodes));
  }
  const absl::string_view errors = absl::StripAsciiWhitespace(result.errors);
  const absl::string_view last_line = errors.substr(errors.rfind('\n') + 1).substr(0, 200);
  return absl::UnavailableError(absl::StrCat(scheduler, "'s ", command, " failed (",
                                             last_line.empty() ? "it gave no reason" : last_line,
                                             "); try again later, or ", kUseNodes));
}

absl::Status NotUnderstood(absl::string_view command, const absl::Status& cause) {
  return absl::InternalError(absl::StrCat("cannot understand the output of ", command, " (",
                                          cause.message(), "); ", kUseNodes));
}

absl::Status UnknownJob(absl::string_view scheduler, absl::string_view id) {
  return absl::NotFoundError(absl::StrCat(
      scheduler, " knows no job ", id,
      "; check the id with 'jobtop jobs' or, if it ended more than a few minutes ago, ",
      kUseNodes));
}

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
  for (const std::string& folder : folders_()) {
    std::string path = absl::StrCat(folder, "/", name);
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::StatusOr<CommandResult> SchedulerCommands::Run(std::vector<std::string> arguments) const {
  const std::string name = arguments.front();
  arguments.front() = Find(name).value_or(name);
  // These variables reformat the output.
  ASSIGN_OR_RETURN(
      CommandResult result,
      RunCommand({.arguments = std::move(arguments),
                  .unset_prefixes = {"LSB_BJOBS_", "LSB_SHORT_HOSTLIST=", "SGE_QSTAT_"},
                  .variables = {"LC_ALL=C", "LSB_NTRIES=1"},
                  .timeout_seconds = timeout_seconds_}));
  if (result.timed_out) return Failure(name, result);
  return result;
}

absl::Status SchedulerCommands::Failure(absl::string_view command,
                                        const CommandResult& result) const {
  return QueryFailure(title_, command, result, timeout_seconds_);
}

std::string SchedulerCommands::CachedOutput(const std::vector<std::string>& arguments) const {
  return answers_.Get(absl::StrJoin(arguments, " "), [&] {
    const absl::StatusOr<CommandResult> result = Run(arguments);
    return result.ok() && result->succeeded ? result->output + result->errors : "";
  });
}

}  // namespace jobtop
