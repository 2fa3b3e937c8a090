#include "client/terminal/frames.h"

#include <unistd.h>

#include <cstdlib>

#include "client/cli/output.h"
#include "client/screen/gauges.h"
#include "client/screen/layout.h"
#include "common/posix.h"
#include "common/version.h"

namespace jobtop {

void AddFrameOptions(OptionList& list, FrameOptions& options) {
  list.AddFlag("-b,--batch", "Prints one frame after another as plain text, as in a pipe.",
               options.batch);
  list.AddValue({"-n,--iterations", "N", "Stops after this many frames."}, ParseCount,
                options.frames);
  list.AddValue({"-d,--delay", "TIME",
                 "Waits this long between frames, rounded to whole sampling intervals. By default "
                 "each sample gives a frame."},
                ParseInterval, options.delay_seconds);
}

// The portable build's ncurses cannot read the system's descriptions of terminals, so that build
// brings its own.
void UseOwnTerminfo() {
  const std::string folder = InstallPrefix() + "/lib/jobtop/terminfo";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
  if (access(folder.c_str(), F_OK) == 0) setenv("TERMINFO_DIRS", folder.c_str(), 1);
}

std::string FrameText(const LiveSnapshot& snapshot, const ViewState& state, bool is_utf8) {
  const std::string text = PlainFrame(snapshot, state, OutputWidth());
  return is_utf8 ? text : InAscii(text);
}

}  // namespace jobtop
