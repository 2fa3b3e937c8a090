#pragma once

#include <string>

namespace jobtop {

// The release, such as "0.1.0".
std::string Version();

}  // namespace jobtop
