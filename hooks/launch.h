#pragma once

#include <string>
#include <vector>

namespace jobtop {

// Runs `jobtop epilogue` from this installation, with its output on `fd` and without the variables
// that choose libraries. It returns within 3 s, whatever happens.
void LaunchEpilogue(int fd, const std::vector<std::string>& more_variables = {});

// The first 4 KiB of a file, or "".
std::string ReadStart(const std::string& path);

// "" if it is not set.
std::string HookVariable(const char* name);

}  // namespace jobtop
