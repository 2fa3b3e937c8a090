// What the commands with a live view share, on a screen or in a pipe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/cli/option_list.h"
#include "client/live/feed.h"
#include "client/screen/view_state.h"

namespace jobtop {

struct FrameOptions {
  bool batch = false;
  std::optional<uint64_t> frames;
  double delay_seconds = 0;
};

// Adds --batch, --iterations and --delay.
void AddFrameOptions(OptionList& list, FrameOptions& options);

// Call this before the program starts a thread.
void UseOwnTerminfo();

// A frame for a pipe.
std::string FrameText(const LiveSnapshot& snapshot, const ViewState& state, bool is_utf8);

}  // namespace jobtop
