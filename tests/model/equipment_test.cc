#include "model/equipment.h"

#include <gmock/gmock.h>

#include "collectors/node/counters.h"
#include "tests/model/judged.h"
#include "tests/model/sample_run.h"

namespace jobtop {
namespace {

TEST(LustreAdviceTest, WeighsVolume) {
  const auto judged = [](uint64_t opens, uint64_t writes, uint64_t size, double busiest) {
    v1::Run run = SampleRun{.nodes = {{{1, 60, 200}}}, .cpus = 64, .memory_gib = 256}.Build();
    v1::LustreUse& use = *run.mutable_equipment()->mutable_lustre();
    use.add_operations()->set_name("open");
    use.mutable_operations(0)->set_count(opens);
    use.mutable_writes()->set_requests(writes);
    use.mutable_writes()->set_bytes(writes * size);
    use.set_targets(12);
    use.set_busiest_target_bytes(
        static_cast<uint64_t>(busiest * static_cast<double>(writes * size)));
    return Judged(run);
  };
  EXPECT_EQ(judged(3000, 3000, 100, 1), "A");
  EXPECT_EQ(judged(0, 3, 100 * kMiB, 1), "A");
  EXPECT_EQ(judged(100'000, 0, 0, 0), "A many-opens");
  EXPECT_EQ(judged(0, 100'000, 4096, 1), "A small-io");
  EXPECT_EQ(judged(0, 1000, 64 * kMiB, 0.1), "A huge-io");
  EXPECT_EQ(judged(0, 100'000, kMiB, 1), "A one-target");
}

TEST(NodeCounterTest, FaultsGiveUnknown) {
  const auto rise = [](std::optional<uint64_t> before, uint64_t now, double seconds = 2) {
    return RiseOf({.value = before},
                  {.value = now, .wrap = 262'000, .most_per_second = 2000, .always_rises = true},
                  seconds);
  };
  EXPECT_EQ(rise(100, 700), 600);
  EXPECT_EQ(rise(261'900, 500), 600);
  EXPECT_EQ(rise(100'000, 500), std::nullopt);
  EXPECT_EQ(rise(100, 100), std::nullopt);
  EXPECT_EQ(rise(100, 700, 3600), std::nullopt);
  EXPECT_EQ(rise(std::nullopt, 700), std::nullopt);
  EXPECT_EQ(RiseOf({.value = 9}, {.value = 3}, 2), std::nullopt);
}

}  // namespace
}  // namespace jobtop
