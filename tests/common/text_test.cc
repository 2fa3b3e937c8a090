#include "common/text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace jobtop {
namespace {

TEST(EscapeTest, KeepsTextAndDisarmsControls) {
  EXPECT_EQ(EscapeForTerminal("größe 計算"), "größe 計算");
  EXPECT_EQ(EscapeForTerminal("\x1b[2J\n\xff"), "\\x1b[2J\\n\\xff");
  EXPECT_EQ(EscapeForTerminal("\xe2\x80\xa8"), "\\u2028");
}

TEST(EscapeTest, AnyBytesBecomeOneHarmlessLine) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): seeded, so that a failure repeats.
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string escaped = EscapeForTerminal(bytes);
    EXPECT_TRUE(std::ranges::none_of(escaped, [](unsigned char c) { return c < 32 || c == 127; }));
    EXPECT_EQ(EscapeForTerminal(escaped), escaped);
    EXPECT_LE(DisplayWidth(CutToWidth(escaped, 7)), 7);
  }
}

TEST(CutTest, NeverSplitsAWideCharacter) {
  EXPECT_EQ(CutToWidth("計算機", 6), "計算機");
  EXPECT_EQ(CutToWidth("計算機", 4), "計+");
}

}  // namespace
}  // namespace jobtop
