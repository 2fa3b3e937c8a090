#include "common/version.h"

namespace jobtop {

std::string Version() { return JOBTOP_VERSION; }

}  // namespace jobtop
