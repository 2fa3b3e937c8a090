#include "model/commands.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

TEST(CommandTableTest, RowsAddUpToTheTotal) {
  CommandTable table;
  table.AddProcess("a", 1, 10);
  table.AddProcess("b", 2, 0);
  table.AddProcess("a", 3, 5);
  const Commands rows = table.Rows(10);
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0].ShortDebugString(),
            R"(name: "a" count: 2 cpu_seconds: 4 memory_peak_bytes: 10)");
  EXPECT_EQ(rows[2].ShortDebugString(), "cpu_seconds: 4");
  EXPECT_EQ(table.Rows(6).size(), 2);
  EXPECT_DOUBLE_EQ(table.Rows(3)[0].cpu_seconds(), 2);
}

TEST(CommandTableTest, KeepsTheCostliestOfEndlessNames) {
  CommandTable table;
  table.AddProcess("solver", 50, 0);
  for (int i = 0; i < 20'000; ++i) table.AddProcess(absl::StrCat("name", i), 0.5, 0);
  EXPECT_LE(table.AllNames().size(), 1024);
  const Commands rows = table.Rows(table.cpu_seconds());
  ASSERT_EQ(rows.size(), 101);
  EXPECT_EQ(rows[0].name(), "solver");
  EXPECT_DOUBLE_EQ(rows[100].cpu_seconds(), (20'000 - 99) * 0.5);
}

}  // namespace
}  // namespace jobtop
