#include "common/token_bucket.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

int SpendAll(TokenBucket& bucket, double uptime) {
  int spent = 0;
  while (spent < 1000 && bucket.TrySpend(1, uptime)) ++spent;
  return spent;
}

TEST(TokenBucketTest, AllowsABurstAndThenTheRate) {
  TokenBucket bucket(4, 0.5);
  EXPECT_EQ(SpendAll(bucket, 0.1), 4);
  EXPECT_EQ(SpendAll(bucket, 2), 0);
  EXPECT_EQ(SpendAll(bucket, 2.2), 1);
  EXPECT_EQ(SpendAll(bucket, 6.2), 2);
}

TEST(TokenBucketTest, SavesUpNoMoreThanItsCapacity) {
  TokenBucket bucket(4, 0.5);
  bucket.Spend(1, 10);
  EXPECT_FALSE(bucket.IsFull(11));
  EXPECT_TRUE(bucket.IsFull(12));
  EXPECT_EQ(SpendAll(bucket, 1e6), 4);
}

TEST(TokenBucketTest, DebtIsPaidOffBeforeAnythingMoreIsAllowed) {
  TokenBucket bucket(10, 2);
  bucket.Spend(30, 100);
  EXPECT_EQ(bucket.UptimeWith(0), 110);
  EXPECT_FALSE(bucket.TrySpend(1, 110));
  EXPECT_TRUE(bucket.TrySpend(1, 110.5));
}

// Otherwise a thread that sleeps until then would wake, be refused, and spin.
TEST(TokenBucketTest, SpendingSucceedsAtTheVeryTimeThatItNames) {
  TokenBucket bucket(4, 1 / 60.0);
  bucket.Spend(4, 12345.678);
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(bucket.TrySpend(1, bucket.UptimeWith(1))) << i;
}

TEST(TokenBucketTest, ATimeOutOfOrderEarnsNothingTwice) {
  TokenBucket bucket(4, 1);
  bucket.Spend(3, 100);
  bucket.Spend(1, 90);
  EXPECT_EQ(bucket.UptimeWith(1), 101);
}

TEST(TokenBucketTest, ANewRateKeepsTheTokensSpent) {
  TokenBucket bucket(4, 1);
  bucket.Spend(4, 100);
  bucket.set_tokens_per_second(0.25);
  EXPECT_EQ(bucket.UptimeWith(4), 116);
}

}  // namespace
}  // namespace jobtop
