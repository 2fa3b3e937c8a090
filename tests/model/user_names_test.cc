#include <gtest/gtest.h>

#include <cstdint>
#include <thread>
#include <vector>

#include "common/users.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

// A daemon words summaries and metrics on several threads at once.
TEST(CachedUserNameTest, SeveralThreadsCanFillTheCacheAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([] {
      for (uint32_t uid = 0; uid < 50; ++uid) EXPECT_EQ(CachedUserName(uid), UserName(uid));
    });
  }
}

}  // namespace
}  // namespace jobtop
