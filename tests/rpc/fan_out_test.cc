#include "rpc/fan_out.h"

#include <grpc/grpc.h>
#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "common/clock.h"

namespace jobtop {
namespace {

// Or its timers would wake a daemon for ever after its first epilogue.
TEST(FanOutTest, GrpcStopsAfterTheLastOne) {
  {
    const FanOut fan_out(*CallSeal::Create({}), /*timeout_seconds=*/1);
    EXPECT_TRUE(grpc_is_initialized());
  }
  for (const double deadline = Uptime() + 60; grpc_is_initialized() != 0 && Uptime() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_FALSE(grpc_is_initialized());
}

}  // namespace
}  // namespace jobtop
