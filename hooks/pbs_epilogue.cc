// The epilogue of PBS and Torque. Its arguments name the job, and its output is the job's, which
// the scheduler has opened.
#include <unistd.h>

#include <cstdlib>

#include "hooks/launch.h"

int main(int argc, char** argv) {
  const auto variable = [argc, argv](const char* name, int index) {
    return std::string(name) + "=" + (index < argc ? argv[index] : "");
  };
  jobtop::LaunchEpilogue(STDOUT_FILENO,
                         {variable("PBS_JOBID", 1), variable("PBS_O_LOGNAME", 2),
                          variable("PBS_QUEUE", 8), variable("JOBTOP_PBS_EXIT_STATUS", 10)});
  return EXIT_SUCCESS;
}
