// Reads the kernel's files by their whole paths, for readers that run too seldom to keep a
// Directory open.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jobtop {

struct KernelRoots {
  std::string proc;
  std::string sys;
};

// Returns the sorted paths of what is in a folder, or none if it cannot be listed.
std::vector<std::string> PathsIn(const std::string& folder);

// Returns "" if the file cannot be read.
std::string FirstLineOf(const std::string& path);

std::optional<std::string> TextOf(const std::string& path);

}  // namespace jobtop
