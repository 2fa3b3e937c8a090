// Running a scheduler's commands, and saying what went wrong with them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/subprocess.h"
#include "schedulers/answer_cache.h"

namespace jobtop {

absl::Status QueryFailure(absl::string_view scheduler, absl::string_view command,
                          const CommandResult& result, double timeout_seconds);
absl::Status NotUnderstood(absl::string_view command, const absl::Status& cause);
absl::Status UnknownJob(absl::string_view scheduler, absl::string_view id);

bool Exists(const std::string& path);

// The first 64 KiB, or "".
std::string ReadSettings(const std::string& path);

// The value in a line "NAME=value" or "NAME = value", without quotes. "" if there is none.
std::string SettingIn(absl::string_view text, absl::string_view name);

// The commands of one scheduler. Thread-safe.
class SchedulerCommands {
 public:
  // `folders` are tried after PATH, which a daemon does not get from a login.
  SchedulerCommands(std::string title, double timeout_seconds,
                    std::function<std::vector<std::string>()> folders)
      : title_(std::move(title)), timeout_seconds_(timeout_seconds), folders_(std::move(folders)) {}

  std::optional<std::string> Find(const std::string& name) const;

  // Fails if the command cannot be started or does not end in time, but not for its exit status.
  absl::StatusOr<CommandResult> Run(std::vector<std::string> arguments) const;
  absl::Status Failure(absl::string_view command, const CommandResult& result) const;

  // For what seldom changes. "" if it fails.
  std::string CachedOutput(const std::vector<std::string>& arguments) const;

 private:
  const std::string title_;
  const double timeout_seconds_;
  const std::function<std::vector<std::string>()> folders_;
  mutable AnswerCache answers_;
};

}  // namespace jobtop
