// Running a scheduler's commands, and saying what went wrong with them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/subprocess.h"
#include "schedulers/command_cache.h"

namespace jobtop {

bool Exists(const std::string& path);

// Returns the first 64 KiB of a file, or "" if it cannot be read.
std::string ReadSettings(const std::string& path);

// Returns the value in the first line of the form "NAME=value" or "NAME = value", without quotes,
// or "" if there is none.
std::string SettingIn(absl::string_view text, absl::string_view name);

// Runs the commands of one scheduler, each with a deadline and in the C locale. Thread-safe.
class SchedulerCommands {
 public:
  using Words = std::vector<std::string>;

  struct Setup {
    std::string title;  // The scheduler's name in a sentence.
    double timeout_seconds = 0;
    // The folders that are tried after PATH, since a daemon does not get a login's PATH.
    std::function<Words()> folders;
    Words version_command;  // A command whose first line names the version.
    // The prefixes of the variables that would filter or reformat the output.
    Words unset_prefixes;
    Words variables;  // Variables to set, each as "NAME=value".
    // If a failed command's errors hold one of these, the scheduler has answered that it has no
    // such thing or will not tell of it. Any other failure means that it could not be asked.
    Words refusals;
  };

  explicit SchedulerCommands(Setup setup) : setup_(std::move(setup)) {}

  // Returns the path of a command, if this host has it.
  std::optional<std::string> Find(const std::string& name) const;

  // Runs a command. This fails if the command cannot be started or does not end in time, but not
  // because of its exit status. `consume` is that of a Command.
  absl::StatusOr<CommandResult> Run(Words arguments,
                                    std::function<void(std::string&)> consume = nullptr) const;

  // Returns the command's output, which is empty after a refusal. Any other failure is an error.
  absl::StatusOr<std::string> Output(const Words& arguments) const;

  // Works as Output does, but keeps the result for `life_seconds`. `key` tells apart queries whose
  // arguments are the same.
  absl::StatusOr<std::string> CachedOutput(const Words& arguments, double life_seconds = 600,
                                           absl::string_view key = "") const;

  // Returns the first line that the version command prints, or "" if that fails.
  std::string Version() const;

  // These return the errors for a command that failed, and for one whose output could not be
  // parsed.
  absl::Status Failure(absl::string_view command, const CommandResult& result) const;
  absl::Status NotUnderstood(absl::string_view command, const absl::Status& cause) const;

 private:
  // Works as Run does, but a failing exit status is an error too, unless it is a refusal.
  absl::StatusOr<CommandResult> RunChecked(const Words& arguments) const;

  const Setup setup_;
  mutable CommandCache cache_;
};

}  // namespace jobtop
