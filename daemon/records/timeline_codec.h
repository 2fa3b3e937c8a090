// The compact form of a timeline's rounded values. packing.h is the interface to it.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "jobtop/v1/timeline.pb.h"

namespace jobtop {

// Takes the values of three digits out of each series, and returns them coded. The other values
// stay in their lists.
std::string ExtractRoundedValues(v1::Timeline& timeline);

// Undoes ExtractRoundedValues. Returns false if `coded` does not suit the timeline.
bool RestoreRoundedValues(absl::string_view coded, v1::Timeline& timeline);

}  // namespace jobtop
