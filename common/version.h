#pragma once

#include <string>

namespace jobtop {

// The release, such as "0.2.0".
std::string Version();

// The folder that holds this program's bin/.
std::string InstallPrefix();

}  // namespace jobtop
