#include "rpc/grpc_setup.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/grpc.h>

#include <mutex>

#include "absl/synchronization/mutex.h"
#include "common/posix.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#else
#include "absl/log/globals.h"
#endif

namespace jobtop {
namespace {

bool& KeepsGrpc() {
  static bool keeps = false;
  return keeps;
}

void SilenceLibraries() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  gpr_set_log_function([](gpr_log_func_args*) {});
  google::protobuf::SetLogHandler(nullptr);
#else
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#endif
}

}  // namespace

void PrepareGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil looks for deadlocks at every lock, which costs a fifth of a large fan-out.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // Every failure is reported through its call. The libraries' own lines would let any peer fill
    // the log.
    if (Environment("GRPC_VERBOSITY").empty()) SilenceLibraries();
    if (KeepsGrpc()) grpc_init();
  });
}

void KeepGrpcUntilExit() { KeepsGrpc() = true; }

}  // namespace jobtop
