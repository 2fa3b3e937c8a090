// Values as all schedulers' directives take them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace jobtop {

// "3G" or "750M", rounded up.
inline std::string DirectiveSize(uint64_t bytes) {
  return bytes % kGiB == 0 ? absl::StrCat(bytes / kGiB, "G")
                           : absl::StrCat((bytes + kMiB - 1) / kMiB, "M");
}

}  // namespace jobtop
