#pragma once

#include <array>

#include "absl/strings/string_view.h"

namespace jobtop {

// The ids of the rules of advice, which a site can turn off.
inline constexpr auto kRuleIds = std::to_array<absl::string_view>(
    {"bad-pinning",  "cpus-taken",     "empty-gpu",    "fewer-cpus",  "fewer-gpus",
     "gpu-memory",   "huge-io",        "idle-gpu",     "idle-nodes",  "idle-session",
     "idle-tail",    "imbalance",      "io-bound",     "java-heap",   "less-memory",
     "longer-time",  "low-gpu",        "low-use",      "many-opens",  "many-short-processes",
     "memory-leak",  "more-memory",    "one-target",   "openmp-wait", "oversubscribed",
     "poor-scaling", "rank-imbalance", "shorter-time", "small-io",    "stalled",
     "starved-gpu",  "untracked-ranks"});

}  // namespace jobtop
