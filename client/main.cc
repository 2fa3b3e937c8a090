#include <malloc.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "client/cli/command.h"
#include "client/commands/commands.h"
#include "rpc/grpc_setup.h"

int main(int argc, char** argv) {
  // Debian builds Abseil with a search for deadlocks at every lock, which is slow.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // A large job's answers are a million small objects, which several threads make and free. glibc's
  // fast bins and extra arenas then cost a fifth more time and a tenth more memory.
  mallopt(M_MXFAST, 0);     // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe)
  jobtop::KeepGrpcUntilExit();
  // A thread may still be waiting for a name server, so static objects must not be destroyed.
  std::_Exit(jobtop::RunCommandLine(jobtop::kCommands, {argv + 1, argv + argc}));
}
