#include "daemon/sampling/processes/rollup_budget.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

TEST(RollupBudgetTest, EachKindOfReadHasItsBurstAndBothShareHalfAPercent) {
  RollupBudget budget;
  budget.Spend(0.15, 1000);
  EXPECT_TRUE(budget.AllowsLazyFreeRead(1000));
  budget.Spend(0.15, 1000);
  EXPECT_FALSE(budget.AllowsLazyFreeRead(1019));
  EXPECT_TRUE(budget.AllowsLazyFreeRead(1021));
  EXPECT_TRUE(budget.AllowsPssScan(1000));
  budget.Spend(1, 1000);
  EXPECT_FALSE(budget.AllowsPssScan(1059));
  EXPECT_TRUE(budget.AllowsPssScan(1061));
}

}  // namespace
}  // namespace jobtop
