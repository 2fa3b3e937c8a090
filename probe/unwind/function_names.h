#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// The names of functions and files are cut to this length.
inline constexpr size_t kMaxNameBytes = 200;

// Returns the name that a programmer wrote for a C, C++ or Fortran symbol. A C++ name keeps its
// namespaces and classes, but not its parameters, template arguments or return type.
std::string ReadableFunctionName(absl::string_view symbol);

}  // namespace jobtop
