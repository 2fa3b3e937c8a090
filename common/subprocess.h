// Running another program for its output.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace jobtop {

struct Command {
  std::vector<std::string> arguments;       // The first is looked up in PATH. No shell is involved.
  std::vector<std::string> unset_prefixes;  // Variables that start with one of these are removed.
  std::vector<std::string> variables;       // "NAME=value", replacing any inherited value.
  double timeout_seconds = 0;
  std::string input;  // What the program reads from its standard input.
  // If set, this gets the output as it grows, and removes from it what it has dealt with. The time
  // that it takes is added to the timeout.
  std::function<void(std::string& output)> consume;
};

struct CommandResult {
  bool timed_out = false;  // The program was killed at the deadline. Its output so far is kept.
  bool succeeded = false;  // The program exited with status 0.
  std::string output;
  std::string errors;
};

// Runs the command, and waits no longer than its timeout. Fails only if the
// program cannot be started or prints more than 256 MiB.
absl::StatusOr<CommandResult> RunCommand(const Command& command);

// The path of the executable that PATH gives for `name`.
std::optional<std::string> FindProgram(const std::string& name);

// The path of the program `name` in this program's folder or, if there is none, just `name`.
std::string ProgramBesideThisOne(const std::string& name);

// Kills the process group that the child `pid` leads, and sees that the child is waited for.
void KillGroupAndReap(pid_t pid);

// The null-terminated array that exec takes. The pointers point into `strings`.
std::vector<char*> ExecArray(const std::vector<std::string>& strings);

}  // namespace jobtop
