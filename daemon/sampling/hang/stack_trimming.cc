#include "daemon/sampling/hang/stack_trimming.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "model/stacks.h"

namespace jobtop {

v1::Stacks TrimmedForKeeping(v1::Stacks stacks, v1::StackReason reason) {
  constexpr int kMostFrames = 24;
  // The probe cuts names too, but the job's owner may have taken over its worker.
  constexpr size_t kMostNameBytes = 200;
  // The stacks' own fields take a few bytes, and so does each group's length.
  constexpr size_t kFramingBytes = 32;
  std::vector<v1::StackGroup*> groups;
  uint32_t most_ranks = 0;
  for (v1::StackGroup& group : *stacks.mutable_groups()) {
    groups.push_back(&group);
    if (group.main_threads() && group.has_ranks()) most_ranks = std::max(most_ranks, group.count());
  }
  std::ranges::stable_sort(groups, {}, [most_ranks](const v1::StackGroup* group) {
    return std::tuple(!group->main_threads(), group->launchers(), !group->has_ranks(),
                      group->count() != most_ranks, group->count());
  });

  v1::Stacks chosen;
  chosen.set_take_time(stacks.take_time());
  chosen.set_reason(reason);
  chosen.set_omitted_threads(stacks.omitted_threads());
  size_t bytes = kFramingBytes;
  for (v1::StackGroup* group : groups) {
    auto& frames = *group->mutable_frames();
    frames.erase(frames.begin() + std::min(frames.size(), kMostFrames), frames.end());
    for (v1::Frame& frame : frames) frame.set_function(frame.function().substr(0, kMostNameBytes));
    const size_t more = group->ByteSizeLong() + kFramingBytes;
    if (bytes + more > kMaxKeptStackBytes) {
      chosen.set_omitted_threads(chosen.omitted_threads() + group->count());
      continue;
    }
    bytes += more;
    *chosen.add_groups() = std::move(*group);
  }
  // Groups that differed only in their outer calls are now one.
  v1::Stacks kept;
  AddStacks(chosen, StackNodes::kSame, kept);
  return kept;
}

}  // namespace jobtop
