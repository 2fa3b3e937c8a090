#pragma once

#include <string>
#include <vector>

namespace jobtop {

// Runs `jobtop epilogue` from this installation, with its output on `fd` and without the variables
// that choose libraries. This returns within 3 s, whatever happens.
void LaunchEpilogue(int fd, const std::vector<std::string>& more_variables = {});

// Returns the first 4 KiB of a file, or "" if it cannot be read.
std::string ReadStart(const std::string& path);

// Returns the value of an environment variable, or "" if it is not set.
std::string HookVariable(const char* name);

}  // namespace jobtop
