#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "client/cli/command.h"
#include "client/commands/commands.h"
#include "rpc/grpc_setup.h"

int main(int argc, char** argv) {
  // Debian builds Abseil with a search for deadlocks at every lock, which is slow.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  jobtop::KeepGrpcUntilExit();
  // A thread may still be waiting for a name server, so static objects must not be destroyed.
  std::_Exit(jobtop::RunCommandLine(jobtop::kCommands, {argv + 1, argv + argc}));
}
