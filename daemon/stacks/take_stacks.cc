#include "daemon/stacks/take_stacks.h"

namespace jobtop {

absl::StatusOr<TakenStacks> TakeStacks(const PartRecord& /*record*/) {
  return absl::UnavailableError("this build cannot take stacks");
}

}  // namespace jobtop
