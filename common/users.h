// The user and group databases. Every call can block for as long as a directory server does.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace jobtop {

// The user's login name, or the uid as text if the user has no name.
std::string UserName(uid_t uid);

// Both functions take a name or a number.
std::optional<uid_t> FindUser(const std::string& name);
std::optional<gid_t> FindGroup(const std::string& name);

// Whether the user belongs to one of `groups`, each a name or a number.
bool IsInAnyGroup(uid_t uid, const std::vector<std::string>& groups);

}  // namespace jobtop
