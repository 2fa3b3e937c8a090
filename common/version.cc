#include "common/version.h"

#include <filesystem>

#include "version_text.h"

namespace jobtop {

std::string Version() { return JOBTOP_VERSION; }

std::string InstallPrefix() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

}  // namespace jobtop
