// Whose a process is, and becoming that user.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace jobtop {

struct Credentials {
  std::vector<uid_t> uids;  // The real, effective, saved and file system ids.
  gid_t gid = 0;
  std::vector<gid_t> groups;
  uint64_t capabilities = 0;  // The effective set.

  // False for a process that runs a set-user-id program.
  bool IsWhollyOf(uid_t owner) const { return uids == std::vector<uid_t>(4, owner); }
};

// Parses /proc/PID/status.
std::optional<Credentials> ParseCredentials(absl::string_view status);

std::optional<Credentials> ReadCredentials(pid_t pid);

// Gives up every privilege for good, and takes on the user and the groups of a job's process. In
// place of root, or of no user, it takes on `nobody`, since root's jobs can run users' programs. A
// probe that is not root stays who it is. Of the environment, only PATH is left.
absl::Status BecomeOwner(const Credentials& owner);

}  // namespace jobtop
