// Grid Engine's epilog. It runs as the job's owner, and its output is the job's.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "hooks/launch.h"

int main() {
  // The epilog's environment comes from the user, who could name any job or file in it.
  if (geteuid() == 0) {
    static_cast<void>(std::puts("jobtop: no summary: this epilog must not run as root"));
  } else {
    jobtop::LaunchEpilogue(STDOUT_FILENO);
  }
  return EXIT_SUCCESS;
}
