#pragma once

namespace jobtop {

// Makes the process-wide settings of gRPC and its libraries. Call it before gRPC is first used.
// Thread-safe.
void PrepareGrpc();

// Keeps gRPC from shutting down once it has started, which would only delay a command's exit. A
// daemon must not call this, or gRPC's timers would wake it for ever. Call it before there are
// other threads.
void KeepGrpcUntilExit();

}  // namespace jobtop
