#pragma once

namespace jobtop {

// Process-wide settings, to be made before gRPC is first used. Thread-safe.
void PrepareGrpc();

}  // namespace jobtop
