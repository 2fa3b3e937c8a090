#pragma once

namespace jobtop {

// Process-wide settings, to be made before gRPC is first used. Thread-safe.
void PrepareGrpc();

// Once gRPC has started it is not to stop, which would only delay a command's exit. A daemon must
// not ask for this, or gRPC's timers would wake it for ever. Call it before there are other
// threads.
void KeepGrpcUntilExit();

}  // namespace jobtop
