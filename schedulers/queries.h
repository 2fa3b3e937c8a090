// Running a scheduler's commands, and saying what went wrong with them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/subprocess.h"
#include "schedulers/answer_cache.h"

namespace jobtop {

bool Exists(const std::string& path);

// The first 64 KiB, or "".
std::string ReadSettings(const std::string& path);

// The value in a line "NAME=value" or "NAME = value", without quotes. "" if there is none.
std::string SettingIn(absl::string_view text, absl::string_view name);

// The commands of one scheduler. Thread-safe.
class SchedulerCommands {
 public:
  using Words = std::vector<std::string>;

  struct Setup {
    std::string title;  // The scheduler, as in a sentence.
    double timeout_seconds = 0;
    std::function<Words()> folders;  // Tried after PATH, which a daemon does not get from a login.
    Words version_command;           // The first line that it prints names the version.
    Words unset_prefixes;            // Of the variables that would filter or reformat the output.
    Words variables;                 // Each is "NAME=value".
    // If a failed command's errors hold one of these, the scheduler has answered that it has no
    // such thing or will not tell of it. Any other failure means that it could not be asked.
    Words refusals;
  };

  explicit SchedulerCommands(Setup setup) : setup_(std::move(setup)) {}

  std::optional<std::string> Find(const std::string& name) const;

  // Fails if the command cannot be started or does not end in time, but not for its exit status.
  absl::StatusOr<CommandResult> Run(Words arguments) const;

  // The command's output, which is empty after a refusal. Any other failure is an error.
  absl::StatusOr<std::string> Output(const Words& arguments) const;

  // As Output, for what seldom changes. `key` tells apart questions whose arguments are the same.
  absl::StatusOr<std::string> CachedOutput(const Words& arguments, double life_seconds = 600,
                                           absl::string_view key = "") const;

  // The first line that the version command prints, or "" if that fails.
  std::string Version() const;

  // The errors for a command that failed, and for one whose output could not be parsed.
  absl::Status Failure(absl::string_view command, const CommandResult& result) const;
  absl::Status NotUnderstood(absl::string_view command, const absl::Status& cause) const;

 private:
  // As Run, but a failure other than a refusal is an error too.
  absl::StatusOr<CommandResult> RunChecked(const Words& arguments) const;

  const Setup setup_;
  mutable AnswerCache answers_;
};

}  // namespace jobtop
